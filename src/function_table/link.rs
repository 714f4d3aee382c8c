//! A link's handlers.

use core::cell::Cell;
use core::panic::RefUnwindSafe;
use core::ptr::NonNull;
use core::{fmt, mem};

use super::grace::Counters;
use crate::Error;
use crate::platform::owned::{List, Owned};
use crate::platform::{Platform, fork};

/// What a handler is told of a call.
#[derive(Debug)]
#[non_exhaustive]
pub struct Hit<'a, A> {
    /// The function's address.
    pub address: usize,
    /// What the link was given for this function.
    pub cookie: u64,
    /// What the caller passed.
    pub args: &'a A,
    /// A word that this link's handlers share during this call, as for its start time. It starts
    /// as 0.
    pub data: Cell<u64>,
    /// True in an exit handler if the function panicked. The result is then 0.
    pub panicked: bool,
}

// The cell holds one word, which a panic cannot leave half written.
impl<A: RefUnwindSafe> RefUnwindSafe for Hit<'_, A> {}

impl<'a, A> Hit<'a, A> {
    #[inline(always)]
    pub(super) fn new(address: usize, cookie: u64, args: &'a A) -> Self {
        Self {
            address,
            cookie,
            args,
            data: Cell::new(0),
            panicked: false,
        }
    }
}

type Entry<T, A> = fn(&T, &Hit<'_, A>);
type ModifyReturn<T, A> = fn(&T, &Hit<'_, A>) -> Option<u64>;
type Exit<T, A> = fn(&T, &Hit<'_, A>, u64);

/// Some state, and up to three functions to call with it. See [`Dispatcher`](super::Dispatcher).
///
/// Handlers run in the caller's context. They must not sleep. Outside a signal handler they may
/// attach and detach.
#[must_use]
pub struct Handlers<T, A> {
    entry: Option<Entry<T, A>>,
    modify_return: Option<ModifyReturn<T, A>>,
    exit: Option<Exit<T, A>>,
    state: T,
}

impl<T, A> Handlers<T, A> {
    /// No handlers yet. `state` is dropped once the link is detached and no call is under it.
    pub fn new(state: T) -> Self {
        Self {
            entry: None,
            modify_return: None,
            exit: None,
            state,
        }
    }

    /// Runs `handler` before the function.
    pub fn on_entry(mut self, handler: fn(&T, &Hit<'_, A>)) -> Self {
        self.entry = Some(handler);
        self
    }

    /// Runs `handler` after every link's entry handler. A value from it becomes the call's
    /// result, and skips the function and the later handlers of this kind.
    pub fn on_modify_return(mut self, handler: fn(&T, &Hit<'_, A>) -> Option<u64>) -> Self {
        self.modify_return = Some(handler);
        self
    }

    /// Runs `handler` after the function, with the call's result, or as the function's panic
    /// [unwinds](Hit::panicked).
    pub fn on_exit(mut self, handler: fn(&T, &Hit<'_, A>, u64)) -> Self {
        self.exit = Some(handler);
        self
    }
}

impl<T, A> fmt::Debug for Handlers<T, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handlers").finish_non_exhaustive()
    }
}

pub(super) type RawEntry<A> = unsafe fn(NonNull<()>, &Hit<'_, A>);

/// A link, with its state's type erased. It is the first field of a [`LinkWithState`].
#[allow(clippy::type_complexity, reason = "aliases would hide the signatures")]
pub(super) struct RawLink<A, P: Platform> {
    pub(super) entry: Option<RawEntry<A>>,
    pub(super) modify_return: Option<unsafe fn(NonNull<()>, &Hit<'_, A>) -> Option<u64>>,
    pub(super) exit: Option<unsafe fn(NonNull<()>, &Hit<'_, A>, u64)>,
    /// The handlers' first argument.
    pub(super) state: NonNull<()>,
    /// Counts the calls in flight. `None` with only an entry handler, which the guard protects.
    pub(super) pins: Option<Counters<P, 1>>,
    pub(super) addresses: List<usize, P>,
    /// The count of forks when it was attached.
    pub(super) forks: u32,
    /// The epoch that its detach began, while calls from before that may still be entering.
    pub(super) detached_in: Cell<Option<u64>>,
    /// The next link in a batch that is being detached, and then in the dispatcher's `detached`.
    pub(super) next: Cell<Option<NonNull<Self>>>,
    pub(super) free: unsafe fn(NonNull<Self>),
}

#[repr(C)]
struct LinkWithState<T, A, P: Platform> {
    raw: RawLink<A, P>,
    state: T,
}

impl<A, P: Platform> RawLink<A, P> {
    #[allow(
        clippy::missing_transmute_annotations,
        reason = "the fields give the types"
    )]
    pub(super) fn new<T>(
        handlers: Handlers<T, A>,
        targets: &[(usize, u64)],
        cpus: usize,
    ) -> Result<NonNull<Self>, Error> {
        let outlasts_guard = handlers.modify_return.is_some() || handlers.exit.is_some();
        let pins = outlasts_guard.then(|| Counters::new(cpus)).transpose()?;
        let mut addresses = List::new();
        addresses.reserve(targets.len())?;
        for &(address, _) in targets {
            addresses.push(address);
        }
        // SAFETY: `&T` and `NonNull<()>` are passed alike, and `state` will point to a `T`. `free`
        // is given the start of the `LinkWithState` that is made here.
        let raw = unsafe {
            Self {
                entry: mem::transmute(handlers.entry),
                modify_return: mem::transmute(handlers.modify_return),
                exit: mem::transmute(handlers.exit),
                state: NonNull::dangling(),
                pins,
                addresses,
                forks: fork::count(),
                detached_in: Cell::new(None),
                next: Cell::new(None),
                free: |raw| drop(Owned::<LinkWithState<T, A, P>, P>::from_raw(raw.cast())),
            }
        };
        let state = handlers.state;
        let whole = Owned::<_, P>::new_with(|| LinkWithState { raw, state })?.into_raw();
        // SAFETY: the allocation is new, so nothing else refers to it, and `state` is within it.
        unsafe {
            (*whole.as_ptr()).raw.state = whole
                .byte_add(mem::offset_of!(LinkWithState<T, A, P>, state))
                .cast()
        };
        Ok(whole.cast())
    }
}
