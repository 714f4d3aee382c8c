//! Linux's restartable sequences, through the area that glibc registers for each thread.

#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
mod arch;

use core::sync::atomic::Ordering::{self, Relaxed, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicIsize, AtomicU64, fence};

use super::machine::Hardware;
use super::syscall::{keeping_errno, membarrier};
use super::{RseqArea, Sequences};
use crate::MAX_CPUS;

/// Offsets in the kernel's `struct rseq`. We read the first, and write only the second.
const CPU_ID: usize = 4;
const RSEQ_CS: usize = 8;

const PRIVATE_EXPEDITED_RSEQ: libc::c_int = 1 << 7;
const REGISTER_PRIVATE_EXPEDITED_RSEQ: libc::c_int = 1 << 8;

/// From the thread pointer to the area; 0 while unknown, or with none. It is set at most once.
static AREA: AtomicIsize = AtomicIsize::new(0);
/// Whether `membarrier` restarted sequences when it was last asked to.
static RESTARTS: AtomicBool = AtomicBool::new(false);

/// Looks the symbols up at run time: naming them would tie the program to glibc 2.35.
pub(super) fn find_area() {
    // SAFETY: the names are C strings. Where they exist, glibc defines them as a constant
    // `ptrdiff_t` and `unsigned int`.
    let (offset, size) = unsafe {
        let find = |name: &core::ffi::CStr| libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr());
        let (offset, size) = (find(c"__rseq_offset"), find(c"__rseq_size"));
        (offset.cast::<isize>().as_ref(), size.cast::<u32>().as_ref())
    };
    if let (Some(&offset), Some(1..)) = (offset, size) {
        AREA.store(offset, Relaxed);
    }
}

#[inline(always)]
pub(super) fn cpu_id(RseqArea(area): RseqArea) -> usize {
    match area {
        0 => usize::MAX,
        // SAFETY: an offset other than 0 is glibc's.
        _ => unsafe { arch::cpu_id(area) },
    }
}

/// The CPU that the caller is on, unless its thread has no area registered.
#[inline(always)]
pub(super) fn cpu() -> Option<usize> {
    // The field is negative on such a thread.
    Some(cpu_id(Hardware::rseq_area())).filter(|&cpu| cpu as i32 >= 0)
}

impl Sequences for Hardware {
    #[inline(always)]
    fn has_sequences() -> bool {
        true
    }

    #[inline(always)]
    fn rseq_area() -> RseqArea {
        RseqArea(AREA.load(Relaxed))
    }

    fn prepare_sequences() -> bool {
        if AREA.load(Relaxed) == 0 {
            find_area();
        }
        // Asked afresh for each list, since a sandbox may have closed since the last.
        let works = cpu().is_some_and(|cpu| {
            membarrier(REGISTER_PRIVATE_EXPEDITED_RSEQ, None)
                && membarrier(PRIVATE_EXPEDITED_RSEQ, Some(cpu))
        });
        if works {
            RESTARTS.store(true, Relaxed);
        }
        works
    }

    #[inline]
    fn may_reserve_for(number: usize) -> bool {
        RESTARTS.load(Relaxed) && cpu() == Some(number)
    }

    #[inline(always)]
    fn replace_on(
        RseqArea(area): RseqArea,
        cpu: usize,
        word: &AtomicU64,
        current: u64,
        new: u64,
        _: Ordering,
    ) -> bool {
        // ThreadSanitizer cannot see into the assembly, so these two show it the same release and
        // acquire.
        super::show_release(word);
        // SAFETY: an offset other than 0 is glibc's.
        let stored = area != 0 && unsafe { arch::replace_on(area, cpu, word, current, new) };
        #[cfg(kslots_sanitize_thread)]
        word.load(Ordering::Acquire);
        stored
    }

    fn restart_barrier(number: usize) -> bool {
        fence(SeqCst);
        // Whoever is running on that CPU has preempted any sequence there.
        let done = cpu() == Some(number)
            || keeping_errno(|| {
                membarrier(PRIVATE_EXPEDITED_RSEQ, Some(number)) || {
                    RESTARTS.store(false, Relaxed);
                    visit(number)
                }
            });
        fence(SeqCst);
        done
    }
}

/// Runs on that CPU for a moment, and then restores the thread's affinity.
#[cold]
fn visit(cpu: usize) -> bool {
    type Mask = [u64; MAX_CPUS / 64];
    // SAFETY: the kernel reads no more than the size given.
    let set = |mask: &Mask| unsafe {
        libc::syscall(
            libc::SYS_sched_setaffinity,
            0,
            size_of::<Mask>(),
            mask.as_ptr(),
        ) == 0
    };
    let (mut before, mut only): (Mask, Mask) = ([0; MAX_CPUS / 64], [0; MAX_CPUS / 64]);
    // SAFETY: the kernel writes no more than the size given.
    let known = unsafe {
        libc::syscall(
            libc::SYS_sched_getaffinity,
            0,
            size_of::<Mask>(),
            before.as_mut_ptr(),
        ) > 0
    };
    only[cpu / 64 % only.len()] = 1 << (cpu % 64);
    if !known || !set(&only) {
        return false;
    }
    // SAFETY: the call has no preconditions.
    let arrived = usize::try_from(unsafe { libc::sched_getcpu() }) == Ok(cpu);
    set(&before);
    arrived
}
