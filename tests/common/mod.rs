//! What the native tests of every structure share. It knows no structure.

#![allow(dead_code, reason = "each test binary uses a part")]

pub mod allocator;
pub mod custody;
pub mod drops;
#[cfg(target_os = "linux")]
pub mod process;
pub mod scripted;
#[cfg(target_os = "linux")]
pub mod signals;

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{io::Write, thread};

use proptest::test_runner::{Config, RngSeed};

/// How long a test may go on before it counts as hung. It is no measure of speed.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// The same cases on every run, unless `PROPTEST_RNG_SEED` or `PROPTEST_CASES` asks for others.
pub fn seeded(cases: u32) -> Config {
    let mut config = Config {
        failure_persistence: None,
        ..Config::default()
    };
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(0x6b73_6c6f_7473);
    }
    if std::env::var_os("PROPTEST_CASES").is_none() {
        config.cases = cases;
    }
    config
}

/// Runs `body`, and aborts the process if it hangs: a spinning thread cannot be stopped.
pub fn without_hanging<R>(body: impl FnOnce() -> R) -> R {
    let test = thread::current();
    let (_running, ended) = mpsc::channel::<()>();
    thread::spawn(move || {
        if ended.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout) {
            // Not `eprintln`, whose captured output the abort would lose.
            let _ = writeln!(std::io::stderr(), "{:?} hung", test.name());
            std::process::abort();
        }
    });
    body()
}
