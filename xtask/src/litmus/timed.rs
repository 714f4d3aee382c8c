//! Runs a program under a limit of CPU time, and measures that time.

use std::io::{self, Read};
use std::mem::MaybeUninit;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
pub struct Timed {
    /// User and system time together.
    pub seconds: f64,
    pub timed_out: bool,
    /// Standard output and standard error.
    pub output: String,
}

pub fn run(command: &Command, limit: u32) -> Result<Timed> {
    let (mut reader, writer) = io::pipe()?;
    let child = Command::new("sh")
        .args(["-c", &format!(r#"ulimit -t {limit} && exec "$0" "$@""#)])
        .arg(command.get_program())
        .args(command.get_args())
        .current_dir(command.get_current_dir().unwrap_or(".".as_ref()))
        .stdout(writer.try_clone()?)
        .stderr(writer)
        .spawn()
        .context("cannot start `sh`")?;
    let mut output = Vec::new();
    reader.read_to_end(&mut output)?;

    let (mut status, mut usage) = (0, MaybeUninit::<libc::rusage>::uninit());
    // SAFETY: both pointers are to live locals, and nothing else waits for this child.
    let waited = unsafe { libc::wait4(child.id() as i32, &mut status, 0, usage.as_mut_ptr()) };
    ensure!(waited > 0, io::Error::last_os_error());
    // SAFETY: wait4 succeeded, so it filled `usage`.
    let usage = unsafe { usage.assume_init() };
    let seconds = [usage.ru_utime, usage.ru_stime]
        .map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6)
        .iter()
        .sum();

    // The limit is checked against a coarser clock. An earlier signal came from elsewhere, and
    // such a run must not be stored as an answer.
    let timed_out = libc::WIFSIGNALED(status);
    ensure!(
        !timed_out || seconds > 0.8 * f64::from(limit),
        "{command:?} was ended by signal {}",
        libc::WTERMSIG(status)
    );
    Ok(Timed {
        seconds,
        timed_out,
        output: String::from_utf8_lossy(&output).into_owned(),
    })
}

#[test]
fn only_cpu_time_counts_and_the_limit_ends_a_loop() {
    let shell = |script| run(Command::new("sh").args(["-c", script]), 1);
    let idle = shell("echo out; sleep 1.2; echo error >&2").unwrap();
    assert_eq!((&*idle.output, idle.timed_out), ("out\nerror\n", false));
    assert!(shell("while :; do :; done").unwrap().timed_out);
    assert!(shell("kill $$").is_err());
}
