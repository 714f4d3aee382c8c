//! What a test may need of the machine. It asks the system, and never the library under test.

use std::io::{self, Write};
use std::{env, thread};

use crate::process::allowed_cpus;

#[derive(Clone, Copy)]
pub enum Need {
    TwoCpus,
    /// An rseq area that the library can find, and a `membarrier` that restarts sequences.
    Rseq,
    Membarrier,
    Seccomp,
}

impl Need {
    /// Why the machine does not meet it, if it does not.
    pub fn lack(self) -> Option<&'static str> {
        const PRIVATE_EXPEDITED: libc::c_long = 1 << 3;
        const PRIVATE_EXPEDITED_RSEQ: libc::c_long = 1 << 7;
        if cfg!(miri) {
            return Some("Miri has no kernel");
        }
        // SAFETY: the query takes no pointer.
        let membarrier = || unsafe { libc::syscall(libc::SYS_membarrier, 0, 0, 0) }.max(0);
        match self {
            Self::TwoCpus => (allowed_cpus().len() < 2).then_some("there is one CPU"),
            Self::Rseq if rseq_offset().is_none() => Some("no rseq area is to be found"),
            Self::Rseq => (membarrier() & PRIVATE_EXPEDITED_RSEQ == 0)
                .then_some("membarrier cannot restart sequences"),
            Self::Membarrier => {
                (membarrier() & PRIVATE_EXPEDITED == 0).then_some("there is no membarrier")
            }
            Self::Seccomp => {
                // SAFETY: the query takes no pointer.
                let mode = unsafe { libc::prctl(libc::PR_GET_SECCOMP) };
                (mode < 0).then_some("there is no seccomp")
            }
        }
    }
}

/// From the thread pointer to glibc's rseq area, on the targets that the library has sequences for.
pub fn rseq_offset() -> Option<isize> {
    if !cfg!(all(
        any(target_arch = "x86_64", target_arch = "aarch64"),
        target_env = "gnu",
        target_endian = "little",
        target_pointer_width = "64"
    )) {
        return None;
    }
    // SAFETY: the names are C strings. Where they exist, they are constants of these types.
    unsafe {
        let size = libc::dlsym(libc::RTLD_DEFAULT, c"__rseq_size".as_ptr());
        let offset = libc::dlsym(libc::RTLD_DEFAULT, c"__rseq_offset".as_ptr());
        size.cast::<u32>().as_ref().filter(|&&size| size > 0)?;
        offset.cast::<isize>().as_ref().copied()
    }
}

/// Whether the machine meets them all. If not, the calling test is [skipped](skip).
pub fn met(needs: &[Need]) -> bool {
    let lack = needs.iter().find_map(|need| need.lack());
    lack.map(skip).is_none()
}

/// Says that the calling test is skipped, or fails it if `KSLOTS_TEST_NO_SKIPS` is set.
pub fn skip(reason: &str) {
    let test = thread::current();
    let line = format!("skipped {}: {reason}\n", test.name().unwrap_or("a test"));
    assert!(env::var_os("KSLOTS_TEST_NO_SKIPS").is_none(), "{line}");
    // Not `eprint`, which the harness hides for a test that passes.
    io::stderr().write_all(line.as_bytes()).unwrap();
}
