//! Boots a guest under QEMU, and brings back its log and its files.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::ops::ControlFlow;
use std::path::{self, Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};

use super::arch::Arch;
use super::cache;
use super::initramfs::Initramfs;
use super::tree::Kernel;
use super::{qemu, verdict};
use crate::util::{fresh_dir, output, progress};

pub struct Guest<'a> {
    pub kernel: &'a Kernel,
    pub cpus: u32,
    pub memory_mib: u32,
    /// A guest that has not powered off by then has hung.
    pub timeout: Duration,
    /// More for the kernel's command line.
    pub kernel_args: Vec<String>,
    /// More for QEMU's command line. A later option overrides an earlier one.
    pub qemu_args: Vec<String>,
    /// Whether to print the console while the script runs. It is logged anyway.
    pub show_console: bool,
    /// Emulate the CPUs in turn, on a clock that each instruction moves by 2^this nanoseconds.
    pub icount_shift: Option<u32>,
}

/// What a guest left behind.
pub struct Run {
    /// The console, with QEMU's own messages.
    pub log: String,
    pub log_path: PathBuf,
    /// The guest's `/out`.
    pub files: PathBuf,
    /// The time-out, if it struck.
    pub killed_after: Option<Duration>,
}

impl Run {
    /// Judges the log. A failure names the log's path.
    pub fn judge<T>(&self, judge: impl FnOnce(&str) -> Result<T>) -> Result<T> {
        judge(&self.log).map_err(|why| anyhow!("{why:#}\nlog: {}", self.log_path.display()))
    }
}

impl<'a> Guest<'a> {
    pub fn new(kernel: &'a Kernel, cpus: u32) -> Self {
        Self {
            kernel,
            cpus,
            memory_mib: 1024 + 16 * cpus,
            timeout: Duration::from_secs(180 + 10 * u64::from(cpus)),
            kernel_args: Vec::new(),
            qemu_args: Vec::new(),
            show_console: true,
            icount_shift: None,
        }
    }

    /// Boots, and keeps the results in `dir`, which it empties first. A failed
    /// script, an oops, a warning or a hang is an error that names the log.
    pub fn run(&self, initramfs: &Initramfs, dir: &Path) -> Result<Run> {
        let run = self.run_unjudged(initramfs, dir)?;
        // Unpacked before the verdict, because a failed run's files help too.
        let unpacked = unpack(&dir.join("out.tar.gz"), &run.files);
        run.judge(|log| verdict::guest(log, run.killed_after).and(unpacked))?;
        Ok(run)
    }

    /// For a guest that is meant to complain. Its files stay packed.
    pub fn run_unjudged(&self, initramfs: &Initramfs, dir: &Path) -> Result<Run> {
        let kvm = self.uses_kvm()?;
        let mut qemu = self.qemu(kvm)?;
        fresh_dir(dir)?;
        progress(format_args!(
            "booting {} on {} CPUs, {}",
            self.kernel.label(),
            self.cpus,
            if kvm {
                "under KVM"
            } else {
                "emulated: timings say nothing about hardware"
            }
        ));
        qemu.current_dir(dir)
            .arg("-initrd")
            .arg(path::absolute(initramfs.pack(dir)?)?)
            .args(["-chardev", "file,id=out,path=out.tar.gz"])
            .args(["-device", "pci-serial,chardev=out"]);

        let log_path = dir.join("console.log");
        let mut log_file = File::create(&log_path)?;
        let mut log = String::new();
        let mut showing = false;
        let ended = watch(qemu, self.timeout, |line| {
            writeln!(log_file, "{line}")?;
            log.extend([line, "\n"]);
            showing &= !line.contains(verdict::EXIT);
            if showing {
                writeln!(io::stdout(), "{line}")?;
            }
            showing |= self.show_console && line.contains(verdict::START);
            Ok(ControlFlow::Continue(()))
        })?;

        Ok(Run {
            log,
            log_path,
            files: dir.join("out"),
            killed_after: (!ended).then_some(self.timeout),
        })
    }

    pub fn uses_kvm(&self) -> Result<bool> {
        Ok(self.icount_shift.is_none() && self.kvm_works()?)
    }

    fn qemu(&self, kvm: bool) -> Result<Command> {
        let names = self.kernel.arch.names();
        let (accel, cpu) = if kvm {
            ("kvm", "host")
        } else if self.icount_shift.is_some() {
            ("tcg,thread=single", names.emulated_cpu)
        } else {
            ("tcg,thread=multi", names.emulated_cpu)
        };
        // On a busy host the first ticks come late, and x86 Linux takes that for a broken timer.
        let patience = match self.kernel.arch {
            Arch::X86_64 => "no_timer_check",
            Arch::Arm64 => "",
        };
        let command_line = format!(
            "console={} loglevel=7 printk.time=0 printk.devkmsg=on panic=-1 oops=panic \
             {patience} {}",
            names.console,
            self.kernel_args.join(" ")
        );
        let mut qemu = qemu::system(self.kernel.arch)?;
        qemu.args([
            "-nodefaults",
            "-no-reboot",
            "-display",
            "none",
            "-nic",
            "none",
        ])
        .args([
            "-serial",
            "stdio",
            "-machine",
            names.machine,
            "-accel",
            accel,
            "-cpu",
            cpu,
        ])
        .args([
            "-smp",
            &self.cpus.to_string(),
            "-m",
            &self.memory_mib.to_string(),
        ])
        .args(["-append", &command_line, "-kernel"])
        .arg(path::absolute(&self.kernel.image)?)
        .args(&self.qemu_args);
        if let Some(shift) = self.icount_shift {
            qemu.args(["-icount", &format!("shift={shift},sleep=off")]);
        }
        Ok(qemu)
    }

    /// Under some hypervisors /dev/kvm opens but cannot run Linux, so the test is a
    /// boot, as far as the panic for want of a root. The answer lasts until the
    /// host restarts.
    fn kvm_works(&self) -> Result<bool> {
        let opens = File::options()
            .read(true)
            .write(true)
            .open("/dev/kvm")
            .is_ok();
        if !self.kernel.arch.is_host() || !opens {
            return Ok(false);
        }
        let boot_id = fs::read_to_string("/proc/sys/kernel/random/boot_id")?;
        let answer = cache::entry(&format!("kvm-{}", boot_id.trim()), |dir| {
            progress("trying KVM");
            let qemu = Guest::new(self.kernel, 2).qemu(true)?;
            watch(qemu, Duration::from_secs(20), |line| {
                if line.contains("Kernel panic") && line.contains("root fs") {
                    fs::write(dir.join("works"), "")?;
                }
                let stopped = line.contains("KVM internal error");
                Ok(if stopped {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                })
            })?;
            Ok(())
        })?;
        Ok(answer.join("works").exists())
    }
}

fn unpack(archive: &Path, dir: &Path) -> Result<()> {
    fs::create_dir(dir)?;
    if fs::metadata(archive).is_ok_and(|archive| archive.len() > 0) {
        let mut tar = Command::new("tar");
        output(
            tar.args(["--no-same-owner", "-xzf"])
                .arg(archive)
                .arg("-C")
                .arg(dir),
        )?;
    }
    Ok(())
}

struct KillOnDrop(Child);

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        // These fail only if it has gone already.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Runs a command, and hands each line that it prints to `on_line`. Returns
/// whether it ended by itself; otherwise it has been killed.
fn watch(
    mut command: Command,
    timeout: Duration,
    mut on_line: impl FnMut(&str) -> Result<ControlFlow<()>>,
) -> Result<bool> {
    let (reader, writer) = io::pipe()?;
    command
        .stdin(Stdio::null())
        .stdout(writer.try_clone()?)
        .stderr(writer);
    let child = command.spawn();
    let _child = KillOnDrop(child.with_context(|| format!("cannot start {command:?}"))?);
    // It holds the pipe's write end, and would keep the reader from seeing the end.
    drop(command);

    let (sender, lines) = mpsc::channel();
    thread::spawn(move || {
        let mut lines = BufReader::new(reader).split(b'\n').map_while(Result::ok);
        lines.try_for_each(|line| sender.send(line))
    });
    let start = Instant::now();
    while let Some(left) = timeout.checked_sub(start.elapsed()) {
        match lines.recv_timeout(left) {
            Ok(line) if on_line(String::from_utf8_lossy(&line).trim_end())?.is_continue() => {}
            Err(RecvTimeoutError::Disconnected) => return Ok(true),
            _ => break,
        }
    }
    Ok(false)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn watch_shell(script: &str, timeout: Duration) -> (bool, Vec<String>) {
        let mut shell = Command::new("sh");
        shell.args(["-c", script]);
        let mut lines = Vec::new();
        let ended = watch(shell, timeout, |line| {
            lines.push(line.to_owned());
            Ok(ControlFlow::Continue(()))
        });
        (ended.unwrap(), lines)
    }

    #[test]
    fn both_streams_are_read_to_the_end_whatever_their_bytes() {
        let script = r"printf 'a\r\n'; printf '\377\n' >&2; printf b";
        let (ended, lines) = watch_shell(script, Duration::from_secs(600));
        assert!(ended);
        assert_eq!(lines, ["a", "\u{fffd}", "b"]);
    }

    #[test]
    fn a_hang_is_cut_off_whether_silent_or_noisy() {
        for script in ["exec sleep 600", "while :; do echo spin; done"] {
            assert!(!watch_shell(script, Duration::from_millis(50)).0);
        }
    }
}
