//! The native platform on Linux.

use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::{cpu::stack_hash, rseq, syscall};
use crate::MAX_CPUS;

mod cpu_list;

pub(super) fn cpus() -> usize {
    // Racing first callers find the same answers, so nobody has to wait.
    static CPUS: AtomicUsize = AtomicUsize::new(0);
    if CPUS.load(Relaxed) == 0 {
        rseq::find_area();
        CPUS.store(possible_cpus().clamp(1, MAX_CPUS), Relaxed);
    }
    CPUS.load(Relaxed)
}

#[inline(always)]
pub(super) fn cpu() -> usize {
    rseq::cpu().unwrap_or_else(cpu_without_rseq)
}

/// The kernel's number for the caller's CPU, and never a guess.
#[inline(always)]
pub(super) fn true_cpu() -> Option<usize> {
    rseq::cpu().or_else(ask_the_kernel)
}

#[cold]
fn cpu_without_rseq() -> usize {
    ask_the_kernel().unwrap_or_else(stack_hash)
}

#[cold]
fn ask_the_kernel() -> Option<usize> {
    // SAFETY: the call has no preconditions.
    let cpu = syscall::keeping_errno(|| unsafe { libc::sched_getcpu() });
    usize::try_from(cpu).ok()
}

/// Neither the online count nor the affinity mask bounds a CPU's number; the possible mask does.
fn possible_cpus() -> usize {
    std::fs::read_to_string("/sys/devices/system/cpu/possible")
        .ok()
        .and_then(|list| cpu_list::past_highest(&list))
        .unwrap_or_else(|| {
            // SAFETY: `sysconf` has no preconditions.
            usize::try_from(unsafe { libc::sysconf(libc::_SC_NPROCESSORS_CONF) }).unwrap_or(1)
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cpu_number_follows_the_thread() {
        let mut visited = 0;
        for wanted in 0..cpus().min(libc::CPU_SETSIZE as usize) {
            // SAFETY: all zeroes is an empty set, and `wanted` is within it.
            let pinned = unsafe {
                let mut set = core::mem::zeroed();
                libc::CPU_SET(wanted, &mut set);
                libc::sched_setaffinity(0, size_of_val(&set), &set) == 0
            };
            if pinned {
                assert_eq!((cpu(), cpu_without_rseq()), (wanted, wanted));
                visited += 1;
            }
        }
        assert!(visited > 0);
    }
}
