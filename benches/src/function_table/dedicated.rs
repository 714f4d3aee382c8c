//! The yardstick for dispatch: a hook for one function and one link, so with nothing to look up.
//! It takes the same guard, recursion flag and pin as the dispatcher.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64};

use crossbeam_utils::CachePadded;
use kslots::function_table::Reader;
use kslots::platform::{Native, Platform};

type Exit = fn(&(usize, u64), u64);

/// Handlers, which take an address and a cookie.
pub struct Link {
    entry: fn(&(usize, u64)),
    exit: Option<Exit>,
    cookie: u64,
    pins: Vec<CachePadded<AtomicU64>>,
}

impl Link {
    /// A link that is pinned only if it has an exit handler.
    pub fn new(entry: fn(&(usize, u64)), exit: Option<Exit>) -> Self {
        let pins = (0..Native::cpus()).map(|_| Default::default()).collect();
        Self {
            entry,
            exit,
            cookie: 0,
            pins,
        }
    }
}

/// One thread's hook.
pub struct Hook<'a> {
    reader: Reader<'a, u8>,
    busy: AtomicBool,
    link: AtomicPtr<Link>,
}

impl<'a> Hook<'a> {
    /// A hook that takes its guards from `reader`.
    pub fn new(reader: Reader<'a, u8>, link: &'a Link) -> Self {
        let link = AtomicPtr::new(std::ptr::from_ref(link).cast_mut());
        Self {
            reader,
            busy: AtomicBool::new(false),
            link,
        }
    }

    /// Runs `function` between the handlers.
    #[inline(always)]
    pub fn call(&self, address: usize, function: impl FnOnce() -> u64) -> u64 {
        if self.busy.load(Relaxed) {
            return function();
        }
        self.busy.store(true, Relaxed);
        let guard = self.reader.pin();
        // SAFETY: it is borrowed for `'a`.
        let link = unsafe { &*self.link.load(Acquire) };
        let pinned = link.exit.map(|exit| {
            let pin = link
                .pins
                .get(Native::cpu())
                .unwrap_or_else(|| &link.pins[0]);
            pin.fetch_add(1, Relaxed);
            (exit, pin)
        });
        (link.entry)(&(address, link.cookie));
        drop(guard);
        self.busy.store(false, Relaxed);
        let result = function();
        if let Some((exit, pin)) = pinned {
            self.busy.store(true, Relaxed);
            exit(&(address, link.cookie), result);
            self.busy.store(false, Relaxed);
            pin.fetch_sub(1, Release);
        }
        result
    }
}
