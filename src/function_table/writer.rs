//! Changes to a table, under its lock.
//!
//! A batch is first staged, which readers cannot see and which can be undone, and then published,
//! which cannot fail.

use core::mem::{self, ManuallyDrop};
use core::ops::Deref;
use core::ptr::NonNull;
use core::sync::atomic::Ordering::Release;

use super::generation::{Generation, next_seed};
use super::node::{List, Node};
use super::{FunctionTable, WriteError};
use crate::platform::Platform;
use crate::{Error, MAX_OBJECTS};

/// A writer that leaves more bytes than this retired waits for a grace period.
const MOST_RETIRED: usize = 64 << 10;

/// What a batch expects of its addresses.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Expect {
    Absent,
    Present,
    Either,
}

/// What the table's lock guards.
pub(super) struct State<V, P: Platform> {
    current: NonNull<Generation<V, P>>,
    len: usize,
    shrink_below: usize,
    retired_nodes: List<V, P>,
    retired_generations: Option<NonNull<Generation<V, P>>>,
    retired_bytes: usize,
}

impl<V, P: Platform> State<V, P> {
    const LEAST_CAPACITY: usize = 2 * Generation::<V, P>::WIDTH;

    pub(super) fn new(seed: u64) -> Result<(Self, NonNull<Generation<V, P>>), Error> {
        let current = Generation::new(Self::LEAST_CAPACITY, Self::LEAST_CAPACITY, seed)?;
        let state = Self {
            current,
            len: 0,
            shrink_below: 0,
            retired_nodes: List::new(),
            retired_generations: None,
            retired_bytes: 0,
        };
        Ok((state, current))
    }

    fn current(&self) -> &Generation<V, P> {
        // SAFETY: only `&mut self` retires it.
        unsafe { self.current.as_ref() }
    }

    /// No reader can reach what is retired.
    fn free_retired(&mut self) {
        while let Some(old) = self.retired_generations {
            // SAFETY: the list owns it, and the grace period is over (grace).
            unsafe {
                self.retired_generations = old.as_ref().books.retired_next.get();
                Generation::free(old);
            }
        }
        self.retired_bytes = 0;
        drop(mem::replace(&mut self.retired_nodes, List::new()));
    }
}

impl<V, P: Platform> Drop for State<V, P> {
    fn drop(&mut self) {
        for index in 0..self.current().indices {
            if let Some(node) = self.current().node_at(index) {
                // SAFETY: the table owned it, under this index alone.
                unsafe { self.retired_nodes.push(node) };
            }
        }
        self.current()
            .books
            .retired_next
            .set(self.retired_generations);
        self.retired_generations = Some(self.current);
        self.free_retired();
    }
}

/// A generation that readers have not seen.
struct Draft<V, P: Platform>(NonNull<Generation<V, P>>);

impl<V, P: Platform> Deref for Draft<V, P> {
    type Target = Generation<V, P>;

    fn deref(&self) -> &Self::Target {
        // SAFETY: the draft owns it.
        unsafe { self.0.as_ref() }
    }
}

impl<V, P: Platform> Drop for Draft<V, P> {
    fn drop(&mut self) {
        // SAFETY: the draft owns it.
        unsafe { Generation::free(self.0) }
    }
}

/// The address and the index of a node that the batch or the locked table owns.
fn key<V>(node: NonNull<Node<V>>) -> (usize, u32) {
    // SAFETY: this file has no other nodes, and only the writer changes these fields.
    unsafe { ((*node.as_ptr()).address, (*node.as_ptr()).index) }
}

fn set_index<V>(unpublished: NonNull<Node<V>>, index: u32) {
    // SAFETY: the batch owns the node, and no reader has it.
    unsafe { (*unpublished.as_ptr()).index = index }
}

/// The table's lock, held.
pub(super) struct Writer<'a, V, P: Platform> {
    table: &'a FunctionTable<V, P>,
}

impl<V, P: Platform> Drop for Writer<'_, V, P> {
    fn drop(&mut self) {
        P::unlock(&self.table.locked.0);
    }
}

impl<'a, V, P: Platform> Writer<'a, V, P> {
    pub(super) fn lock(table: &'a FunctionTable<V, P>) -> Self {
        P::lock(&table.locked.0);
        Self { table }
    }

    fn state(&self) -> &State<V, P> {
        // SAFETY: we hold the lock.
        unsafe { &*self.table.locked.1.get() }
    }

    fn state_mut(&mut self) -> &mut State<V, P> {
        // SAFETY: we hold the lock.
        unsafe { &mut *self.table.locked.1.get() }
    }

    fn current(&self) -> &Generation<V, P> {
        self.state().current()
    }

    pub(super) fn len(&self) -> usize {
        self.state().len
    }

    pub(super) fn get(&self, address: usize) -> Option<NonNull<Node<V>>> {
        let slot = self.current().find(address).ok()?;
        Some(self.current().node_in(slot))
    }

    /// Claims a slot for one node. `None` if there is no room within a lookup's reach.
    fn stage_one(
        target: &Generation<V, P>,
        address: usize,
        expect: Expect,
    ) -> Result<Option<usize>, WriteError> {
        match target.find(address) {
            _ if address == 0 => Err(WriteError::NullAddress),
            Ok(slot) if expect == Expect::Absent && target.is_live(slot) => {
                Err(WriteError::Present(address))
            }
            Ok(slot) if target.claim(slot) => Ok(Some(slot)),
            Ok(_) => Err(WriteError::Duplicate(address)),
            Err(_) if expect == Expect::Present => Err(WriteError::Absent(address)),
            Err(vacancy) => Ok(vacancy
                .filter(|_| target.books.room.get() > 0)
                .inspect(|&slot| target.fill(slot, address))),
        }
    }

    /// Claims a slot for every node, or for none. False if they do not fit.
    fn stage(
        &self,
        target: &Generation<V, P>,
        batch: &List<V, P>,
        expect: Expect,
    ) -> Result<bool, WriteError> {
        let most_room = target.books.room.get();
        for (staged, node) in batch.iter().enumerate() {
            let full = self.len() + most_room - target.books.room.get() == MAX_OBJECTS;
            let slot = match full && target.find(key(node).0).is_err() {
                true => Err(WriteError::TooManyFunctions),
                false => Self::stage_one(target, key(node).0, expect),
            };
            let Ok(Some(slot)) = slot else {
                for node in batch.iter().take(staged) {
                    target.unclaim(key(node).1 as usize);
                }
                return slot.map(|_| false);
            };
            set_index(node, slot as u32);
        }
        Ok(true)
    }

    /// Copies the live nodes below the index `span`. False if they do not fit.
    fn copy(&self, target: &Generation<V, P>, span: usize) -> bool {
        (0..span)
            .filter_map(|index| self.current().node_at(index))
            .all(|node| {
                let (address, index) = key(node);
                let Err(Some(slot)) = target.find(address) else {
                    return false;
                };
                target.fill(slot, address);
                target.publish(slot, index, node);
                true
            })
    }

    /// Moves to a new generation, sized for `need` functions, in which the batch is staged.
    fn rebuild(
        &mut self,
        need: usize,
        batch: &List<V, P>,
        expect: Expect,
    ) -> Result<(), WriteError> {
        let old = self.current();
        let highest = (0..old.indices).rfind(|&index| old.node_at(index).is_some());
        let span = highest.map_or(0, |index| index + 1);
        // A rebuild reads every index, so enough inserts must fit to pay for that.
        let mut capacity = (need + need / 2)
            .max(span / 16)
            .max(State::<V, P>::LEAST_CAPACITY);
        let mut seed = old.seed;
        let draft = loop {
            seed = next_seed(seed);
            let draft = Draft(Generation::new(capacity, capacity.max(span), seed)?);
            if self.copy(&draft, span) && self.stage(&draft, batch, expect)? {
                break ManuallyDrop::new(draft).0;
            }
            P::reached("function table: reseed");
            capacity += capacity / 8;
        };
        P::reached("function table: rebuild");
        // ORDER generation: a reader who finds a generation sees all that is in it.
        self.table.current.store(draft.as_ptr(), Release);
        let state = self.state_mut();
        state
            .current()
            .books
            .retired_next
            .set(state.retired_generations);
        state.retired_bytes += state.current().bytes;
        state.retired_generations = Some(mem::replace(&mut state.current, draft));
        state.shrink_below = need.div_ceil(3);
        Ok(())
    }

    /// Puts in all the nodes, or none. Returns the index of the last.
    pub(super) fn put(
        &mut self,
        batch: &mut List<V, P>,
        expect: Expect,
    ) -> Result<u32, WriteError> {
        if !self.stage(self.current(), batch, expect)? {
            let is_new = |node: &_| self.current().find(key(*node).0).is_err();
            let need = self.len() + batch.iter().filter(is_new).count();
            self.rebuild(need.min(MAX_OBJECTS), batch, expect)?;
        }
        let mut index = 0;
        while let Some(node) = batch.pop() {
            let (target, slot) = (self.current(), key(node).1 as usize);
            let old = target.is_live(slot).then(|| target.node_in(slot));
            index = old.map_or_else(|| target.take_index(), |old| key(old).1);
            set_index(node, index);
            target.publish(slot, index, node);
            match old {
                Some(old) => self.retire(old),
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
                    .flat_map(|&address| target.find(address));
                slots.for_each(|slot| target.unclaim(slot));
                return Err(error);
            }
        }
        addresses.iter().for_each(|&address| self.take(address));
        Ok(())
    }

    /// Removes an address that is present.
    pub(super) fn take(&mut self, address: usize) {
        let target = self.current();
        let slot = target.find(address).expect("the address is present");
        let node = target.node_in(slot);
        target.unpublish(slot, key(node).1);
        self.state_mut().len -= 1;
        self.retire(node);
    }

    fn retire(&mut self, unpublished: NonNull<Node<V>>) {
        let state = self.state_mut();
        // SAFETY: the table owned it, and has let go.
        state.retired_bytes += unsafe { state.retired_nodes.push(unpublished) };
    }

    /// Ends a write: shrinks the table if memory allows, and bounds what is retired.
    pub(super) fn tidy(&mut self) {
        if self.len() < self.state().shrink_below {
            P::reached("function table: shrink");
            _ = self.rebuild(self.len(), &List::new(), Expect::Either);
        }
        if self.state().retired_bytes > MOST_RETIRED {
            self.synchronize();
        }
    }

    pub(super) fn synchronize(&mut self) {
        self.table.grace.synchronize();
        self.state_mut().free_retired();
    }
}
