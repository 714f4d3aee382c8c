//! A task's state, which its caller owns.

use alloc::sync::Arc;
use core::fmt;
use core::ops::Deref;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{Acquire, Release};

use super::account::Holdings;
use super::plain::Blocking;
use super::{Ledger, RequestError};
use crate::platform::{Native, Platform, Word};

/// A task that can hold breakpoints, from [`Ledger::task`]. Dropping it is its exit.
///
/// The ledger keeps no list of tasks: this is all of one's state. Its requests write to it, so
/// keep it off the cache lines of other tasks.
#[must_use]
pub struct Task<'a, P: Platform = Native> {
    pub(super) ledger: &'a Ledger<P>,
    pub(super) lock: AtomicU32,
    pub(super) exited: Word<P, AtomicU32>,
    pub(super) holdings: Holdings<P>,
}

impl<'a, P: Platform> Task<'a, P> {
    #[inline]
    pub(super) fn new(ledger: &'a Ledger<P>) -> Self {
        Self {
            ledger,
            lock: AtomicU32::new(0),
            exited: Word::from_atomic(AtomicU32::new(0)),
            holdings: Holdings::new(),
        }
    }

    /// Releases all its breakpoints in one step, and refuses it any more. Its reservations hold
    /// nothing from then on, and cost one load to drop. A second exit does nothing.
    ///
    /// ```
    /// # use kslots::breakpoint::{Kind, Ledger, Registers, Target};
    /// let ledger = Ledger::new(Registers::Shared(4))?;
    /// let task = ledger.task();
    /// let _watch = ledger.reserve(Target::task(&task), Kind::Data, 1)?;
    /// task.exit();
    /// assert!(!ledger.in_use());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    pub fn exit(&self) {
        // A call that waits is never busy, and a ledger that a fork tore refuses every task.
        let _ = self.exit_with(Blocking::Yes);
    }

    /// [`exit`](Self::exit), without waiting.
    ///
    /// # Errors
    ///
    /// [`Busy`](RequestError::Busy).
    pub fn try_exit(&self) -> Result<(), RequestError> {
        self.exit_with(Blocking::No)
    }

    #[inline(always)]
    fn exit_with(&self, blocking: Blocking) -> Result<(), RequestError> {
        let exited = self.with_account(blocking, |account| {
            account.clear();
            // ORDER exited: the list is done with, so whoever sees this may free what was on it.
            self.exited.store(1, Release);
            Ok(())
        });
        match exited {
            Err(RequestError::Exited) => Ok(()),
            exited => exited,
        }
    }

    /// Whether it has exited.
    #[inline]
    #[must_use]
    pub fn has_exited(&self) -> bool {
        // ORDER exited: acquires the store in `exit_with`, after which no node is on the list.
        self.exited.load(Acquire) != 0
    }
}

impl<P: Platform> Drop for Task<'_, P> {
    #[inline]
    fn drop(&mut self) {
        // Only reservations that were forgotten can be left.
        if !self.holdings.is_empty() {
            self.exit();
        }
    }
}

impl<P: Platform> fmt::Debug for Task<'_, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Task")
            .field("exited", &self.has_exited())
            .finish_non_exhaustive()
    }
}

/// How a reservation keeps its task alive. Made from `&Task`, which is fastest, or from
/// `Arc<Task>`, which lets one struct hold a task and its reservations.
pub struct TaskRef<'a, P: Platform = Native>(TaskPtr<'a, P>);

enum TaskPtr<'a, P: Platform> {
    Borrowed(&'a Task<'a, P>),
    Shared(Arc<Task<'a, P>>),
}

impl<'a, 'ledger: 'a, P: Platform> From<&'a Task<'ledger, P>> for TaskRef<'a, P> {
    fn from(task: &'a Task<'ledger, P>) -> Self {
        Self(TaskPtr::Borrowed(task))
    }
}

impl<'a, 'ledger: 'a, P: Platform> From<Arc<Task<'ledger, P>>> for TaskRef<'a, P> {
    fn from(task: Arc<Task<'ledger, P>>) -> Self {
        Self(TaskPtr::Shared(task))
    }
}

impl<'a, P: Platform> Deref for TaskRef<'a, P> {
    type Target = Task<'a, P>;

    #[inline]
    fn deref(&self) -> &Task<'a, P> {
        match &self.0 {
            TaskPtr::Borrowed(task) => task,
            TaskPtr::Shared(task) => task,
        }
    }
}

impl<P: Platform> Clone for TaskRef<'_, P> {
    #[inline]
    fn clone(&self) -> Self {
        Self(match &self.0 {
            TaskPtr::Borrowed(task) => TaskPtr::Borrowed(task),
            TaskPtr::Shared(task) => TaskPtr::Shared(task.clone()),
        })
    }
}

impl<P: Platform> fmt::Debug for TaskRef<'_, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}
