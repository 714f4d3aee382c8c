//! `cargo xtask kernel --debug`: the modules under Linux's own detectors.
//!
//! Each guest does its work, which must draw no complaint, and then commits a
//! planted bug for each of its detectors, which must. So a detector that never
//! started, or that turned itself off on the way, fails the row.

use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::arch::Arch;
use super::boot::Guest;
use super::module::Workspace;
use super::{host, kcsan, source, verdict};
use crate::rows::Row;

/// What debug.sh prints before a bug, followed by its name.
const PLANTING: &str = "kslots-guest: planting ";

/// A bug of kslots_planted.ko, and the words of the complaint that it must draw.
type Bug = (&'static str, &'static str);

const RACE: Bug = ("race", "BUG: KCSAN: data-race");
const LEAK: Bug = ("leak", "new suspected memory leaks");
const RCU: Bug = ("rcu", "suspicious RCU usage");
const SLEEP: Bug = ("sleep", "sleeping function called from invalid context");
const LOCK_ORDER: Bug = ("lock_order", "possible circular locking dependency");
const USE_AFTER_FREE: Bug = ("use_after_free", "BUG: KASAN: slab-use-after-free");

struct Debugger {
    name: &'static str,
    arch: Arch,
    fragments: &'static [&'static str],
    command_line: &'static str,
    works: &'static [Work],
    /// A report of the lock order's or of KASAN's turns lockdep off, so those come last.
    bugs: &'static [Bug],
}

const DEBUGGERS: [Debugger; 3] = [
    Debugger {
        name: "kcsan",
        arch: Arch::X86_64,
        fragments: &["sanitizer", "kcsan"],
        command_line: "",
        works: &[Torture, FunctionTable, Others],
        bugs: &[RACE],
    },
    Debugger {
        name: "kasan-lockdep",
        arch: Arch::X86_64,
        fragments: &["sanitizer", "lockdep", "kasan"],
        command_line: "",
        works: &[Torture, FunctionTable, Others],
        bugs: &[LEAK, RCU, SLEEP, LOCK_ORDER, USE_AFTER_FREE],
    },
    Debugger {
        name: "pseudo-nmi",
        arch: Arch::Arm64,
        fragments: &["kunit", "lockdep"],
        command_line: "irqchip.gicv3_pseudo_nmi=1",
        works: &[Torture],
        bugs: &[RCU, SLEEP, LOCK_ORDER],
    },
];

#[derive(Clone, Copy, PartialEq)]
enum Work {
    Torture,
    /// Its benchmark, and the tracing of every function: the slowest by far.
    FunctionTable,
    /// The other benchmarks, and the profiler.
    Others,
}

use Work::{FunctionTable, Others, Torture};

impl Work {
    fn name(self) -> &'static str {
        match self {
            Torture => "torture",
            FunctionTable => "function-table",
            Others => "others",
        }
    }
}

pub fn rows(seconds: u32, timeout: Option<Duration>) -> Vec<Row<'static>> {
    let mut rows = Vec::new();
    for debugger in &DEBUGGERS {
        for &work in debugger.works {
            let name = format!("{}/{}/{}", debugger.arch, debugger.name, work.name());
            rows.push(Row::new(name, move || {
                check(debugger, work, seconds, timeout)
            }));
        }
    }
    rows
}

fn check(
    debugger: &Debugger,
    work: Work,
    seconds: u32,
    timeout: Option<Duration>,
) -> Result<String> {
    host::require(host::to_boot())?;
    let kernel =
        source::Recipe::new(debugger.arch, super::DEFAULT_SERIES, debugger.fragments)?.build()?;
    let workspace = Workspace::open("kernel", &kernel)?;
    workspace.build()?;

    let bench = |suites| format!("sh /load.sh bench=1 seconds=1 suites={suites}");
    let command = match work {
        Torture => format!("sh /load.sh torture=1 seconds={seconds}"),
        FunctionTable => {
            bench("function-table") + "; sh /load.sh suites=function-table trace_all=1"
        }
        Others => bench("freelist,xol,recorder") + "; sh /interface.sh; sh /fail_alloc_profiler.sh",
    };
    let cpus = match work {
        Torture => 3,
        FunctionTable | Others => 2,
    };
    let bugs: Vec<_> = debugger.bugs.iter().map(|bug| bug.0).collect();
    let initramfs = workspace.initramfs(
        &format!("sh /debug.sh '{command}' {}\n", bugs.join(" ")),
        &[
            "xtask/src/kernel/debug.sh",
            "xtask/src/kernel/fail_alloc_profiler.sh",
            "xtask/src/profile/interface.sh",
        ],
    )?;
    let mut guest = Guest::new(&kernel, cpus);
    guest.show_console = false;
    guest.kernel_args.push(debugger.command_line.into());
    guest.timeout = timeout.unwrap_or(Duration::from_secs(1800 + 40 * u64::from(seconds)));
    let run = guest.run_unjudged(&initramfs, &workspace.dir.join(work.name()))?;
    run.judge(|log| judge(log, run.killed_after, work, debugger.bugs))
}

fn judge(log: &str, killed_after: Option<Duration>, work: Work, bugs: &[Bug]) -> Result<String> {
    let (log, linuxs_races) = kcsan::without_linuxs_races(log);
    let mut parts = log.split(PLANTING);
    let clean = parts.next().unwrap_or_default();
    verdict::no_complaint(clean)?;
    verdict::ended(&log, killed_after)?;

    let mut report = vec![verdict::ktap(clean)?.to_string()];
    if work == Torture {
        report.push(format!("{} calls from NMIs", verdict::nmi_calls(clean)?));
    }
    if work == FunctionTable {
        let traced = verdict::numbers_after(clean, ": functions=").next();
        report.push(format!(
            "{} functions traced",
            traced.context("nothing was traced")?
        ));
    }
    for (bug, words) in bugs {
        let part = parts.next().filter(|part| part.starts_with(bug));
        let part = part.with_context(|| format!("the bug `{bug}` was never planted"))?;
        // By the same judge as the clean part, or that one's silence would prove nothing.
        let complaint = verdict::no_complaint(part).err().map(|why| why.to_string());
        ensure!(
            complaint.is_some_and(|why| why.contains(words)) && part.contains("[kslots_planted]"),
            "the planted bug `{bug}` did not draw \"{words}\""
        );
    }
    let names: Vec<_> = bugs.iter().map(|bug| bug.0).collect();
    report.push(format!("caught the planted {}", names.join(", ")));
    if linuxs_races > 0 {
        report.push(format!("left aside {linuxs_races} races within Linux"));
    }
    Ok(report.join("; "))
}

#[cfg(test)]
mod tests {
    use super::*;

    const GOOD: &str = "\
1..1
ok 1 first
kslots-guest: planting rcu
WARNING: suspicious RCU usage
 peek+0x1/0x2 [kslots_planted]
kslots-guest: exit 0 tainted 512
";

    fn verdict(log: &str) -> Result<String> {
        judge(log, None, Others, &[RCU])
    }

    #[test]
    fn a_complaint_must_follow_the_planting_and_not_precede_it() {
        assert_eq!(
            verdict(GOOD).unwrap(),
            "1 passed, 0 skipped; caught the planted rcu"
        );
        for (from, to, why) in [
            ("1..1", "WARNING: suspicious RCU usage\n1..1", "complained"),
            ("WARNING: suspicious RCU usage", "", "did not draw"),
            ("suspicious RCU usage", "something else", "did not draw"),
            (" [kslots_planted]", "", "did not draw"),
            ("planting rcu", "planting sleep", "never planted"),
            ("exit 0", "exit 1", "status 1"),
        ] {
            let error = verdict(&GOOD.replace(from, to)).unwrap_err().to_string();
            assert!(error.contains(why), "{from}: {error}");
        }
    }

    #[test]
    fn the_function_tables_row_must_have_traced() {
        let judge = |log: &str| judge(log, None, FunctionTable, &[RCU]);
        assert_eq!(judge(GOOD).unwrap_err().to_string(), "nothing was traced");
        let report = judge(&format!("# counts: functions=9 missed=0\n{GOOD}")).unwrap();
        assert!(report.contains("9 functions traced"), "{report}");
    }
}
