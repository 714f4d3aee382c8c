//! What the native tests, the models, the soak and the fuzz targets share.
//!
//! A module that is named after a structure puts its Rust and its C behind one interface. The
//! others know no structure, and none knows the checker.

#![allow(
    missing_docs,
    reason = "adapters repeat the names of the library's own methods"
)]

pub mod allocator;
pub mod counting;
pub mod custody;
pub mod drops;
#[cfg(target_os = "linux")]
pub mod needs;
pub mod placed;
#[cfg(target_os = "linux")]
pub mod process;
mod scenario;
pub mod scripted;
#[cfg(target_os = "linux")]
pub mod seccomp;
#[cfg(target_os = "linux")]
pub mod signals;

#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
pub mod breakpoint;
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
pub mod function_table;
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
pub mod recorder;
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
pub mod xol;

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{io::Write, thread};

/// How long a test may go on before it counts as hung. It is no measure of speed.
pub const HANG_TIMEOUT: Duration = Duration::from_secs(120);

/// The same cases on every run, unless `PROPTEST_RNG_SEED` or `PROPTEST_CASES` asks for others.
#[cfg(feature = "proptest")]
pub fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};

    let mut config = Config {
        failure_persistence: None,
        ..Config::default()
    };
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(0x6b73_6c6f_7473);
    }
    if std::env::var_os("PROPTEST_CASES").is_none() {
        config.cases = if cfg!(miri) { 1 } else { cases };
    }
    config
}

/// Runs `body`, and aborts the process if it hangs: a spinning thread cannot be stopped.
pub fn without_hanging<R>(body: impl FnOnce() -> R) -> R {
    // Miri reports a thread that outlives the program, as the watcher may.
    if cfg!(miri) {
        return body();
    }
    let test = thread::current();
    let (_running, ended) = mpsc::channel::<()>();
    thread::spawn(move || {
        if ended.recv_timeout(HANG_TIMEOUT) == Err(RecvTimeoutError::Timeout) {
            // Not `eprintln`, whose captured output the abort would lose.
            let _ = writeln!(std::io::stderr(), "{:?} hung", test.name());
            std::process::abort();
        }
    });
    body()
}
