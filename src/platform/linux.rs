//! The native platform on Linux.

use core::sync::atomic::{AtomicIsize, AtomicUsize, Ordering::Relaxed};

use crate::MAX_CPUS;

mod cpu_list;

/// From the thread pointer to the `cpu_id` of glibc's rseq area; 0 while unknown, or with none.
static CPU_ID_OFFSET: AtomicIsize = AtomicIsize::new(0);

pub(super) fn cpus() -> usize {
    // Racing first callers find the same answers, so nobody has to wait.
    static CPUS: AtomicUsize = AtomicUsize::new(0);
    if CPUS.load(Relaxed) == 0 {
        CPU_ID_OFFSET.store(rseq::cpu_id_offset().unwrap_or(0), Relaxed);
        CPUS.store(possible_cpus().clamp(1, MAX_CPUS), Relaxed);
    }
    CPUS.load(Relaxed)
}

#[inline(always)]
pub(super) fn cpu() -> usize {
    let offset = CPU_ID_OFFSET.load(Relaxed);
    if offset != 0 {
        // SAFETY: an offset other than 0 came from `cpu_id_offset`.
        let cpu = unsafe { rseq::read(offset) };
        // The field is negative on a thread that has no rseq area registered.
        if cpu as i32 >= 0 {
            return cpu;
        }
    }
    cpu_without_rseq()
}

#[cold]
fn cpu_without_rseq() -> usize {
    // SAFETY: both calls are free of preconditions, and `errno` is this thread's own. It is
    // restored because a signal handler must not change it.
    let cpu = unsafe {
        let errno = *libc::__errno_location();
        let cpu = libc::sched_getcpu();
        *libc::__errno_location() = errno;
        cpu
    };
    usize::try_from(cpu).unwrap_or_else(|_| super::cpu::stack_hash())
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

#[cfg(all(
    target_env = "gnu",
    target_pointer_width = "64",
    any(target_arch = "x86_64", target_arch = "aarch64")
))]
mod rseq {
    use core::arch::asm;

    /// The offset of `cpu_id` in the kernel's `struct rseq`.
    const CPU_ID: isize = 4;

    /// Looks the symbols up at run time: naming them would tie the program to glibc 2.35.
    pub(super) fn cpu_id_offset() -> Option<isize> {
        // SAFETY: the names are C strings. Where they exist, glibc defines them as a constant
        // `ptrdiff_t` and `unsigned int`.
        unsafe {
            let offset = libc::dlsym(libc::RTLD_DEFAULT, c"__rseq_offset".as_ptr());
            let size = libc::dlsym(libc::RTLD_DEFAULT, c"__rseq_size".as_ptr());
            let (offset, size) = (
                offset.cast::<isize>().as_ref()?,
                size.cast::<u32>().as_ref()?,
            );
            (*size != 0).then_some(*offset + CPU_ID)
        }
    }

    /// The field, which the load itself extends with zeroes.
    ///
    /// # Safety
    ///
    /// `offset` came from `cpu_id_offset`.
    #[inline(always)]
    pub(super) unsafe fn read(offset: isize) -> usize {
        let cpu: usize;
        // SAFETY: every thread has the area at this offset from its thread pointer, registered or
        // not. The block is not `pure`, so each call loads afresh.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            asm!(
                "mov {cpu:e}, fs:[{offset}]",
                cpu = lateout(reg) cpu,
                offset = in(reg) offset,
                options(nostack, readonly, preserves_flags),
            );
            #[cfg(target_arch = "aarch64")]
            asm!(
                "mrs {cpu:x}, tpidr_el0",
                "ldr {cpu:w}, [{cpu:x}, {offset}]",
                cpu = out(reg) cpu,
                offset = in(reg) offset,
                options(nostack, readonly, preserves_flags),
            );
        }
        cpu
    }
}

#[cfg(not(all(
    target_env = "gnu",
    target_pointer_width = "64",
    any(target_arch = "x86_64", target_arch = "aarch64")
)))]
mod rseq {
    pub(super) fn cpu_id_offset() -> Option<isize> {
        None
    }

    /// # Safety
    ///
    /// None is needed; the signature is that of the real reader.
    pub(super) unsafe fn read(_offset: isize) -> usize {
        usize::MAX
    }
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
