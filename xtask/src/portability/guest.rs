//! The arm64 form of the restartable sequence, on a real kernel: qemu-user has no rseq.

use std::env;
use std::ffi::OsString;

use anyhow::Result;

use super::suite::{AARCH64, for_aarch64, require_aarch64};
use super::user_crate::quoted;
use crate::util::{cargo, run_tests, target_dir};

pub fn reserved_words() -> Result<String> {
    require_aarch64()?;
    // The runner gets our own target directory back, since the cache of kernels is there.
    let mut restore = OsString::from("CARGO_TARGET_DIR=");
    restore.push(target_dir());
    let runner = format!(
        "--config=target.{AARCH64}.runner=['env', {}, {}, 'kernel', '--cpus=2', '--run']",
        quoted(restore.as_ref()),
        quoted(&env::current_exe()?)
    );
    let mut cargo = cargo();
    cargo.args(["test", "--quiet", "--package=kslots", "--test=freelist"]);
    for_aarch64(cargo.arg(runner))
        .env_remove("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER")
        .env("KSLOTS_TEST_NO_SKIPS", "1")
        .args(["--", "reserved::", "sleeping::"]);
    let tests = run_tests(&mut cargo)?;
    Ok(format!("{tests} tests in a guest, and none skipped"))
}
