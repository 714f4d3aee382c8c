//! A traced call.

use core::fmt;
use core::mem::MaybeUninit;
use core::ptr::{self, NonNull};
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicU64};

use super::chain::{Chain, Hook};
use super::grace::lower;
use super::link::Core;
use super::{Guard, Hit, MAX_LINKS, Reader};
use crate::platform::{Native, Platform, Word};

/// A thread's registration with a [`Dispatcher`](super::Dispatcher), for making traced calls.
///
/// While one of its handlers runs, a call through it is not traced, and counts as
/// [`missed`](Self::missed). That is what stops a handler from recursing. It also skips a call
/// from a signal that interrupts a handler, so give signal handlers a caller of their own.
pub struct Caller<'d, A, P: Platform = Native> {
    reader: Reader<'d, Chain<A, P>, P>,
    // These two belong to one thread, and are atomic for its signal handlers.
    busy: AtomicBool,
    missed: AtomicU64,
}

// SAFETY: as for `Reader`, on a dispatcher's table, which is `Sync` as the dispatcher is.
unsafe impl<A, P: Platform> Send for Caller<'_, A, P> {}

/// Marks a caller as running handlers.
struct Busy<'a>(&'a AtomicBool);

impl<'a> Busy<'a> {
    #[inline(always)]
    fn new(flag: &'a AtomicBool) -> Self {
        flag.store(true, Relaxed);
        Self(flag)
    }
}

impl Drop for Busy<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.store(false, Relaxed);
    }
}

struct Pin<A, P: Platform> {
    link: NonNull<Core<A, P>>,
    cookie: u64,
    counter: NonNull<Word<P>>,
}

/// The links that a call entered under, and will leave under.
struct Pins<'a, A, P: Platform> {
    places: &'a mut [MaybeUninit<Pin<A, P>>],
    len: usize,
}

impl<A, P: Platform> Pins<'_, A, P> {
    #[inline(always)]
    fn all(&self) -> &[Pin<A, P>] {
        // SAFETY: the first `len` are written.
        unsafe { &*ptr::slice_from_raw_parts(self.places.as_ptr().cast(), self.len) }
    }

    #[inline(always)]
    fn links(&self) -> impl Iterator<Item = (&Core<A, P>, u64)> {
        self.all().iter().map(|pin| {
            P::reading(pin.link.as_ptr().cast(), 1);
            // SAFETY: it is pinned until `self` drops (pinned).
            (unsafe { pin.link.as_ref() }, pin.cookie)
        })
    }
}

impl<A, P: Platform> Drop for Pins<'_, A, P> {
    #[inline(always)]
    fn drop(&mut self) {
        for pin in self.all() {
            // SAFETY: the counter is its link's, which it keeps alive until this store.
            lower(unsafe { pin.counter.as_ref() });
        }
    }
}

impl<'d, A, P: Platform> Caller<'d, A, P> {
    pub(super) fn new(reader: Reader<'d, Chain<A, P>, P>) -> Self {
        Self {
            reader,
            busy: AtomicBool::new(false),
            missed: AtomicU64::new(0),
        }
    }

    /// Runs `function`, which may sleep, between the handlers attached to `address`, and returns
    /// its result or a handler's. Wait-free apart from them, and for any context.
    ///
    /// If `function` or a handler panics, the remaining handlers are skipped.
    #[inline(always)]
    pub fn call(&self, address: usize, args: &A, function: impl FnOnce() -> u64) -> u64 {
        self.dispatch(|guard| guard.get(address), address, args, function)
    }

    /// Like [`call`](Self::call), with no hashing. With a stale index, no handler runs.
    #[inline(always)]
    pub fn call_by_index(
        &self,
        index: u32,
        address: usize,
        args: &A,
        function: impl FnOnce() -> u64,
    ) -> u64 {
        self.dispatch(
            |guard| guard.get_by_index(index, address),
            address,
            args,
            function,
        )
    }

    /// How many calls were made inside a handler, and so were not traced.
    pub fn missed(&self) -> u64 {
        self.missed.load(Relaxed)
    }

    #[inline(always)]
    fn dispatch(
        &self,
        find: impl for<'g> FnOnce(&'g Guard<'_, Chain<A, P>, P>) -> Option<&'g [Hook<A, P>]>,
        address: usize,
        args: &A,
        function: impl FnOnce() -> u64,
    ) -> u64 {
        if self.busy.load(Relaxed) {
            self.miss();
            return function();
        }
        let (busy, guard) = (Busy::new(&self.busy), self.reader.pin());
        let hooks = ptr::from_ref(find(&guard).unwrap_or_default());
        let call = Call {
            busy,
            guard,
            hooks,
            address,
            args,
        };
        // With one link the loops fold away, and the pin stays in registers.
        match hooks.len() {
            1 => call.run::<1>(function),
            _ => call.run_many(function),
        }
    }

    #[cold]
    fn miss(&self) {
        self.missed.fetch_add(1, Relaxed);
    }
}

/// A call whose links have been found.
struct Call<'a, A, P: Platform> {
    guard: Guard<'a, Chain<A, P>, P>,
    busy: Busy<'a>,
    /// Found under the guard.
    hooks: *const [Hook<A, P>],
    address: usize,
    args: &'a A,
}

impl<A, P: Platform> Call<'_, A, P> {
    #[inline(never)]
    fn run_many(self, function: impl FnOnce() -> u64) -> u64 {
        self.run::<MAX_LINKS>(function)
    }

    /// There are at most `N` hooks.
    #[inline(always)]
    fn run<const N: usize>(self, function: impl FnOnce() -> u64) -> u64 {
        let Self {
            busy,
            guard,
            hooks,
            address,
            args,
        } = self;
        let hit = |cookie| Hit {
            address,
            cookie,
            args,
        };
        let mut places = [const { MaybeUninit::uninit() }; N];
        let mut pins = Pins {
            places: &mut places,
            len: 0,
        };

        // SAFETY: they are not used once the guard has gone (grace).
        for hook in unsafe { &*hooks } {
            let Some(core) = NonNull::new(hook.link.load(Relaxed)) else {
                continue;
            };
            P::reading(core.as_ptr().cast(), 1);
            // SAFETY: a link outlives each guard under which it was found (pinned).
            let (link, cookie) = (unsafe { core.as_ref() }, hook.cookie);
            if let Some(counters) = &link.pins {
                let counter = counters.raise(P::cpu(), 0).into();
                pins.places[pins.len].write(Pin {
                    link: core,
                    cookie,
                    counter,
                });
                pins.len += 1;
            }
            if let Some(entry) = link.entry {
                // SAFETY: a link's handlers take its state, here and below.
                unsafe { entry(link.state, &hit(cookie)) };
            }
        }
        drop(guard);
        let modified = pins.links().find_map(|(link, cookie)| {
            // SAFETY: as for `entry`.
            unsafe { link.modify_return?(link.state, &hit(cookie)) }
        });
        let flag = busy.0;
        drop(busy);

        let result = modified.unwrap_or_else(function);
        if pins.len != 0 {
            let _busy = Busy::new(flag);
            for (link, cookie) in pins.links() {
                if let Some(exit) = link.exit {
                    // SAFETY: as for `entry`.
                    unsafe { exit(link.state, &hit(cookie), result) };
                }
            }
        }
        result
    }
}

impl<A, P: Platform> fmt::Debug for Caller<'_, A, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Caller")
            .field("missed", &self.missed())
            .finish_non_exhaustive()
    }
}
