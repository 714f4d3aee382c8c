//! The map.

use core::cell::UnsafeCell;
use core::fmt;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32};

use crossbeam_utils::CachePadded;

use super::backoff::Backoff;
use super::generation::Generation;
use super::grace::Grace;
use super::writer::{Entry, Expect, Writer, WriterState};
use super::{Builder, Guard, Reader, Value, WriteError};
use crate::Error;
use crate::platform::fork::{self, OnceInChild};
use crate::platform::{Native, Platform, Word};

/// A map from a function's address to a [`Value`], with wait-free lookups.
///
/// ```
/// use kslots::function_table::FunctionTable;
///
/// let table = FunctionTable::new()?;
/// let index = table.insert(0x1000, Box::new("open"))?;
/// table.insert_batch([(0x1040, Box::new("read")), (0x10c0, Box::new("close"))])?;
///
/// let reader = table.reader()?; // Once for each thread.
/// let guard = reader.pin();
/// assert_eq!(guard.get(0x1040), Some(&"read"));
/// assert_eq!(guard.get_by_index(index, 0x1000), Some(&"open"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Writers
///
/// Writes and [`reader`](Self::reader) take a lock, so they are not for a signal handler. A write
/// does not wait for guards, so a thread that holds one may write. It may drop old values, whose
/// destructors must not write to the same table.
///
/// A write that fails changes nothing, and drops the values that it was given. Readers may see
/// part of a batch that is succeeding.
///
/// Values are shared between threads, and dropped on any:
///
/// ```compile_fail,E0277
/// fn shared(_: impl Sync) {}
/// shared(kslots::function_table::FunctionTable::<Box<std::rc::Rc<u8>>>::new().unwrap());
/// ```
pub struct FunctionTable<V: Value, P: Platform = Native> {
    pub(super) current: Word<P, AtomicPtr<Generation<P>>>,
    pub(super) grace: Grace<P>,
    pub(super) write_side: CachePadded<WriteSide<V, P>>,
}

/// What writers change, away from the line that readers load.
pub(super) struct WriteSide<V: Value, P: Platform> {
    pub(super) lock: AtomicU32,
    pub(super) state: UnsafeCell<WriterState<V, P>>,
    /// As of the last write that ended.
    pub(super) len: Word<P>,
    pub(super) fork_check: OnceInChild,
    /// Whether a fork copied the state in the middle of a write.
    pub(super) is_torn: AtomicBool,
    /// The count of forks when the table was built.
    forks: u32,
}

// SAFETY: the table owns its values, and nothing in it is tied to a thread.
unsafe impl<V: Value + Send, P: Platform> Send for FunctionTable<V, P> {}
// SAFETY: any thread may borrow a value, or drop it. What is not atomic is under a lock, or does
// not change once published.
unsafe impl<V: Value + Send + Sync, P: Platform> Sync for FunctionTable<V, P> {}

impl<V: Value> FunctionTable<V> {
    /// An empty table.
    ///
    /// # Errors
    ///
    /// If memory is refused.
    pub fn new() -> Result<Self, Error> {
        Builder::new().build()
    }
}

impl<V: Value, P: Platform> FunctionTable<V, P> {
    pub(super) fn with(cpus: usize, has_directs: bool, seed: Option<u64>) -> Result<Self, Error> {
        let grace = Grace::new(cpus)?;
        let (state, current) = WriterState::new(has_directs, seed.unwrap_or(grace.entropy()))?;
        Ok(Self {
            current: Word::from_atomic(AtomicPtr::new(current.as_ptr())),
            grace,
            write_side: CachePadded::new(WriteSide {
                lock: AtomicU32::new(0),
                state: UnsafeCell::new(state),
                len: Word::new(0),
                fork_check: OnceInChild::new(),
                is_torn: AtomicBool::new(false),
                forks: fork::count(),
            }),
        })
    }

    /// A guard for lookups, from any context. It costs one locked instruction on this CPU's own
    /// line, or two while another such guard from this CPU lives. One from a [`Reader`] costs none.
    #[inline]
    pub fn pin(&self) -> Guard<'_, V, P> {
        self.pin_on(P::cpu())
    }

    /// Like [`pin`](Self::pin), for a caller who knows its CPU. Any number is correct.
    #[inline]
    pub fn pin_on(&self, cpu: usize) -> Guard<'_, V, P> {
        Guard::new(self, self.grace.enter_on(cpu))
    }

    /// Registers a reader. A thread may do this while it holds a guard.
    ///
    /// # Errors
    ///
    /// If memory is refused.
    pub fn reader(&self) -> Result<Reader<'_, V, P>, Error> {
        Reader::new(self)
    }

    fn put(&self, batch: &mut [Entry<V>], expect: Expect) -> Result<u32, WriteError> {
        let mut writer = Writer::lock(self)?;
        let index = writer.put(batch, expect)?;
        writer.finish_write();
        Ok(index)
    }

    /// Adds a function, and returns the index that it keeps until it is removed.
    ///
    /// # Errors
    ///
    /// If the address is 0 or present, the table is at its limit, or memory is refused.
    pub fn insert(&self, address: usize, value: V) -> Result<u32, WriteError> {
        self.put(&mut [Entry::new(address, value)], Expect::Absent)
    }

    /// Adds all these functions, or none.
    ///
    /// # Errors
    ///
    /// As for [`insert`](Self::insert), and if an address comes twice.
    pub fn insert_batch(
        &self,
        entries: impl IntoIterator<Item = (usize, V)>,
    ) -> Result<(), WriteError> {
        self.put(&mut Entry::collect::<P>(entries)?, Expect::Absent)
            .map(drop)
    }

    /// Gives a function a new value. A lookup finds the old one or the new, and the index stays.
    ///
    /// # Errors
    ///
    /// If the address is absent, or memory is refused.
    pub fn replace(&self, address: usize, value: V) -> Result<(), WriteError> {
        self.put(&mut [Entry::new(address, value)], Expect::Present)
            .map(drop)
    }

    /// Replaces all these values, or none.
    ///
    /// # Errors
    ///
    /// As for [`replace`](Self::replace), and if an address comes twice.
    pub fn replace_batch(
        &self,
        entries: impl IntoIterator<Item = (usize, V)>,
    ) -> Result<(), WriteError> {
        self.put(&mut Entry::collect::<P>(entries)?, Expect::Present)
            .map(drop)
    }

    /// Removes a function. The value is dropped after a later grace period; or, if there is no
    /// memory to note it down, after one that this call waits for. A guard that outlasts a second
    /// of that wait makes it leak the value.
    ///
    /// # Errors
    ///
    /// If the address is absent.
    pub fn remove(&self, address: usize) -> Result<(), WriteError> {
        self.remove_batch(&[address])
    }

    /// Removes all these functions, or none.
    ///
    /// # Errors
    ///
    /// If an address is absent, or comes twice.
    pub fn remove_batch(&self, addresses: &[usize]) -> Result<(), WriteError> {
        let mut writer = Writer::lock(self)?;
        writer.remove(addresses)?;
        writer.finish_write();
        Ok(())
    }

    /// Waits for the guards that exist, and drops every value that was replaced or removed. So
    /// **the caller must hold no guard**. Writers go on meanwhile.
    ///
    /// In a forked child, a guard may belong to a thread that is gone. So on a table from its
    /// parent this gives up after a second, and keeps the values.
    pub fn synchronize(&self) {
        let (mut ticket, mut backoff) = (None, Backoff::default());
        let is_inherited = self.write_side.forks != fork::count();
        while !(is_inherited && backoff.is_exhausted()) {
            let Ok(mut writer) = Writer::lock(self) else {
                return;
            };
            let ticket = *ticket.get_or_insert(writer.retired().ticket());
            let obstacle = loop {
                if writer.retired().has_expired(ticket) {
                    return;
                }
                if let Err(obstacle) = writer.expire() {
                    break obstacle;
                }
            };
            drop(writer);
            obstacle.wait(&mut backoff);
        }
    }

    /// How many functions there were when the last write ended. Wait-free.
    #[must_use]
    pub fn len(&self) -> usize {
        self.write_side.len.load(Relaxed) as usize
    }

    /// Whether there were none. Wait-free.
    #[must_use]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

impl<V: Value, P: Platform> fmt::Debug for FunctionTable<V, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FunctionTable")
            .field("len", &self.len())
            .finish_non_exhaustive()
    }
}
