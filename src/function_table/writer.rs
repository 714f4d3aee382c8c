//! Changes to a table, under its lock.
//!
//! A batch is first staged, which readers cannot see and which can be undone, and then published,
//! which cannot fail.

use core::mem::{self, ManuallyDrop};
use core::ops::Deref;
use core::ptr::NonNull;
use core::sync::atomic::Ordering::{Relaxed, Release};

use super::generation::{Find, Generation, next_seed};
use super::grace::Obstacle;
use super::retired::{Batch, Retired};
use super::value::OwnedWord;
use super::{FunctionTable, Value, WriteError};
use crate::platform::Platform;
use crate::platform::owned::List;
use crate::{Error, MAX_OBJECTS};

/// How far ahead a batch prefetches. A large table outgrows the caches.
const PREFETCH_AHEAD: usize = 8;
/// How many seeds a rebuild tries before it puts up with crowding, or grows for want of room.
const SEEDS: u32 = 4;

/// One function of a batch.
pub(super) struct Entry<V: Value> {
    address: usize,
    /// `None` once it is published.
    value: Option<OwnedWord<V>>,
    /// Set when it is staged.
    slot: usize,
}

impl<V: Value> Entry<V> {
    pub(super) fn new(address: usize, value: V) -> Self {
        Self {
            address,
            value: Some(OwnedWord::new(value)),
            slot: 0,
        }
    }

    pub(super) fn collect<P: Platform>(
        entries: impl IntoIterator<Item = (usize, V)>,
    ) -> Result<List<Self, P>, WriteError> {
        let (mut batch, mut entries) = (List::new(), entries.into_iter());
        while let Some((address, value)) = entries.next() {
            let more = entries.size_hint().0.saturating_add(1);
            if more > MAX_OBJECTS - batch.len() {
                return Err(WriteError::TooManyFunctions);
            }
            batch.reserve(more).map_err(WriteError::no_memory)?;
            batch.push(Self::new(address, value));
        }
        Ok(batch)
    }
}

/// What a batch expects of its addresses.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Expect {
    Absent,
    Present,
    Either,
}

/// What the table's lock guards.
pub(super) struct WriterState<V: Value, P: Platform> {
    current: NonNull<Generation<P>>,
    len: usize,
    shrink_below: usize,
    retired: Retired<V, P>,
}

impl<V: Value, P: Platform> WriterState<V, P> {
    const MIN_CAPACITY: usize = 2 * Generation::<P>::WIDTH;

    pub(super) fn new(
        has_directs: bool,
        seed: u64,
    ) -> Result<(Self, NonNull<Generation<P>>), Error> {
        let current = Generation::new(Self::MIN_CAPACITY, Self::MIN_CAPACITY, has_directs, seed)?;
        let state = Self {
            current,
            len: 0,
            shrink_below: 0,
            retired: Retired::new(),
        };
        Ok((state, current))
    }

    fn current(&self) -> &Generation<P> {
        // SAFETY: `self` owns the current generation, and only `&mut self` retires it.
        unsafe { self.current.as_ref() }
    }
}

impl<V: Value, P: Platform> Drop for WriterState<V, P> {
    fn drop(&mut self) {
        let last = OwnedGeneration(self.current);
        let slots = (0..last.indices).filter_map(|index| last.slot_at(index));
        // SAFETY: a live slot owns its value, and has one index.
        drop_all(slots.map(|slot| unsafe { OwnedWord::<V>::from_word(last.value_in(slot)) }));
    }
}

/// Drops each item, even after one's destructor has panicked.
pub(super) fn drop_all<I: Iterator>(items: I) {
    struct DropRest<I: Iterator>(I);
    impl<I: Iterator> Drop for DropRest<I> {
        fn drop(&mut self) {
            self.0.by_ref().for_each(drop);
        }
    }
    DropRest(items.fuse()).0.by_ref().for_each(drop);
}

/// A generation that no reader can reach.
struct OwnedGeneration<P: Platform>(NonNull<Generation<P>>);

impl<P: Platform> Deref for OwnedGeneration<P> {
    type Target = Generation<P>;

    fn deref(&self) -> &Self::Target {
        // SAFETY: `self` owns the generation, and frees it only on drop.
        unsafe { self.0.as_ref() }
    }
}

impl<P: Platform> Drop for OwnedGeneration<P> {
    fn drop(&mut self) {
        // SAFETY: `self` is the only owner of this generation, and no reader can reach it.
        unsafe { Generation::free(self.0) }
    }
}

/// The table's lock, held.
pub(super) struct Writer<'a, V: Value, P: Platform> {
    table: &'a FunctionTable<V, P>,
    /// Batches past their grace period, dropped once the lock is free.
    garbage: [Option<Batch<V, P>>; 2],
}

impl<V: Value, P: Platform> Drop for Writer<'_, V, P> {
    fn drop(&mut self) {
        P::unlock(&self.table.write_side.lock);
    }
}

impl<'a, V: Value, P: Platform> Writer<'a, V, P> {
    pub(super) fn lock(table: &'a FunctionTable<V, P>) -> Result<Self, WriteError> {
        let side = &*table.write_side;
        // No thread of a child has yet tried the lock, so any holder was left behind.
        let check = || (side.is_torn).store(side.lock.load(Relaxed) != 0, Relaxed);
        side.fork_check.call(check);
        if side.is_torn.load(Relaxed) {
            return Err(WriteError::ForkedDuringWrite);
        }
        P::lock(&side.lock);
        Ok(Self {
            table,
            garbage: [None, None],
        })
    }

    fn state(&self) -> &WriterState<V, P> {
        // SAFETY: a writer holds the table's lock, which guards the state.
        unsafe { &*self.table.write_side.state.get() }
    }

    fn state_mut(&mut self) -> &mut WriterState<V, P> {
        // SAFETY: a writer holds the table's lock, and `&mut self` excludes its other borrows.
        unsafe { &mut *self.table.write_side.state.get() }
    }

    fn current(&self) -> &Generation<P> {
        self.state().current()
    }

    pub(super) fn get(&self, address: usize) -> Option<V::Ref<'_>> {
        let slot = self.current().find(address).occupied()?;
        // SAFETY: the slot is live, and only `&mut self` retires its value.
        Some(unsafe { V::peek(self.current().value_in(slot)) })
    }

    /// Claims a slot for one address. `None` if there is no room within a lookup's reach.
    fn stage_one(
        target: &Generation<P>,
        address: usize,
        expect: Expect,
    ) -> Result<Option<usize>, WriteError> {
        match target.find(address) {
            _ if address == 0 => Err(WriteError::NullAddress),
            Find::Occupied(slot) if expect == Expect::Absent && target.is_live(slot) => {
                Err(WriteError::Present(address))
            }
            Find::Occupied(slot) if target.claim(slot) => Ok(Some(slot)),
            Find::Occupied(_) => Err(WriteError::Duplicate(address)),
            _ if expect == Expect::Present => Err(WriteError::Absent(address)),
            Find::Vacant(slot) => Ok(target.fill(slot, address).then_some(slot)),
            Find::NoRoom => Ok(None),
        }
    }

    /// Claims a slot for every entry, or for none. False if they do not fit.
    fn stage(
        &self,
        target: &Generation<P>,
        batch: &mut [Entry<V>],
        expect: Expect,
    ) -> Result<bool, WriteError> {
        let mut len = self.state().len;
        for staged in 0..batch.len() {
            if let Some(later) = batch.get(staged + PREFETCH_AHEAD) {
                target.prefetch(later.address);
            }
            let address = batch[staged].address;
            let may_add = expect != Expect::Present && address != 0;
            let is_new = || target.find(address).occupied().is_none();
            let slot = match len == MAX_OBJECTS && may_add && is_new() {
                true => Err(WriteError::TooManyFunctions),
                false => Self::stage_one(target, address, expect),
            };
            let Ok(Some(slot)) = slot else {
                for entry in &batch[..staged] {
                    target.unclaim(entry.slot);
                }
                return slot.map(|_| false);
            };
            len += usize::from(!target.is_live(slot));
            batch[staged].slot = slot;
        }
        Ok(true)
    }

    /// Finds the fault of a batch that does not fit, at the cost of the batch and not of the table.
    fn vet(&self, batch: &[Entry<V>], expect: Expect) -> Result<(), WriteError> {
        P::reached("function table: vet");
        let (current, mut len) = (self.current(), self.state().len);
        let seen = Generation::new(2 * batch.len(), 0, false, current.seed);
        let seen = OwnedGeneration(seen.map_err(WriteError::no_memory)?);
        for &Entry { address, .. } in batch {
            let is_present = current.find(address).occupied().is_some();
            if is_present && expect == Expect::Absent {
                return Err(WriteError::Present(address));
            }
            // An address that finds no room here is left for the rebuild to check.
            Self::stage_one(&seen, address, Expect::Either)?;
            len += usize::from(!is_present);
            if len > MAX_OBJECTS {
                return Err(WriteError::TooManyFunctions);
            }
        }
        Ok(())
    }

    /// Copies the live slots below the index `span`. False if they do not fit.
    fn copy(&self, target: &Generation<P>, span: usize) -> bool {
        let old = self.current();
        (0..span).all(|index| {
            let Some(from) = old.slot_at(index) else {
                return true;
            };
            let address = old.address_in(from);
            let Find::Vacant(slot) = target.find(address) else {
                return false;
            };
            target.fill(slot, address);
            target.publish(slot, index as u32, old.value_in(from));
            true
        })
    }

    /// Moves to a new generation, sized for `need` functions, in which the batch is staged.
    fn rebuild(
        &mut self,
        need: usize,
        batch: &mut [Entry<V>],
        expect: Expect,
    ) -> Result<(), WriteError> {
        let old = self.current();
        let highest = (0..old.indices).rfind(|&index| old.slot_at(index).is_some());
        let span = highest.map_or(0, |index| index + 1);
        // A rebuild costs O(span), so leave room for enough inserts to amortize it.
        let mut capacity = (need + need / 2)
            .max(span / 16)
            .max(WriterState::<V, P>::MIN_CAPACITY);
        let (mut seed, mut tried) = (old.seed, 0);
        let draft = loop {
            (seed, tried) = (next_seed(seed), tried + 1);
            let draft = OwnedGeneration(
                Generation::new(capacity, capacity.max(span), old.directs != 0, seed)
                    .map_err(WriteError::no_memory)?,
            );
            let fits = self.copy(&draft, span) && self.stage(&draft, batch, expect)?;
            if fits && (tried >= SEEDS || !draft.is_crowded()) {
                break ManuallyDrop::new(draft).0;
            }
            P::reached("function table: reseed");
            if tried >= SEEDS {
                capacity += capacity / 8;
            }
        };
        P::reached("function table: rebuild");
        // ORDER generation: a reader who finds a generation sees all that is in it.
        self.table.current.store(draft.as_ptr(), Release);
        let state = self.state_mut();
        let old = mem::replace(&mut state.current, draft);
        // SAFETY: the state owned it, and the table no longer points to it.
        unsafe { state.retired.filling.add_generation(old) };
        state.shrink_below = need.div_ceil(3);
        Ok(())
    }

    /// Puts in all the entries, or none. Returns the index of the last.
    pub(super) fn put(
        &mut self,
        batch: &mut [Entry<V>],
        expect: Expect,
    ) -> Result<u32, WriteError> {
        if expect != Expect::Absent {
            self.reserve_retired(batch.len().min(self.state().len))
                .map_err(WriteError::no_memory)?;
        }
        if !self.stage(self.current(), batch, expect)? {
            // A lone entry has been checked, and a large batch costs as much as a rebuild.
            if (2..self.state().len / 4).contains(&batch.len()) {
                self.vet(batch, expect)?;
            }
            let is_new =
                |entry: &&Entry<V>| self.current().find(entry.address).occupied().is_none();
            let need = self.state().len + batch.iter().filter(is_new).count();
            self.rebuild(need.min(MAX_OBJECTS), batch, expect)?;
        }
        let mut index = 0;
        for at in 0..batch.len() {
            let target = self.current();
            if let Some(later) = batch.get(at + PREFETCH_AHEAD) {
                target.prefetch(later.address);
            }
            let Entry { value, slot, .. } = &mut batch[at];
            let old = target.is_live(*slot).then(|| target.value_in(*slot));
            let new = value.take().expect("a batch is put once").into_word();
            index = target.index_for(*slot);
            target.publish(*slot, index, new);
            match old {
                // SAFETY: the slot was live, and has a new value.
                Some(old) => unsafe { self.retire(old) },
                None => self.state_mut().len += 1,
            }
        }
        Ok(index)
    }

    /// Removes all the addresses, or none.
    pub(super) fn remove(&mut self, addresses: &[usize]) -> Result<(), WriteError> {
        let target = self.current();
        for (staged, &address) in addresses.iter().enumerate() {
            if let Err(error) = Self::stage_one(target, address, Expect::Present) {
                let slots = addresses[..staged]
                    .iter()
                    .filter_map(|&address| target.find(address).occupied());
                slots.for_each(|slot| target.unclaim(slot));
                return Err(error);
            }
        }
        self.remove_if(addresses, |_, _| true);
        Ok(())
    }

    /// Removes those of the addresses that `should_remove` picks. Each is present, and comes once.
    pub(super) fn remove_if(
        &mut self,
        addresses: &[usize],
        should_remove: impl Fn(&Self, usize) -> bool,
    ) {
        let can_defer = self.reserve_retired(addresses.len()).is_ok();
        for &address in addresses {
            if should_remove(self, address) {
                let target = self.current();
                let slot = target
                    .find(address)
                    .occupied()
                    .expect("the address is present");
                let value = target.value_in(slot);
                target.unpublish(slot);
                self.state_mut().len -= 1;
                if can_defer {
                    // SAFETY: the slot was live, and is now dead.
                    unsafe { self.retire(value) };
                }
            }
        }
        if !can_defer {
            // With no memory to list the removed values, wait for a grace period now, and then
            // drop them from their dead slots. If a guard outlasts the wait, they are leaked.
            P::reached("function table: removed without memory");
            let grace = &self.table.grace;
            if !self.state_mut().retired.try_outwait_guards(grace) {
                return;
            }
            let target = self.current();
            let dead = addresses.iter().filter_map(|&at| target.find(at).vacant());
            // A destructor that panics would skip `finish_write`.
            self.publish_len();
            // SAFETY: these slots owned their values until the loop above (grace).
            drop_all(dead.map(|slot| unsafe { OwnedWord::<V>::from_word(target.value_in(slot)) }));
        }
    }

    fn reserve_retired(&mut self, more: usize) -> Result<(), Error> {
        match V::OWNS {
            true => self.state_mut().retired.filling.values.reserve(more),
            false => Ok(()),
        }
    }

    /// # Safety
    ///
    /// The word is a `V`'s, and its slot has just let go of it.
    unsafe fn retire(&mut self, unpublished: *mut ()) {
        if V::OWNS {
            // SAFETY: no slot owns the word any more, and the list keeps it until after a grace
            // period (grace).
            let value = unsafe { OwnedWord::from_word(unpublished) };
            self.state_mut().retired.filling.values.push(value);
        }
    }

    fn publish_len(&self) {
        self.table
            .write_side
            .len
            .store(self.state().len as u64, Relaxed);
    }

    /// Ends a write: shrinks the table if memory allows, and frees what guards have left.
    pub(super) fn finish_write(&mut self) {
        self.publish_len();
        let len = self.state().len;
        if len < self.state().shrink_below {
            P::reached("function table: shrink");
            _ = self.rebuild(len, &mut [], Expect::Either);
        }
        if self.state().retired.is_waiting() && self.expire().is_err() {
            return;
        }
        if self.state().retired.filling.is_full() {
            _ = self.expire();
        }
    }

    pub(super) fn retired(&self) -> &Retired<V, P> {
        &self.state().retired
    }

    /// Frees the older batch of what is retired, unless a guard is in the way. Twice at most.
    pub(super) fn expire(&mut self) -> Result<(), Obstacle<'a, P>> {
        let grace = &self.table.grace;
        let batch = self.state_mut().retired.expire(grace)?;
        self.garbage[usize::from(self.garbage[0].is_some())] = Some(batch);
        Ok(())
    }
}
