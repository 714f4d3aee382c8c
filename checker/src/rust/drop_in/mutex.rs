//! A lock, and a condition variable.

use std::ops::{Deref, DerefMut};
use std::sync::{LockResult, PoisonError, TryLockError, TryLockResult};
use std::time::Duration;

use super::slot::Slot;
use crate::data::{Op, Order, Site};
use crate::kernel::{atomics, locks, queues};

const WORD: usize = size_of::<u32>();

/// As `std::sync::Mutex`.
#[derive(Debug)]
pub struct Mutex<T> {
    word: Slot,
    /// Only the word's holder locks this, so it never waits. It lies apart, as a cell's value does.
    value: Box<std::sync::Mutex<T>>,
}

/// Unlocks the word when it is dropped.
#[derive(Debug)]
struct Held<'a, T>(&'a Mutex<T>, Site);

impl<T> Drop for Held<'_, T> {
    fn drop(&mut self) {
        locks::unlock(self.0.word.place(WORD), self.1);
    }
}

/// As `std::sync::MutexGuard`.
#[derive(Debug)]
#[must_use]
pub struct MutexGuard<'a, T> {
    // The fields are dropped in this order.
    value: std::sync::MutexGuard<'a, T>,
    held: Held<'a, T>,
}

#[expect(missing_docs, clippy::missing_errors_doc, reason = "they are std's")]
impl<T> Mutex<T> {
    #[track_caller]
    pub fn new(value: T) -> Self {
        Self {
            word: Slot::new(WORD, 0),
            value: Box::new(value.into()),
        }
    }

    pub fn into_inner(self) -> LockResult<T> {
        self.value.into_inner()
    }

    pub fn get_mut(&mut self) -> LockResult<&mut T> {
        self.value.get_mut()
    }

    #[track_caller]
    pub fn lock(&self) -> LockResult<MutexGuard<'_, T>> {
        locks::lock(self.word.place(WORD), Site::caller());
        self.guard()
    }

    #[track_caller]
    pub fn try_lock(&self) -> TryLockResult<MutexGuard<'_, T>> {
        match locks::try_lock(self.word.place(WORD), Site::caller()) {
            true => Ok(self.guard()?),
            false => Err(TryLockError::WouldBlock),
        }
    }

    #[track_caller]
    fn guard(&self) -> LockResult<MutexGuard<'_, T>> {
        let held = Held(self, Site::caller());
        match self.value.try_lock() {
            Ok(value) => Ok(MutexGuard { value, held }),
            Err(TryLockError::Poisoned(error)) => {
                let value = error.into_inner();
                Err(PoisonError::new(MutexGuard { value, held }))
            }
            Err(TryLockError::WouldBlock) => {
                panic!("a destructor waits for a lock while unwinding")
            }
        }
    }
}

impl<T> Deref for MutexGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> DerefMut for MutexGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}

wrapper!(Mutex);

/// As `std::sync::Condvar`. A wait may end spuriously, and one with a time-out at any moment.
#[derive(Debug)]
pub struct Condvar {
    notifications: Slot,
}

/// As `std::sync::WaitTimeoutResult`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WaitTimeoutResult(bool);

impl WaitTimeoutResult {
    /// Whether the time ran out.
    #[must_use]
    pub fn timed_out(&self) -> bool {
        self.0
    }
}

#[expect(missing_docs, clippy::missing_errors_doc, reason = "they are std's")]
impl Condvar {
    #[must_use]
    #[track_caller]
    pub fn new() -> Self {
        Self {
            notifications: Slot::new(WORD, 0),
        }
    }

    #[track_caller]
    pub fn wait<'a, T>(&self, guard: MutexGuard<'a, T>) -> LockResult<MutexGuard<'a, T>> {
        self.sleep(guard, false).0
    }

    #[track_caller]
    pub fn wait_timeout<'a, T>(
        &self,
        guard: MutexGuard<'a, T>,
        _: Duration,
    ) -> LockResult<(MutexGuard<'a, T>, WaitTimeoutResult)> {
        match self.sleep(guard, true) {
            (Ok(guard), result) => Ok((guard, result)),
            (Err(error), result) => Err(PoisonError::new((error.into_inner(), result))),
        }
    }

    #[track_caller]
    pub fn notify_one(&self) {
        self.notify(1);
    }

    #[track_caller]
    pub fn notify_all(&self) {
        self.notify(u32::MAX);
    }

    #[track_caller]
    fn sleep<'a, T>(
        &self,
        guard: MutexGuard<'a, T>,
        timed: bool,
    ) -> (LockResult<MutexGuard<'a, T>>, WaitTimeoutResult) {
        let (word, mutex, site) = (self.notifications.place(WORD), guard.held.0, Site::caller());
        let seen = atomics::atomic(word, Op::Load, Order::Relaxed, false, site);
        drop(guard);
        let is_woken = queues::futex_wait(word, seen as u32, timed, site);
        (mutex.lock(), WaitTimeoutResult(!is_woken))
    }

    #[track_caller]
    fn notify(&self, sleepers: u32) {
        let (word, site) = (self.notifications.place(WORD), Site::caller());
        atomics::atomic(word, Op::add(1), Order::Relaxed, false, site);
        queues::futex_wake(word.address(), sleepers, site);
    }
}

impl Default for Condvar {
    #[track_caller]
    fn default() -> Self {
        Self::new()
    }
}
