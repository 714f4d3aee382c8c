//! Control of the process and thread that a test runs in.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Command;
use std::{env, io, mem, thread};

/// Runs the calling test again, alone in a new process with these glibc tunables, and calls
/// `body` there.
pub fn isolated(tunables: &str, body: impl FnOnce()) {
    const MARK: &str = "KSLOTS_TEST_ISOLATED";
    const DONE: &str = "the isolated body ran to its end";
    if env::var_os(MARK).is_some() {
        body();
        println!("{DONE}");
        return;
    }
    // Under an emulator, the kernel cannot start this program by itself.
    let runner = env::var_os("KSLOTS_TEST_RUNNER");
    let mut words = runner
        .into_iter()
        .chain([env::current_exe().unwrap().into()]);
    let output = Command::new(words.next().unwrap())
        .args(words)
        .args(["--exact", thread::current().name().unwrap(), "--nocapture"])
        .env(MARK, "1")
        .env("GLIBC_TUNABLES", tunables)
        .output()
        .unwrap();
    let (stdout, stderr) = (
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr),
    );
    assert!(
        output.status.success() && stdout.contains(DONE),
        "{}\n{stdout}{stderr}",
        output.status
    );
}

/// Calls `body` in a forked child, and fails if it panics or hangs there. For an [`isolated`] test.
pub fn in_child(body: impl FnOnce()) {
    // SAFETY: the child leaves by `_exit`, and the C library keeps its allocator usable there.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(crate::HANG_TIMEOUT.as_secs() as u32 / 2);
            libc::_exit(catch_unwind(AssertUnwindSafe(body)).is_err().into());
        }
        // The parent's copy of what `body` owns stays as it is.
        mem::forget(body);
        let mut status = -1;
        assert_eq!((libc::waitpid(child, &mut status, 0), status), (child, 0));
    }
}

/// The CPUs that this thread may run on.
pub fn allowed_cpus() -> Vec<usize> {
    // SAFETY: all zeroes is an empty set, the size is its own, and each number is within it.
    unsafe {
        let mut set = mem::zeroed();
        let result = libc::sched_getaffinity(0, size_of_val(&set), &mut set);
        assert_eq!(result, 0, "{}", io::Error::last_os_error());
        (0..libc::CPU_SETSIZE as usize)
            .filter(|&cpu| libc::CPU_ISSET(cpu, &set))
            .collect()
    }
}

/// Confines this thread to `cpu`.
pub fn pin_to(cpu: usize) {
    // SAFETY: all zeroes is an empty set, the size is its own, and `CPU_SET` checks its bounds.
    let result = unsafe {
        let mut set = mem::zeroed();
        libc::CPU_SET(cpu, &mut set);
        libc::sched_setaffinity(0, size_of_val(&set), &set)
    };
    assert_eq!(result, 0, "{}", io::Error::last_os_error());
}
