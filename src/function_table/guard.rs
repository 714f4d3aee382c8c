//! The read side.

use core::sync::atomic::Ordering::Acquire;
use core::{fmt, iter};

use super::generation::{Generation, LiveSlot};
use super::grace::{ReaderRecord, Section};
use super::{FunctionTable, Value};
use crate::Error;
use crate::platform::{Native, Platform};

/// A thread's registration with a table, whose guards cost two plain stores.
///
/// It serves one thread at a time, and that thread's signal handlers, nested to any depth.
/// Dropping it takes a lock.
///
/// ```compile_fail,E0277
/// fn shared(_: impl Sync) {}
/// let table = kslots::function_table::FunctionTable::<u8>::new().unwrap();
/// shared(table.reader().unwrap());
/// ```
pub struct Reader<'t, V: Value, P: Platform = Native> {
    pub(super) table: &'t FunctionTable<V, P>,
    pub(super) record: &'t ReaderRecord<P>,
}

// SAFETY: the record is this reader's alone, and its guards borrow it, so none stays behind.
unsafe impl<V: Value + Send + Sync, P: Platform> Send for Reader<'_, V, P> {}

impl<'t, V: Value, P: Platform> Reader<'t, V, P> {
    pub(super) fn new(table: &'t FunctionTable<V, P>) -> Result<Self, Error> {
        let record = table.grace.register()?;
        Ok(Self { table, record })
    }

    /// A guard for lookups, from any context.
    #[inline(always)]
    pub fn pin(&self) -> Guard<'_, V, P> {
        Guard::new(self.table, self.table.grace.enter(self.record))
    }
}

impl<V: Value, P: Platform> Drop for Reader<'_, V, P> {
    fn drop(&mut self) {
        self.table.grace.unregister(self.record);
    }
}

impl<V: Value, P: Platform> fmt::Debug for Reader<'_, V, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reader").finish_non_exhaustive()
    }
}

/// Keeps alive what its lookups find. Nothing that writers retire is freed while it lives, so do
/// not sleep with it or leak it.
///
/// Each lookup sees the table as it is then, not as it was when the guard was taken.
///
/// A guard stays on its thread:
///
/// ```compile_fail,E0277
/// fn sent(_: impl Send) {}
/// let table = kslots::function_table::FunctionTable::<u8>::new().unwrap();
/// sent(table.pin());
/// ```
///
/// What it finds does not outlive it:
///
/// ```compile_fail,E0716
/// let table = kslots::function_table::FunctionTable::<Box<u8>>::new().unwrap();
/// let value = table.pin().get(8);
/// assert!(value.is_none());
/// ```
#[must_use]
pub struct Guard<'a, V: Value, P: Platform = Native> {
    table: &'a FunctionTable<V, P>,
    _section: Section<'a, P>,
}

impl<'a, V: Value, P: Platform> Guard<'a, V, P> {
    #[inline(always)]
    pub(super) fn new(table: &'a FunctionTable<V, P>, section: Section<'a, P>) -> Self {
        Self {
            table,
            _section: section,
        }
    }

    #[inline(always)]
    fn current(&self) -> *const Generation<P> {
        // ORDER generation: acquires the store in `rebuild`, so the generation's slots are visible.
        let current = self.table.current.load(Acquire);
        P::reading(current.cast(), size_of::<u64>());
        current
    }

    #[inline(always)]
    fn generation(&self) -> &Generation<P> {
        // SAFETY: a generation that was current during this guard outlives it (grace).
        unsafe { &*self.current() }
    }

    #[inline(always)]
    fn value(&self, found: &LiveSlot<'_, P>) -> V::Ref<'_> {
        // SAFETY: the slot was live during this guard, so its value outlives it (grace).
        unsafe { V::peek(found.value()) }
    }

    /// The value of the function at `address`. Wait-free.
    #[inline(always)]
    #[must_use]
    pub fn get(&self, address: usize) -> Option<V::Ref<'_>> {
        (self.generation()).lookup(address, |found| self.value(&found))
    }

    /// The stable index of the function at `address`. Wait-free.
    #[inline]
    #[must_use]
    pub fn index_of(&self, address: usize) -> Option<u32> {
        let generation = self.generation();
        generation.lookup(address, |found| generation.index_of(&found))
    }

    /// The value of the function at `address`, if it has this index, with no hashing. Wait-free.
    ///
    /// A removed function's index goes to another in time. The address keeps a caller with a
    /// stale index from getting that one's value.
    #[inline(always)]
    #[must_use]
    pub fn get_by_index(&self, index: u32, address: usize) -> Option<V::Ref<'_>> {
        let found = self.generation().lookup_index(index as usize)?;
        (found.address() == address).then(|| self.value(&found))
    }

    /// In a dispatcher's table, the value of whichever function has this index.
    #[inline(always)]
    pub(super) fn get_direct(&self, index: u32) -> Option<V::Ref<'_>> {
        // SAFETY: a generation that was current during this guard outlives it (grace).
        let word = unsafe { Generation::lookup_direct(self.current(), index as usize) };
        // SAFETY: the value was live during this guard, and so outlives it too (grace).
        (!word.is_null()).then(|| unsafe { V::peek(word) })
    }

    /// Each function's address and value, in the order of their indices.
    ///
    /// One that is present throughout comes exactly once.
    pub fn iter(&self) -> impl Iterator<Item = (usize, V::Ref<'_>)> {
        let mut next = 0;
        iter::from_fn(move || {
            let generation = self.generation();
            let (index, found) = (next..generation.indices)
                .find_map(|index| Some((index, generation.lookup_index(index)?)))?;
            next = index + 1;
            Some((found.address(), self.value(&found)))
        })
    }
}

impl<V: Value, P: Platform> fmt::Debug for Guard<'_, V, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Guard").finish_non_exhaustive()
    }
}
