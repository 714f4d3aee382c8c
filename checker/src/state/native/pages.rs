//! Pages, and a table of those of std's heap that some execution has claimed.
//!
//! Safe code can hand such memory to another system thread. The table lets that one open it, and
//! stops it from freeing what the execution will still protect and read.

use std::ops::Range;
use std::ptr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, SeqCst};

use libc::c_int;

/// By the page's number, wrapped round: its address, or 0. That of a block's first may have `FREED`.
static CLAIMS: [AtomicUsize; 1 << 16] = [const { AtomicUsize::new(0) }; _];
const FREED: usize = 1;

/// Counts the blocks that have been released.
pub(super) static RELEASES: AtomicUsize = AtomicUsize::new(0);

#[inline]
pub(crate) fn page_size() -> usize {
    static SIZE: AtomicUsize = AtomicUsize::new(0);
    if SIZE.load(Relaxed) == 0 {
        // SAFETY: the call takes a number, and touches no memory.
        SIZE.store(
            unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize,
            Relaxed,
        );
    }
    SIZE.load(Relaxed)
}

fn claim_of(page: usize) -> &'static AtomicUsize {
    &CLAIMS[page / page_size() % CLAIMS.len()]
}

/// False if some other page has the place of one of these.
pub(super) fn claim(pages: Range<usize>) -> bool {
    let is_taken =
        |&page: &usize| (claim_of(page).compare_exchange(0, page, AcqRel, Relaxed)).is_err();
    let taken = pages.clone().step_by(page_size()).find(is_taken);
    if let Some(end) = taken {
        release(pages.start..end);
    }
    taken.is_none()
}

/// Ends a claim on pages that are open. True if their block was freed meanwhile.
pub(super) fn release(pages: Range<usize>) -> bool {
    RELEASES.fetch_add(1, SeqCst);
    // The first goes last, since after that another thread may free them all.
    let last_to_first = pages.step_by(page_size()).rev();
    last_to_first.fold(false, |_, page| claim_of(page).swap(0, SeqCst) & FREED != 0)
}

#[inline]
pub(super) fn is_claimed(page: usize) -> bool {
    // Most blocks start at no multiple of the smallest page.
    page.is_multiple_of(1 << 12) && page != 0 && claim_of(page).load(SeqCst) & !FREED == page
}

/// If the block at `start` is claimed, leaves it for its execution to free.
#[inline]
pub(super) fn put_off_free(start: usize) -> bool {
    is_claimed(start)
        && (claim_of(start).compare_exchange(start, start | FREED, AcqRel, Acquire)).is_ok()
}

pub(super) fn is_freed(start: usize) -> bool {
    claim_of(start).load(Acquire) == start | FREED
}

/// # Safety
///
/// The pages are allocated, and hold nothing but a block that is watched.
pub(super) unsafe fn protect(pages: Range<usize>, protection: c_int) {
    let start = ptr::with_exposed_provenance_mut(pages.start);
    // SAFETY: only the watched block is affected, and a fault on that is handled.
    if unsafe { libc::mprotect(start, pages.len(), protection) } != 0 {
        // Only the limit on mappings can cause that, and a signal handler cannot report it.
        std::process::abort();
    }
}
