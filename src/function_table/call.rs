//! A traced call.

use core::cell::Cell;
use core::mem::{self, MaybeUninit};
use core::ptr::{self, NonNull};
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;
use core::{fmt, slice};

use super::chain::{Chain, Hook};
use super::grace::{decrement, increment};
use super::link::RawLink;
use super::{Guard, Hit, MAX_LINKS, Reader};
use crate::platform::thread::Occupant;
use crate::platform::{Native, Platform, Word};

/// A thread's registration with a [`Dispatcher`](super::Dispatcher), for making traced calls.
///
/// While one of its handlers runs, a call through it is not traced, and counts as
/// [`missed`](Self::missed). That is what stops a handler from recursing. It also skips a call
/// from a signal that interrupts a handler or the lookup before it, so give signal handlers a
/// caller of their own.
pub struct Caller<'d, A, P: Platform = Native> {
    reader: Reader<'d, Chain<A, P>, P>,
    /// It belongs to one thread, and is atomic for that thread's signal handlers.
    missed: AtomicU64,
}

// SAFETY: its reader's record is its alone, no guard outlasts a call, and the dispatcher that it
// borrows is `Sync`.
unsafe impl<A, P: Platform> Send for Caller<'_, A, P> {}

/// Marks a caller as running handlers.
struct RecursionGuard<'a>(&'a Occupant);

impl Drop for RecursionGuard<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.leave();
    }
}

/// What every handler of one call is told.
struct Call<'a, A> {
    address: usize,
    args: &'a A,
}

impl<A> Call<'_, A> {
    #[inline(always)]
    fn hit<'h>(&'h self, cookie: u64, data: &'h Cell<u64>) -> Hit<'h, A> {
        Hit {
            address: self.address,
            cookie,
            args: self.args,
            data,
            panicked: false,
        }
    }

    /// Enters under a hook's link, and pins it if it has more handlers to run.
    #[inline(always)]
    fn enter<P: Platform>(&self, hook: &Hook<A, P>) -> Option<LinkPin<A, P>> {
        let (raw, cookie) = (NonNull::new(hook.link.load(Relaxed))?, hook.cookie);
        P::reading(raw.as_ptr().cast(), 1);
        // SAFETY: a link outlives the guard that the hook is borrowed from (pinned).
        let link = unsafe { raw.as_ref() };
        let mut pin = link.pins.as_ref().map(|counters| LinkPin {
            link: raw,
            cookie,
            data: 0,
            counter: increment(&counters.of(P::cpu())[0]).into(),
        });
        if let Some(entry) = link.entry {
            let data = Cell::new(0);
            // SAFETY: the guard keeps the link alive, and its handlers take its own state.
            unsafe { entry(link.state, &self.hit(cookie, &data)) };
            if let Some(pin) = &mut pin {
                pin.data = data.get();
            }
        }
        pin
    }

    #[inline(always)]
    fn modify_return<P: Platform>(&self, pin: &mut LinkPin<A, P>) -> Option<u64> {
        let link = pin.link();
        let (handler, data) = (link.modify_return?, Cell::new(pin.data));
        // SAFETY: the pin keeps the link alive, and its handlers take its own state.
        let result = unsafe { handler(link.state, &self.hit(pin.cookie, &data)) };
        pin.data = data.get();
        result
    }

    /// There is no result if the function panicked.
    #[inline(always)]
    fn exit<P: Platform>(&self, pin: &LinkPin<A, P>, result: Option<u64>) {
        let link = pin.link();
        if let Some(exit) = link.exit {
            let data = Cell::new(pin.data);
            let hit = Hit {
                panicked: result.is_none(),
                ..self.hit(pin.cookie, &data)
            };
            // SAFETY: the pin keeps the link alive, and its handlers take its own state.
            unsafe { exit(link.state, &hit, result.unwrap_or(0)) };
        }
    }
}

/// Calls its closure when it is dropped, as by a panic.
struct OnDrop<F: Fn()>(F);

impl<F: Fn()> Drop for OnDrop<F> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0();
    }
}

/// A link that a call entered under, and will leave under.
struct LinkPin<A, P: Platform> {
    link: NonNull<RawLink<A, P>>,
    cookie: u64,
    data: u64,
    counter: NonNull<Word<P>>,
}

impl<A, P: Platform> LinkPin<A, P> {
    #[inline(always)]
    fn link(&self) -> &RawLink<A, P> {
        P::reading(self.link.as_ptr().cast(), 1);
        // SAFETY: it is pinned until `self` drops (pinned).
        unsafe { self.link.as_ref() }
    }
}

impl<A, P: Platform> Drop for LinkPin<A, P> {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: the counter is its link's, which it keeps alive until this store.
        decrement(unsafe { self.counter.as_ref() });
    }
}

/// The pins of one call. The first `len` places are written.
struct LinkPins<A, P: Platform> {
    places: [MaybeUninit<LinkPin<A, P>>; MAX_LINKS],
    len: usize,
}

impl<A, P: Platform> LinkPins<A, P> {
    fn push(&mut self, pin: LinkPin<A, P>) {
        self.places[self.len].write(pin);
        self.len += 1;
    }

    fn all(&mut self) -> &mut [LinkPin<A, P>] {
        // SAFETY: `push` has written the first `len` places.
        unsafe { slice::from_raw_parts_mut(self.places.as_mut_ptr().cast(), self.len) }
    }
}

impl<A, P: Platform> Drop for LinkPins<A, P> {
    fn drop(&mut self) {
        // SAFETY: `self` owns these pins, and `MaybeUninit` does not drop them again.
        unsafe { ptr::drop_in_place(self.all()) }
    }
}

impl<'d, A, P: Platform> Caller<'d, A, P> {
    pub(super) fn new(reader: Reader<'d, Chain<A, P>, P>) -> Self {
        Self {
            reader,
            missed: AtomicU64::new(0),
        }
    }

    /// Runs `function`, which may sleep, between the handlers attached to `address`, and returns
    /// its result or a handler's. Wait-free apart from them, and for any context.
    ///
    /// If `function` panics, the exit handlers still run. If a handler does, the rest are skipped.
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

    /// How many calls were made inside a handler or the lookup before it, and so were not traced.
    #[must_use]
    pub fn missed(&self) -> u64 {
        self.missed.load(Relaxed)
    }

    #[inline(always)]
    fn mark_busy(&self) -> RecursionGuard<'_> {
        let occupant = self.reader.record.occupant();
        occupant.enter::<P>();
        RecursionGuard(occupant)
    }

    #[inline(always)]
    fn dispatch(
        &self,
        find: impl for<'g> FnOnce(&'g Guard<'_, Chain<A, P>, P>) -> Option<&'g [Hook<A, P>]>,
        address: usize,
        args: &A,
        function: impl FnOnce() -> u64,
    ) -> u64 {
        if self.reader.record.occupant().is_present() {
            self.miss();
            return function();
        }
        let busy = self.mark_busy();
        self.reader.record.announce_function(address);
        let guard = self.reader.pin();
        let call = Call { address, args };
        let hooks = find(&guard).unwrap_or_default();
        let [hook] = hooks else {
            // SAFETY: they were found under this guard.
            return unsafe { self.run_many(ptr::from_ref(hooks), guard, busy, call, function) };
        };
        let mut pin = call.enter(hook);
        let modified = pin.as_mut().and_then(|pin| call.modify_return(pin));
        drop(guard);
        drop(busy);
        self.finish(&call, pin.as_slice(), modified, function)
    }

    /// Runs the function, unless a handler gave the result, and then the exit handlers.
    #[inline(always)]
    fn finish(
        &self,
        call: &Call<'_, A>,
        pins: &[LinkPin<A, P>],
        modified: Option<u64>,
        function: impl FnOnce() -> u64,
    ) -> u64 {
        let unwinding = OnDrop(|| self.exit(call, pins, None));
        let result = modified.unwrap_or_else(function);
        mem::forget(unwinding);
        self.exit(call, pins, Some(result));
        result
    }

    #[inline(always)]
    fn exit(&self, call: &Call<'_, A>, pins: &[LinkPin<A, P>], result: Option<u64>) {
        if !pins.is_empty() {
            let _busy = self.mark_busy();
            pins.iter().for_each(|pin| call.exit(pin, result));
        }
    }

    /// The rest of `dispatch`, with loops. Out of line, it leaves one link's pin in registers.
    ///
    /// # Safety
    ///
    /// The hooks live as long as the guard.
    #[cold]
    #[inline(never)]
    unsafe fn run_many(
        &self,
        hooks: *const [Hook<A, P>],
        guard: Guard<'_, Chain<A, P>, P>,
        busy: RecursionGuard<'_>,
        call: Call<'_, A>,
        function: impl FnOnce() -> u64,
    ) -> u64 {
        // A panic must drop these before `function`, which may own a link.
        let (busy, guard) = (busy, guard);
        let mut pins = LinkPins {
            places: [const { MaybeUninit::uninit() }; MAX_LINKS],
            len: 0,
        };
        // SAFETY: the hooks live as long as `guard`, which is dropped after their last use.
        let hooks = unsafe { &*hooks }.iter();
        hooks
            .filter_map(|hook| call.enter(hook))
            .for_each(|pin| pins.push(pin));
        let modified = pins
            .all()
            .iter_mut()
            .find_map(|pin| call.modify_return(pin));
        drop(guard);
        drop(busy);
        self.finish(&call, pins.all(), modified, function)
    }

    #[cold]
    fn miss(&self) {
        self.missed.fetch_add(1, Relaxed);
    }
}

impl<A, P: Platform> fmt::Debug for Caller<'_, A, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Caller")
            .field("missed", &self.missed())
            .finish_non_exhaustive()
    }
}
