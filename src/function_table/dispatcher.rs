//! Attaching and detaching links.

use core::cell::Cell;
use core::ptr::{self, NonNull};
use core::sync::atomic::Ordering::Relaxed;
use core::{fmt, mem};

use super::chain::Chain;
use super::grace::Counters;
use super::link::RawLink;
use super::writer::{Entry, Expect, Writer};
use super::{Builder, Caller, FunctionTable, Handlers, WriteError};
use crate::platform::owned::List;
use crate::platform::{Native, Platform};
use crate::{Error, MAX_OBJECTS};

type ChainWriter<'a, A, P> = Writer<'a, Chain<A, P>, P>;

/// Runs the handlers that are attached to a function around each call of it. They are given the
/// call's arguments, an `A`.
///
/// ```
/// use kslots::function_table::{Dispatcher, Handlers};
///
/// let dispatcher = Dispatcher::<i32>::new()?;
/// let refuse = Handlers::new(()).on_modify_return(|(), hit| (*hit.args < 0).then_some(hit.cookie));
/// let link = dispatcher.attach(refuse, &[(0x1000, 22), (0x1040, 9)])?;
///
/// let caller = dispatcher.caller()?; // Once for each thread.
/// assert_eq!(caller.call(0x1040, &3, || 0), 0);
/// assert_eq!(caller.call(0x1040, &-1, || 0), 9);
/// drop(link);
/// assert_eq!(caller.call(0x1040, &-1, || 0), 0);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// Attaching, detaching and reaping take a lock and may wait for running handlers. A traced
/// function may do them. A handler, a signal handler or the destructor of a link's state may not.
pub struct Dispatcher<A, P: Platform = Native> {
    pub(super) table: FunctionTable<Chain<A, P>, P>,
    /// Links past their grace period that calls still pin. Under the table's lock.
    detached: Cell<Option<NonNull<RawLink<A, P>>>>,
}

// SAFETY: it holds no `A`, and `attach` takes only state that is `Send` and `Sync`.
unsafe impl<A, P: Platform> Send for Dispatcher<A, P> {}
// SAFETY: links' state is `Send` and `Sync`, and `detached` is under the table's lock.
unsafe impl<A, P: Platform> Sync for Dispatcher<A, P> {}

impl<A> Dispatcher<A> {
    /// A dispatcher with no links.
    ///
    /// # Errors
    ///
    /// If memory is refused.
    pub fn new() -> Result<Self, Error> {
        Builder::new().build_dispatcher()
    }
}

/// Adds the link to the chain of each target, or of none.
fn hook_all<A, P: Platform>(
    writer: &mut ChainWriter<'_, A, P>,
    raw: NonNull<RawLink<A, P>>,
    targets: &[(usize, u64)],
) -> Result<(), WriteError> {
    let mut batch = List::<_, P>::new();
    batch
        .reserve(targets.len())
        .map_err(WriteError::no_memory)?;
    for &target in targets {
        let chain = Chain::extend(writer.get(target.0).unwrap_or_default(), raw, target)?;
        batch.push(Entry::new(target.0, chain));
    }
    writer.put(&mut batch, Expect::Either).map(drop)
}

impl<A, P: Platform> Dispatcher<A, P> {
    pub(super) fn with(table: FunctionTable<Chain<A, P>, P>) -> Self {
        Self {
            table,
            detached: Cell::new(None),
        }
    }

    /// Registers a thread that makes traced calls.
    ///
    /// # Errors
    ///
    /// If memory is refused.
    pub fn caller(&self) -> Result<Caller<'_, A, P>, Error> {
        self.table.reader().map(Caller::new)
    }

    /// The index for [`Caller::call_by_index`], which a function keeps while it has any link.
    /// Wait-free, and for any context.
    #[must_use]
    pub fn index_of(&self, address: usize) -> Option<u32> {
        self.table.pin().index_of(address)
    }

    /// Attaches the handlers to all the `targets`, each an address and its cookie, or to none.
    /// On each function they run after those that were attached before.
    ///
    /// # Errors
    ///
    /// If an address is 0, comes twice or has too many links, there are too many functions, or
    /// memory is refused. No handler has then run, and their state is dropped.
    pub fn attach<T: Send + Sync + 'static>(
        &self,
        handlers: Handlers<T, A>,
        targets: &[(usize, u64)],
    ) -> Result<Link<'_, A, P>, WriteError> {
        if targets.len() > MAX_OBJECTS {
            return Err(WriteError::TooManyFunctions);
        }
        let raw = RawLink::new(handlers, targets, self.table.grace.cpus())
            .map_err(WriteError::no_memory)?;
        let mut writer = Writer::lock(&self.table);
        if let Err(error) = hook_all(&mut writer, raw, targets) {
            // SAFETY: the batch failed before it was published, so no call has seen the link.
            unsafe { (raw.as_ref().free)(raw) };
            return Err(error);
        }
        writer.finish_write();
        Ok(Link {
            dispatcher: self,
            raw,
        })
    }

    fn detach(&self, raw: NonNull<RawLink<A, P>>) {
        let mut writer = Writer::lock(&self.table);
        // SAFETY: a link is freed only from `detached`, which this one has yet to join.
        let link = unsafe { raw.as_ref() };
        writer.remove_if(&link.addresses, |writer, address| {
            let mut others = false;
            for hook in writer.get(address).unwrap_or_default() {
                match hook.link.load(Relaxed) {
                    ours if ours == raw.as_ptr() => hook.link.store(ptr::null_mut(), Relaxed),
                    other => others |= !other.is_null(),
                }
            }
            !others
        });
        writer.finish_write();
        drop(writer);
        self.table.synchronize();
        let writer = Writer::lock(&self.table);
        link.next.set(self.detached.replace(Some(raw)));
        self.free_unpinned(&writer);
    }

    /// Drops the state of each detached link whose calls have all returned, as every detach does.
    /// Returns how many links still have a call under them.
    pub fn reap(&self) -> usize {
        self.free_unpinned(&Writer::lock(&self.table))
    }

    fn free_unpinned(&self, _locked: &ChainWriter<'_, A, P>) -> usize {
        let (mut place, mut pinned) = (&self.detached, 0);
        while let Some(raw) = place.get() {
            // SAFETY: `detached` owns the link, and the table's lock is held.
            let link = unsafe { raw.as_ref() };
            if link.pins.as_ref().is_none_or(Counters::are_zero) {
                place.set(link.next.get());
                // SAFETY: since its grace period no call can pin it, and none does (pinned).
                unsafe { (link.free)(raw) };
            } else {
                P::reached("function table: still pinned");
                (place, pinned) = (&link.next, pinned + 1);
            }
        }
        pinned
    }
}

impl<A, P: Platform> Drop for Dispatcher<A, P> {
    fn drop(&mut self) {
        /// If a state's destructor panics, this drops the rest.
        struct DropRest<'d, A, P: Platform>(&'d Dispatcher<A, P>);
        impl<A, P: Platform> Drop for DropRest<'_, A, P> {
            fn drop(&mut self) {
                self.0.reap();
            }
        }

        let rest = DropRest(self);
        self.reap();
        mem::forget(rest);
    }
}

impl<A, P: Platform> fmt::Debug for Dispatcher<A, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Dispatcher").finish_non_exhaustive()
    }
}

/// Handlers that are attached. Dropping it detaches them, which cannot fail.
///
/// The drop waits for running entry and modify-return handlers, and after it no call enters under
/// the link. It does not wait for the calls that did: each still runs the exit handler.
#[must_use = "dropping a link detaches it"]
pub struct Link<'d, A, P: Platform = Native> {
    dispatcher: &'d Dispatcher<A, P>,
    raw: NonNull<RawLink<A, P>>,
}

// SAFETY: the dispatcher is `Sync`, and the link's state is `Send`.
unsafe impl<A, P: Platform> Send for Link<'_, A, P> {}
// SAFETY: a shared link gives access to nothing.
unsafe impl<A, P: Platform> Sync for Link<'_, A, P> {}

impl<A, P: Platform> Drop for Link<'_, A, P> {
    fn drop(&mut self) {
        self.dispatcher.detach(self.raw);
    }
}

impl<A, P: Platform> fmt::Debug for Link<'_, A, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Link").finish_non_exhaustive()
    }
}
