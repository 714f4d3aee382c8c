//! A test program's global allocator: it counts, and refuses on request, for one thread at a time.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Set by the first request. The test harness makes one before any test runs.
static INSTALLED: AtomicBool = AtomicBool::new(false);

thread_local! {
    static USAGE: Cell<Usage> = const { Cell::new(Usage::NONE) };
    /// How many more requests are granted, if there is a limit.
    static GRANTS: Cell<Option<usize>> = const { Cell::new(None) };
}

/// What a thread asked of the allocator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Usage {
    /// Requests for memory, granted or not.
    pub requests: usize,
    /// Bytes allocated, less bytes freed.
    pub kept: isize,
}

impl Usage {
    pub const NONE: Self = Self {
        requests: 0,
        kept: 0,
    };
}

/// Runs `body` and reports what this thread allocated meanwhile. Safe in a signal handler.
pub fn measure<R>(body: impl FnOnce() -> R) -> (R, Usage) {
    assert!(
        INSTALLED.load(Relaxed),
        "`Watched` is not the global allocator"
    );
    let before = USAGE.get();
    let result = body();
    let after = USAGE.get();
    let usage = Usage {
        requests: after.requests - before.requests,
        kept: after.kept - before.kept,
    };
    (result, usage)
}

/// Runs `body`, refusing each of this thread's requests after the first `grants`.
pub fn refusing_after<R>(grants: usize, body: impl FnOnce() -> R) -> R {
    GRANTS.set(Some(grants));
    let result = body();
    GRANTS.set(None);
    result
}

fn record(requests: usize, bytes: isize) {
    let usage = USAGE.get();
    USAGE.set(Usage {
        requests: usage.requests + requests,
        kept: usage.kept + bytes,
    });
}

/// The allocator that [`measure`] and [`refusing_after`] need as the `#[global_allocator]`.
pub struct Watched;

// SAFETY: each request is refused or passed to `System` unchanged.
unsafe impl GlobalAlloc for Watched {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if !INSTALLED.load(Relaxed) {
            INSTALLED.store(true, Relaxed);
        }
        let memory = if GRANTS.get() == Some(0) && !std::thread::panicking() {
            std::ptr::null_mut()
        } else {
            GRANTS.set(GRANTS.get().map(|left| left.saturating_sub(1)));
            // SAFETY: `GlobalAlloc::alloc`'s caller passes a layout whose size is not zero.
            unsafe { System.alloc(layout) }
        };
        record(
            1,
            if memory.is_null() {
                0
            } else {
                layout.size() as isize
            },
        );
        memory
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        record(0, -(layout.size() as isize));
        // SAFETY: `alloc` got this memory from `System`, with this layout.
        unsafe { System.dealloc(memory, layout) }
    }
}
