//! Attaching and detaching links.

use core::cell::Cell;
use core::ptr::{self, NonNull};
use core::{fmt, iter, mem};

use super::backoff::Backoff;
use super::chain::Chain;
use super::grace::{Counters, ReaderRecord};
use super::link::RawLink;
use super::writer::{Entry, Expect, Writer, drop_all};
use super::{Builder, Caller, FunctionTable, Handlers, WriteError, awaited};
use crate::platform::owned::List;
use crate::platform::thread::Occupant;
use crate::platform::{Native, Platform, fork};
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
/// Attaching, detaching and reaping take a lock, so they are not for a signal handler. A traced
/// function, a handler and the destructor of a link's state may do them.
pub struct Dispatcher<A, P: Platform = Native> {
    pub(super) table: FunctionTable<Chain<A, P>, P>,
    /// Detached links that calls may still be using. Under the table's lock.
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
    for &(address, cookie) in targets {
        let old = writer.get(address).map_or(&[][..], |chain| chain.hooks());
        let chain = Chain::extend(old, address, Some((raw, cookie)))?;
        batch.push(Entry::new(address, chain));
    }
    writer.put(&mut batch, Expect::Either).map(drop)
}

/// Drops the cleared hooks of these functions, if memory allows: a call is fastest with one hook.
fn compact<A, P: Platform>(writer: &mut ChainWriter<'_, A, P>, addresses: &[usize]) {
    for &address in addresses {
        if let Some(Ok(chain)) =
            (writer.get(address)).map(|old| Chain::extend(old.hooks(), address, None))
        {
            _ = writer.put(&mut [Entry::new(address, chain)], Expect::Present);
        }
    }
}

/// A link that no call can reach. Its state may own another link, so drop it with no lock held.
struct Unreachable<A, P: Platform>(NonNull<RawLink<A, P>>);

impl<A, P: Platform> Drop for Unreachable<A, P> {
    fn drop(&mut self) {
        // SAFETY: `self` owns the link, which no call has or can reach (pinned).
        unsafe { (self.0.as_ref().free)(self.0) }
    }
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
        // A batch that fails is never published.
        let unpublished = Unreachable(raw);
        let mut writer = Writer::lock(&self.table)?;
        hook_all(&mut writer, raw, targets)?;
        mem::forget(unpublished);
        writer.finish_write();
        Ok(Link {
            dispatcher: self,
            raw,
        })
    }

    /// Detaches all these links, as dropping each would, but interrupts other threads only once.
    ///
    /// ```
    /// use kslots::function_table::{Dispatcher, Handlers};
    ///
    /// let dispatcher = Dispatcher::<()>::new()?;
    /// let attach = |address| dispatcher.attach(Handlers::new(()), &[(address, 0)]);
    /// dispatcher.detach_batch([attach(0x1000)?, attach(0x1040)?]);
    /// assert_eq!(dispatcher.index_of(0x1040), None);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn detach_batch<'d>(&'d self, links: impl IntoIterator<Item = Link<'d, A, P>>) {
        // One link stands for all, so they are detached even if the iterator panics.
        let mut first: Option<Link<'_, A, P>> = None;
        for link in links {
            match &first {
                _ if !ptr::eq(link.dispatcher, self) => drop(link),
                None => first = Some(link),
                Some(first) => {
                    let raw = mem::ManuallyDrop::new(link).raw;
                    // SAFETY: both are attached, so their `next` is their owner's to use.
                    let (head, link) = unsafe { (first.raw.as_ref(), raw.as_ref()) };
                    link.next.set(head.next.replace(Some(raw)));
                }
            }
        }
    }

    /// Detaches this link, and those that follow it.
    fn detach(&self, first: NonNull<RawLink<A, P>>) {
        // SAFETY: a link is freed only from `detached`, which these join in their last use here.
        let with_link = |raw: NonNull<RawLink<A, P>>| (raw, unsafe { raw.as_ref() });
        let links = iter::successors(Some(with_link(first)), move |(_, link)| {
            link.next.get().map(with_link)
        });
        let Ok(mut writer) = Writer::lock(&self.table) else {
            // A table that a fork tore can still be read, and its chains never change again.
            let guard = self.table.pin();
            for (raw, link) in links {
                let chains = link.addresses.iter().filter_map(|&at| guard.get(at));
                (chains.filter(|chain| chain.unhook(raw))).for_each(|it| it.clear_sole_entry());
            }
            return;
        };
        for (raw, link) in links.clone() {
            writer.remove_if(&link.addresses, |writer, address| {
                // A chain with one hook goes as it is.
                (writer.get(address)).is_none_or(|it| it.hooks().len() == 1 || it.unhook(raw))
            });
            compact(&mut writer, &link.addresses);
        }
        writer.finish_write();
        let epoch = self.table.grace.next_epoch();
        drop(writer);
        let functions = links.clone().flat_map(|(_, link)| link.addresses.iter());
        let detached_in = (!self.outwait_handlers(functions, epoch)).then_some(epoch);
        if let Ok(writer) = Writer::lock(&self.table) {
            // The iterator has read each link's successor before it gives the link.
            for (raw, link) in links {
                link.detached_in.set(detached_in);
                link.next.set(self.detached.replace(Some(raw)));
            }
            self.free_unused(writer);
        }
    }

    /// Waits for the calls of these functions that were entering before `epoch`. Not from inside a
    /// handler, which could wait for itself, or for another that waits for it.
    fn outwait_handlers<'f>(
        &self,
        functions: impl Iterator<Item = &'f usize> + Clone,
        epoch: u64,
    ) -> bool {
        let callers = &self.table.grace.readers;
        let is_ours =
            |it: &ReaderRecord<P>| it.occupant().is_some_and(Occupant::is_this_thread::<P>);
        if callers.find(is_ours).is_some() {
            return false;
        }
        while let Some(caller) = callers.find(|it| it.has_left(functions.clone(), epoch).is_err()) {
            let mut backoff = Backoff::default();
            let obstacle = || caller.has_left(functions.clone(), epoch).err();
            while backoff.has_spins_left()
                && let Some(obstacle) = obstacle()
            {
                obstacle.wait(&mut backoff);
            }
            if backoff.has_spins_left() {
                continue;
            }
            let nap_until_left = || {
                while let Some(obstacle) = obstacle() {
                    if awaited::is_this_thread_awaited() {
                        return false;
                    }
                    obstacle.wait(&mut backoff);
                }
                true
            };
            // SAFETY: `is_ours` only loads the record's atomics.
            if !unsafe { awaited::listing(&|| is_ours(caller), nap_until_left) } {
                return false;
            }
        }
        true
    }

    /// Drops the state of each detached link whose calls have all returned, as every detach does.
    /// Returns how many links still have a call under them.
    pub fn reap(&self) -> usize {
        Writer::lock(&self.table).map_or(0, |writer| self.free_unused(writer))
    }

    fn is_unused(&self, link: &RawLink<A, P>) -> bool {
        let (callers, functions) = (&self.table.grace.readers, &*link.addresses);
        let is_entered =
            |epoch| (callers.find(|it| it.has_left(functions, epoch).is_err())).is_some();
        // A handler that a fork cut short may have left the state half changed.
        let was_cut_short = |it: &ReaderRecord<P>| {
            it.occupant().is_some_and(Occupant::is_left_behind) && it.last_called_one_of(functions)
        };
        !link.detached_in.get().is_some_and(is_entered)
            && (link.forks == fork::count() || callers.find(was_cut_short).is_none())
            && link.pins.as_ref().is_none_or(Counters::are_zero)
    }

    fn free_unused(&self, locked: ChainWriter<'_, A, P>) -> usize {
        let (mut place, mut unused, mut in_use) = (&self.detached, None, 0);
        while let Some(raw) = place.get() {
            // SAFETY: `detached` owns the link, and the table's lock is held.
            let link = unsafe { raw.as_ref() };
            if self.is_unused(link) {
                place.set(link.next.replace(unused.replace(raw)));
            } else {
                P::reached("function table: still pinned");
                (place, in_use) = (&link.next, in_use + 1);
            }
        }
        drop(locked);
        // SAFETY: `unused` owns its links, and each one's successor is read before it is freed.
        let unused = iter::successors(unused, |raw| unsafe { raw.as_ref() }.next.get());
        drop_all(unused.map(Unreachable));
        in_use
    }
}

impl<A, P: Platform> Drop for Dispatcher<A, P> {
    fn drop(&mut self) {
        self.reap();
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
///
/// Inside one of the dispatcher's handlers it waits for nothing, so calls that had begun may still
/// enter, and the state is dropped by a later detach or [`reap`](Dispatcher::reap). Inside another
/// dispatcher's, it stops waiting once a detach is waiting for that handler. Both need the `std`
/// feature: without it a handler must not detach.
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
