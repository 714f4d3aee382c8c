//! The rseq area and the one sequence, on x86-64.

use core::arch::asm;
use core::sync::atomic::AtomicU64;

use super::{CPU_ID, RSEQ_CS};

/// What glibc tells the kernel to expect just before an abort address. It is odd.
const SIGNATURE: u32 = 0x5305_3053;

/// # Safety
///
/// `area` is glibc's `__rseq_offset`.
#[inline(always)]
pub(super) unsafe fn cpu_id(area: isize) -> usize {
    let cpu: usize;
    // SAFETY: every thread has the area at this offset from its thread pointer, registered or not.
    // The block is not `pure`, so each call loads afresh.
    unsafe {
        asm!(
            "mov {cpu:e}, fs:[{area} + {CPU_ID}]",
            cpu = lateout(reg) cpu,
            area = in(reg) area,
            CPU_ID = const CPU_ID,
            options(nostack, readonly, preserves_flags),
        );
    }
    cpu
}

/// Its load acquires and its store releases, as all do here.
///
/// The abort address is in the straight line of code, where an unwinder knows its way. The
/// signature before it is the operand of the instruction that notes success.
///
/// # Safety
///
/// `area` is glibc's `__rseq_offset`.
#[inline(always)]
pub(super) unsafe fn replace_on(
    area: isize,
    cpu: usize,
    word: &AtomicU64,
    current: u64,
    new: u64,
) -> bool {
    let outcome: u64;
    // SAFETY: the block writes only `word`, atomically, and this thread's `rseq_cs`. It clears that
    // again, so the kernel never follows it into a library that has been unloaded. An abort lands
    // within the block, with every register as it was.
    unsafe {
        asm!(
            ".pushsection __rseq_cs, \"aw?\"",
            ".balign 32",
            "2: .quad 0, 3f, 4f - 3f, 5f", // Version and flags, start, length, abort address.
            ".popsection",
            "lea {outcome}, [rip + 2b]",
            "mov fs:[{area} + {RSEQ_CS}], {outcome}",
            "3: cmp fs:[{area} + {CPU_ID}], {cpu:e}",
            "jne 5f",
            "cmp [{word}], {current}",
            "jne 5f",
            "mov [{word}], {new}",
            "4: mov {outcome:e}, {SIGNATURE}",
            "5: mov qword ptr fs:[{area} + {RSEQ_CS}], 0",
            outcome = out(reg) outcome,
            area = in(reg) area,
            cpu = in(reg) cpu,
            word = in(reg) word.as_ptr(),
            current = in(reg) current,
            new = in(reg) new,
            CPU_ID = const CPU_ID,
            RSEQ_CS = const RSEQ_CS,
            SIGNATURE = const SIGNATURE,
            options(nostack),
        );
    }
    // Otherwise it is still the descriptor's address, which is even.
    outcome & 1 != 0
}
