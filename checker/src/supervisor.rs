//! Running the user's code in a process of its own, so that a crash or a signal still ends well.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitCode, ExitStatus};
use std::{env, io};

use libc::{SIGCHLD, SIGHUP, SIGINT, SIGKILL, SIGTERM, c_int};
use signal_hook::iterator::Signals;

/// Set in the child, to its parent's number.
const PARENT: &str = "KSLOTS_CHECK_PARENT";
/// The child adds this to its status, so that no `exit(0)` in the user's code looks like a pass.
const SEAL: u8 = 80;
const NO_VERDICT: u8 = 2;

/// Runs this program again, and there `check`, which returns the exit status.
pub(crate) fn run(file: &Path, check: impl FnOnce() -> u8) -> ExitCode {
    if let Ok(parent) = env::var(PARENT) {
        // SAFETY: the request takes a number, and touches no memory.
        unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, SIGKILL) };
        let is_orphan = parent != std::os::unix::process::parent_id().to_string();
        return ExitCode::from(SEAL + if is_orphan { NO_VERDICT } else { check() });
    }
    let status = supervise();
    let why = match status.map(|status| (status.code(), status.signal(), status)) {
        Ok((Some(code), ..)) if (0..=NO_VERDICT.into()).contains(&(code - i32::from(SEAL))) => {
            return ExitCode::from(code as u8 - SEAL);
        }
        Ok((_, Some(SIGHUP | SIGINT | SIGKILL | SIGTERM), status)) => {
            format!("the check was stopped ({status})")
        }
        Ok((.., status)) => format!(
            "the checker ended early ({status}). Unless a library function that the model calls \
             is the cause, that is a bug in the checker."
        ),
        Err(error) => format!("cannot start the checker: {error}"),
    };
    eprintln!("{}: no verdict: {why}", file.display());
    ExitCode::from(NO_VERDICT)
}

/// Whether it was not ignored, as `nohup` would have it. Now it is.
fn was_wanted(signal: c_int) -> bool {
    // SAFETY: no handler is installed.
    unsafe { libc::signal(signal, libc::SIG_IGN) != libc::SIG_IGN }
}

fn supervise() -> io::Result<ExitStatus> {
    let stops = [SIGHUP, SIGINT, SIGTERM].into_iter();
    let mut signals = Signals::new(stops.filter(|&stop| was_wanted(stop)).chain([SIGCHLD]))?;
    // The child cannot remove its files if it is killed.
    let scratch = tempfile::Builder::new().prefix("kslots-check").tempdir()?;
    let mut child = Command::new(env::current_exe()?)
        .args(env::args_os().skip(1))
        .env(PARENT, std::process::id().to_string())
        .env("TMPDIR", scratch.path())
        .spawn()?;
    for signal in &mut signals {
        if signal != SIGCHLD {
            child.kill()?;
            child.wait()?;
            return Ok(ExitStatus::from_raw(signal));
        } else if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
    }
    child.wait()
}
