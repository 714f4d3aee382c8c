//! A traced call.

use core::mem::{self, MaybeUninit};
use core::ptr::{self, NonNull};
use core::sync::atomic::Ordering::Relaxed;
use core::{fmt, slice};

use super::chain::{Chain, ChainRef, Hook};
use super::grace::{decrement, increment};
use super::link::RawLink;
use super::{Guard, Hit, MAX_LINKS, Reader};
use crate::platform::{Native, Platform, Word};

/// A thread's registration with a [`Dispatcher`](super::Dispatcher), for making traced calls.
///
/// While one of its handlers runs, a call through it is not traced, and counts as
/// [`missed`](Self::missed). That is what stops a handler from recursing. It also skips a call
/// from a signal that interrupts a handler or the lookup before it, so give signal handlers a
/// caller of their own.
pub struct Caller<'d, A, P: Platform = Native> {
    reader: Reader<'d, Chain<A, P>, P>,
}

// SAFETY: its reader's record is its alone, no guard outlasts a call, and the dispatcher that it
// borrows is `Sync`.
unsafe impl<A, P: Platform> Send for Caller<'_, A, P> {}

/// Calls its closure when it is dropped, as by a panic.
struct OnDrop<F: FnMut()>(F);

impl<F: FnMut()> Drop for OnDrop<F> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0();
    }
}

/// Enters under a hook's link, and pins it if it has more handlers to run.
#[inline(always)]
fn enter<A, P: Platform>(hook: &Hook<A, P>, hit: &Hit<'_, A>) -> Option<LinkPin<A, P>> {
    let raw = NonNull::new(hook.link.load(Relaxed))?;
    P::reading(raw.as_ptr().cast(), 1);
    // SAFETY: a link outlives the guard that the hook is borrowed from (pinned).
    let link = unsafe { raw.as_ref() };
    let pin = link.pins.as_ref().map(|counters| LinkPin {
        link: raw,
        counter: increment(&counters.of(P::cpu())[0]).into(),
    });
    if let Some(entry) = link.entry {
        // SAFETY: the guard keeps the link alive, and its handlers take its own state.
        unsafe { entry(link.state, hit) };
    }
    pin
}

/// A link that a call entered under, and will leave under.
struct LinkPin<A, P: Platform> {
    link: NonNull<RawLink<A, P>>,
    counter: NonNull<Word<P>>,
}

impl<A, P: Platform> LinkPin<A, P> {
    #[inline(always)]
    fn link(&self) -> &RawLink<A, P> {
        P::reading(self.link.as_ptr().cast(), 1);
        // SAFETY: it is pinned until `self` drops (pinned).
        unsafe { self.link.as_ref() }
    }

    #[inline(always)]
    fn modify_return(&self, hit: &Hit<'_, A>) -> Option<u64> {
        let link = self.link();
        // SAFETY: the pin keeps the link alive, and its handlers take its own state.
        unsafe { link.modify_return?(link.state, hit) }
    }

    /// There is no result if the function panicked.
    #[inline(always)]
    fn exit(&self, hit: &mut Hit<'_, A>, result: Option<u64>) {
        let link = self.link();
        if let Some(exit) = link.exit {
            if result.is_none() {
                hit.panicked = true;
            }
            // SAFETY: the pin keeps the link alive, and its handlers take its own state.
            unsafe { exit(link.state, hit, result.unwrap_or(0)) };
        }
    }
}

impl<A, P: Platform> Drop for LinkPin<A, P> {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: the counter is its link's, which it keeps alive until this store.
        decrement(unsafe { self.counter.as_ref() });
    }
}

/// One of many pins, with the part of a hit that is its own.
struct SavedPin<A, P: Platform> {
    pin: LinkPin<A, P>,
    cookie: u64,
    data: u64,
}

impl<A, P: Platform> SavedPin<A, P> {
    fn restore(&self, hit: &mut Hit<'_, A>) -> &LinkPin<A, P> {
        (hit.cookie, *hit.data.get_mut()) = (self.cookie, self.data);
        &self.pin
    }
}

/// The pins of one call. The first `len` places are written.
struct LinkPins<A, P: Platform> {
    places: [MaybeUninit<SavedPin<A, P>>; MAX_LINKS],
    len: usize,
}

impl<A, P: Platform> LinkPins<A, P> {
    fn push(&mut self, pin: LinkPin<A, P>, hit: &Hit<'_, A>) {
        let (cookie, data) = (hit.cookie, hit.data.get());
        self.places[self.len].write(SavedPin { pin, cookie, data });
        self.len += 1;
    }

    fn all(&mut self) -> &mut [SavedPin<A, P>] {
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
        reader.record.missed().store(0, Relaxed);
        Self { reader }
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
            |guard| {
                guard
                    .get_direct(index)
                    .filter(|chain| chain.address() == address)
            },
            address,
            args,
            function,
        )
    }

    /// How many calls were made inside a handler or the lookup before it, and so were not traced.
    #[must_use]
    pub fn missed(&self) -> u64 {
        self.reader.record.missed().load(Relaxed)
    }

    #[inline(always)]
    fn dispatch(
        &self,
        find: impl for<'g> FnOnce(&'g Guard<'_, Chain<A, P>, P>) -> Option<ChainRef<'g, A, P>>,
        address: usize,
        args: &A,
        function: impl FnOnce() -> u64,
    ) -> u64 {
        let Reader { table, record } = self.reader;
        if record.is_busy() {
            self.miss();
            return function();
        }
        let guard = Guard::new(table, table.grace.enter_call(record, address));
        if let Some(chain) = find(&guard)
            && !chain.run_sole_entry(address, args)
        {
            let [hook] = chain.hooks() else {
                let hooks = ptr::from_ref(chain.hooks());
                // SAFETY: they were found under this guard.
                return unsafe { self.run_many(hooks, guard, address, args, function) };
            };
            let mut hit = Hit::new(address, hook.cookie, args);
            if let Some(pin) = enter(hook, &hit) {
                let modified = pin.modify_return(&hit);
                drop(guard);
                return self.finish(modified, function, |result| pin.exit(&mut hit, result));
            }
        }
        drop(guard);
        function()
    }

    /// Runs the function, unless a handler gave the result, and then the exit handlers.
    #[inline(always)]
    fn finish(
        &self,
        modified: Option<u64>,
        function: impl FnOnce() -> u64,
        mut exits: impl FnMut(Option<u64>),
    ) -> u64 {
        let record = self.reader.record;
        let unwinding = OnDrop(|| {
            let _busy = record.enter_exits();
            exits(None);
        });
        let result = modified.unwrap_or_else(function);
        mem::forget(unwinding);
        let _busy = record.enter_exits();
        exits(Some(result));
        result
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
        address: usize,
        args: &A,
        function: impl FnOnce() -> u64,
    ) -> u64 {
        // A panic must drop this before `function`, which may own a link.
        let guard = guard;
        let mut pins = LinkPins {
            places: [const { MaybeUninit::uninit() }; MAX_LINKS],
            len: 0,
        };
        // SAFETY: the hooks live as long as `guard`, which is dropped after their last use.
        for hook in unsafe { &*hooks } {
            let hit = Hit::new(address, hook.cookie, args);
            if let Some(pin) = enter(hook, &hit) {
                pins.push(pin, &hit);
            }
        }
        let mut hit = Hit::new(address, 0, args);
        let modified = pins.all().iter_mut().find_map(|saved| {
            let result = saved.restore(&mut hit).modify_return(&hit);
            saved.data = hit.data.get();
            result
        });
        drop(guard);
        self.finish(modified, function, |result| {
            for saved in pins.all() {
                saved.restore(&mut hit).exit(&mut hit, result);
            }
        })
    }

    #[cold]
    fn miss(&self) {
        self.reader.record.missed().fetch_add(1, Relaxed);
    }
}

impl<A, P: Platform> fmt::Debug for Caller<'_, A, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Caller")
            .field("missed", &self.missed())
            .finish_non_exhaustive()
    }
}
