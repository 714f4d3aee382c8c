//! `cargo xtask kernel --matrix`: the module on each of Debian's kernels, on
//! machines of each shape.

use std::time::Duration;

use anyhow::{Result, bail};

use super::arch::Arch;
use super::boot::Guest;
use super::debian::{Series, Wanted};
use super::module::Workspace;
use super::tree::Kernel;
use super::{compile, debian, host, sites, suites, verdict};
use crate::rows::Row;

const RELOADS: u32 = 100;

/// With dozens of emulated CPUs on a small host, Linux's own boot can stall for longer than its
/// detectors allow. So they start after it: RCU's by itself, and the watchdog from the script.
/// Its cryptographic self-tests can time out too, and warn.
const NO_STALLS_AT_BOOT: &str =
    "rcupdate.rcu_cpu_stall_suppress_at_boot=1 nosoftlockup cryptomgr.notests";
const START_WATCHDOG: &str = "echo 1 >/proc/sys/kernel/soft_watchdog\n";

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    /// Torture on so many CPUs.
    Cpus(u32),
    /// Torture on a few of many possible CPUs, with a gap in their numbers.
    Sparse,
    /// The self-tests on two NUMA nodes, whose CPUs alternate.
    Numa,
    /// Torture while CPUs go and come.
    Hotplug,
    /// The self-tests, over and over.
    Reloads,
    /// The benchmarks, to see that they run.
    Bench,
}

use Shape::{Bench, Cpus, Hotplug, Numa, Reloads, Sparse};

/// The default kernel meets every shape. The others meet those where they may differ from it.
const KERNELS: [(Wanted, &str, &[Shape]); 4] = [
    (
        Wanted::Series(Series(6, 12)),
        "cloud",
        &[
            Cpus(1),
            Cpus(2),
            Cpus(8),
            Cpus(32),
            Sparse,
            Numa,
            Hotplug,
            Reloads,
            Bench,
        ],
    ),
    (
        Wanted::Series(Series(6, 1)),
        "cloud",
        &[Cpus(1), Cpus(8), Hotplug, Bench],
    ),
    (
        Wanted::Series(Series(6, 12)),
        "rt",
        &[Cpus(1), Cpus(8), Hotplug],
    ),
    (Wanted::Newest, "cloud", &[Cpus(1), Cpus(8), Hotplug, Bench]),
];

impl Shape {
    fn name(self) -> String {
        match self {
            Cpus(cpus) => format!("cpus-{cpus}"),
            Sparse => "sparse".into(),
            Numa => "numa".into(),
            Hotplug => "hotplug".into(),
            Reloads => "reloads".into(),
            Bench => "bench".into(),
        }
    }
}

pub fn rows(seconds: u32, timeout: Option<Duration>) -> Vec<Row<'static>> {
    let mut rows = compile::rows();
    for arch in Arch::ALL {
        for (series, flavour, shapes) in KERNELS {
            for &shape in shapes {
                let name = format!("{arch}/{series}-{flavour}/{}", shape.name());
                rows.push(Row::new(name, move || {
                    host::require(host::to_build(arch).into_iter().chain(host::to_boot()))?;
                    check(
                        &debian::kernel(arch, series, flavour)?,
                        shape,
                        seconds,
                        timeout,
                    )
                }));
            }
        }
    }
    rows
}

fn check(kernel: &Kernel, shape: Shape, seconds: u32, timeout: Option<Duration>) -> Result<String> {
    let workspace = Workspace::open("matrix", kernel)?;
    workspace.build_with(&["W=1"])?;

    let (mut guest, script) = machine(kernel, shape, seconds)?;
    guest.kernel_args.push(NO_STALLS_AT_BOOT.into());
    let script = format!("{START_WATCHDOG}{script}");
    guest.show_console = false;
    guest.timeout += Duration::from_secs(600 + 80 * u64::from(seconds));
    guest.timeout = timeout.unwrap_or(guest.timeout);
    let initramfs = workspace.initramfs(&script, &["xtask/src/kernel/hotplug.sh"])?;
    let run = guest.run(&initramfs, &workspace.dir.join(shape.name()))?;
    run.judge(|log| {
        let tally = verdict::ktap(log)?;
        let evidence = match shape {
            Numa => "2 NUMA nodes".into(),
            Reloads => format!("{RELOADS} loads"),
            Bench => match log.matches(" ratio=").count() {
                0 => bail!("no benchmark ran"),
                rows => format!("{rows} benchmark rows"),
            },
            Hotplug => format!(
                "CPUs went offline {} times",
                verdict::numbers_after(log, ": CPUs went offline ").sum::<u64>()
            ),
            _ => format!(
                "allocations failed at all {} sites",
                sites::all_failed(log)?
            ),
        };
        Ok(format!("{tally}; {evidence}"))
    })
}

/// The guest, and a script that first checks that the guest has the shape.
fn machine(kernel: &Kernel, shape: Shape, seconds: u32) -> Result<(Guest<'_>, String)> {
    let expect = |set: &str, cpus: &str| format!("grep -qx {cpus} /sys/devices/system/cpu/{set}\n");
    let first = |cpus: u32| {
        if cpus > 1 {
            format!("0-{}", cpus - 1)
        } else {
            "0".into()
        }
    };
    let torture = format!("sh /load.sh torture=1 seconds={seconds}\n");
    Ok(match shape {
        // Two threads at least, so that even on one CPU a task preempts a task.
        Cpus(cpus) => (
            Guest::new(kernel, cpus),
            expect("online", &first(cpus))
                + &format!(
                    "sh /load.sh torture=1 seconds={seconds} threads={}\n",
                    cpus.max(2)
                ),
        ),
        Sparse => {
            let possible = 64;
            let mut guest = Guest::new(kernel, possible);
            guest.kernel_args.push("maxcpus=4".into());
            let script = [
                "echo 0 >/sys/devices/system/cpu/cpu1/online\n".into(),
                expect("possible", &first(possible)),
                expect("online", "0,2-3"),
                torture,
            ];
            (guest, script.concat())
        }
        Numa => {
            let mut guest = Guest::new(kernel, 4);
            let mib = guest.memory_mib / 2;
            // Linux warns of a socket that spans nodes.
            guest.qemu_args = vec!["-smp".into(), "4,sockets=4".into()];
            for node in 0..2 {
                guest.qemu_args.extend([
                    "-object".into(),
                    format!("memory-backend-ram,id=ram{node},size={mib}M"),
                    "-numa".into(),
                    format!("node,memdev=ram{node},cpus={node},cpus={}", node + 2),
                ]);
            }
            let script = "grep -qx 1,3 /sys/devices/system/node/node1/cpulist\nsh /load.sh\n";
            (guest, script.into())
        }
        Hotplug => {
            let (suites, seconds) = (suites()?.join(" "), seconds + 2);
            let script = format!("sh /hotplug.sh '{suites}' threads=3 seconds={seconds}\n");
            (Guest::new(kernel, 3), script)
        }
        Bench => (
            Guest::new(kernel, 2),
            "sh /load.sh bench=1 seconds=1\n".into(),
        ),
        Reloads => {
            let mut guest = Guest::new(kernel, 2);
            guest.timeout += Duration::from_secs(20 * u64::from(RELOADS));
            (
                guest,
                format!("for _ in $(seq {RELOADS}); do sh /load.sh; done\n"),
            )
        }
    })
}
