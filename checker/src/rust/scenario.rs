//! What the code of a model can say to the checker.

use std::cell::Cell;
use std::fmt::Debug;
use std::mem::MaybeUninit;

use super::tracking;
use crate::data::{FailureKind, Site};
use crate::kernel::{calls, plain};
use crate::state::thread::Promise;
use crate::state::{fail, native, when_on, with};

/// Runs one call of a history, and records what `describe` makes of its result.
///
/// The call lasts from its first step to its last. [`Model::linearizable`](crate::Model) judges
/// the history, which includes calls made in the set-up and the final check.
pub fn call<R, C: Debug + 'static>(run: impl FnOnce() -> R, describe: impl FnOnce(&R) -> C) -> R {
    let call = calls::invoke();
    let result = run();
    if let Some(call) = call {
        calls::respond(call, Box::new(describe(&result)));
    }
    result
}

/// Fails the model if `run` ever waits for another thread or for the code that it interrupted.
///
/// The sequential engine reaches every state, so this amounts to freezing each other thread at
/// each of its steps.
pub fn lock_free<R>(run: impl FnOnce() -> R) -> R {
    calls::promising(Promise::new(None), run)
}

/// Like [`lock_free`], and fails too if `run` makes more than `steps` atomic accesses of its own.
pub fn wait_free<R>(steps: u32, run: impl FnOnce() -> R) -> R {
    calls::promising(Promise::new(Some(steps)), run)
}

/// Notes an outcome, for [`Model::require`](crate::Model::require).
pub fn reached(outcome: &'static str) {
    when_on(|x| x.reach(outcome));
}

/// From now on, a fatal signal may cut short any killable sleep of the calling thread.
pub fn allow_kill() {
    when_on(|x| x.thread().killable = true);
}

/// Moves the set-up, or the final check, to this CPU. The set-up starts on CPU 0, and the final
/// check where that ended.
///
/// # Panics
///
/// In a thread, which [migrates](crate::Model::migration) instead.
pub fn move_to(cpu: usize) {
    let racing = with(|x| x.is_racing());
    assert!(
        !racing,
        "only the set-up and the final check may call move_to"
    );
    with(|x| x.thread().cpu = cpu);
}

/// Runs `act`, and keeps the checker from watching what it allocates on std's heap.
///
/// It is for a test's own tally, which every thread adds to and only the final check reads:
/// `unwatched(|| Box::new(Cell::new(0)))`. No thread's course may depend on such memory.
pub fn unwatched<R>(act: impl FnOnce() -> R) -> R {
    native::unwatched(act)
}

/// Data that is not atomic: two accesses fail the model if one is a write and neither happens
/// before the other.
///
/// It must lie in the model's state, or in memory from the platform's allocator or the checker's
/// [`Box`](crate::boxed::Box).
#[derive(Debug, Default)]
pub struct Plain<T: Copy>(Cell<T>);

impl<T: Copy> Plain<T> {
    /// Wraps `value`.
    pub const fn new(value: T) -> Self {
        Self(Cell::new(value))
    }

    #[track_caller]
    fn address(&self) -> usize {
        let address = self.0.as_ptr().expose_provenance();
        tracking::refuse_lkmm();
        if size_of::<T>() > 0 && tracking::is_untracked(address) {
            let message = format!(
                "the Plain at {} is in memory that the checker does not track: put it in a \
                 kslots_check::boxed::Box, or use kslots_check::cell::Cell",
                Site::caller()
            );
            fail(FailureKind::Build, message);
        }
        address
    }

    /// Reads the value.
    #[track_caller]
    pub fn get(&self) -> T {
        let mut value = MaybeUninit::<T>::uninit();
        // SAFETY: the cell is borrowed and is not `Sync`, and `value` is apart from it. Every write
        // to the cell is of a whole `T`, so what is read is one.
        unsafe {
            plain::read(self.address(), plain::bytes_of(&mut value), Site::caller());
            value.assume_init()
        }
    }

    /// Writes the value.
    #[track_caller]
    pub fn set(&self, value: T) {
        let mut value = MaybeUninit::new(value);
        // SAFETY: the cell is borrowed and is not `Sync`, and `value` is a `T` apart from it.
        unsafe { plain::write(self.address(), plain::bytes_of(&mut value), Site::caller()) };
    }
}
