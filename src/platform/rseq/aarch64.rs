//! The rseq area and the one sequence, on arm64.

use core::arch::asm;
use core::sync::atomic::AtomicU64;

use super::{CPU_ID, RSEQ_CS};

/// What glibc tells the kernel to expect just before an abort address: a `brk` instruction.
const SIGNATURE: u32 = 0xd428_bc00;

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
            "mrs {cpu:x}, tpidr_el0",
            "ldr {cpu:w}, [{cpu:x}, {field}]",
            cpu = out(reg) cpu,
            field = in(reg) area + CPU_ID as isize,
            options(nostack, readonly, preserves_flags),
        );
    }
    cpu
}

/// Its load acquires and its store releases.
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
            "mrs {rseq}, tpidr_el0",
            "add {rseq}, {rseq}, {area}",
            "adrp {outcome}, 2b",
            "add {outcome}, {outcome}, :lo12:2b",
            "str {outcome}, [{rseq}, {RSEQ_CS}]",
            "3: ldr {found:w}, [{rseq}, {CPU_ID}]",
            "cmp {found:w}, {cpu:w}",
            "b.ne 5f",
            "ldar {found}, [{word}]",
            "cmp {found}, {current}",
            "b.ne 5f",
            "stlr {new}, [{word}]",
            "4: mov {outcome}, 1",
            "b 5f",
            ".inst {SIGNATURE}",
            "5: str xzr, [{rseq}, {RSEQ_CS}]",
            outcome = out(reg) outcome,
            rseq = out(reg) _,
            found = out(reg) _,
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
