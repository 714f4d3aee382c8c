//! The records of a table's registered readers.
//!
//! A record is freed only with its registry, so a reference to one may outlast its registration.
//! Registering and unregistering cost O(1), and a search visits only those that are registered.

use core::cell::Cell;
use core::iter;
use core::ptr::NonNull;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use crossbeam_utils::CachePadded;

use crate::Error;
use crate::platform::fork::{self, OnceInChild};
use crate::platform::owned::Owned;
use crate::platform::{Locked, Platform};

/// Null, or one of the registry's records. Under its lock.
type RecordPtr<T, P> = Cell<Option<NonNull<Record<T, P>>>>;

pub(super) struct Record<T, P: Platform> {
    pub(super) line: CachePadded<T>,
    older: Option<Owned<Self, P>>,
    is_registered: Cell<bool>,
    /// Its neighbours in `registered`, or in `unused`.
    previous: RecordPtr<T, P>,
    next: RecordPtr<T, P>,
}

pub(super) struct Registry<T, P: Platform> {
    /// Never held while waiting, so a thread may register inside a section.
    lock: AtomicU32,
    repair: OnceInChild,
    /// It owns this record, and through it all the older ones.
    newest: RecordPtr<T, P>,
    registered: RecordPtr<T, P>,
    unused: RecordPtr<T, P>,
}

impl<T, P: Platform> Registry<T, P> {
    pub(super) fn new() -> Self {
        Self {
            lock: AtomicU32::new(0),
            repair: OnceInChild::new(),
            newest: Cell::new(None),
            registered: Cell::new(None),
            unused: Cell::new(None),
        }
    }

    fn follow(&self, pointer: &RecordPtr<T, P>) -> Option<&Record<T, P>> {
        // SAFETY: it is one of our records, which are freed only when `self` drops.
        pointer.get().map(|record| unsafe { record.as_ref() })
    }

    fn lock(&self) -> Locked<'_, P> {
        // A thread that a fork left behind may have held the lock, with both lists half changed.
        self.repair.call(|| {
            if self.lock.swap(0, Relaxed) != 0 {
                self.registered.set(None);
                self.unused.set(None);
                let all = iter::successors(self.follow(&self.newest), |it| it.older.as_deref());
                all.for_each(|record| self.link(record, record.is_registered.get()));
            }
        });
        Locked::new(&self.lock)
    }

    fn list_of(&self, record: &Record<T, P>) -> &RecordPtr<T, P> {
        match record.is_registered.get() {
            true => &self.registered,
            false => &self.unused,
        }
    }

    fn link(&self, record: &Record<T, P>, is_registered: bool) {
        record.is_registered.set(is_registered);
        record.previous.set(None);
        (record.next).set(self.list_of(record).replace(Some(record.into())));
        if let Some(next) = self.follow(&record.next) {
            next.previous.set(Some(record.into()));
        }
    }

    fn unlink(&self, record: &Record<T, P>) {
        let previous = self.follow(&record.previous);
        (previous.map_or(self.list_of(record), |it| &it.next)).set(record.next.get());
        if let Some(next) = self.follow(&record.next) {
            next.previous.set(record.previous.get());
        }
    }

    /// An unused record as it was left, or else a new one with this `line`.
    pub(super) fn register(&self, line: impl FnOnce() -> T) -> Result<&Record<T, P>, Error> {
        let _lock = self.lock();
        if let Some(unused) = self.follow(&self.unused) {
            self.unlink(unused);
            self.link(unused, true);
            return Ok(unused);
        }
        let record = Owned::<_, P>::new_with(|| Record {
            line: CachePadded::new(line()),
            // SAFETY: the new record takes over the older ones.
            older: (self.newest.get()).map(|older| unsafe { Owned::from_raw(older) }),
            is_registered: Cell::new(false),
            previous: Cell::new(None),
            next: Cell::new(None),
        })?;
        let record = record.into_raw();
        fork::keep_order();
        self.newest.set(Some(record));
        // SAFETY: a record is freed only when `self` drops.
        let record = unsafe { record.as_ref() };
        self.link(record, true);
        Ok(record)
    }

    pub(super) fn unregister(&self, record: &Record<T, P>) {
        let _lock = self.lock();
        self.unlink(record);
        self.link(record, false);
    }

    /// The first registered record that `is_wanted`, which runs under the lock.
    pub(super) fn find(
        &self,
        mut is_wanted: impl FnMut(&Record<T, P>) -> bool,
    ) -> Option<&Record<T, P>> {
        let _lock = self.lock();
        iter::successors(self.follow(&self.registered), |it| self.follow(&it.next))
            .find(|record| is_wanted(record))
    }
}

impl<T, P: Platform> Drop for Registry<T, P> {
    fn drop(&mut self) {
        // SAFETY: `self` owns the records, and `&mut self` shows that no reader borrows one.
        let mut next = (self.newest.get()).map(|newest| unsafe { Owned::<_, P>::from_raw(newest) });
        while let Some(mut record) = next {
            next = record.older.take();
        }
    }
}
