//! Stands in for `std::thread`.

use std::mem::ManuallyDrop;
use std::sync::{Arc, Mutex, PoisonError};

pub use std::thread::{Result, panicking};

use crate::data::Site;
use crate::kernel::spawning::{self, Life};
use crate::kernel::waiting;
use crate::state::{native, with};

/// As `std::thread::JoinHandle`.
#[derive(Debug)]
pub struct JoinHandle<T> {
    thread: usize,
    generation: u64,
    result: Arc<Mutex<Option<T>>>,
}

/// Starts a thread of the model, on the caller's CPU. A model may have 32, and ends when all have.
///
/// # Panics
///
/// Outside a model's threads: in its set-up, or its final check.
#[track_caller]
pub fn spawn<F: FnOnce() -> T + 'static, T: 'static>(body: F) -> JoinHandle<T> {
    assert!(
        with(|x| x.is_racing()),
        "only a model's threads may spawn one"
    );
    let result = native::unwatched(|| Arc::new(Mutex::new(None)));
    // If the execution fails first, what the thread would have owned is abandoned with the rest.
    let parts = ManuallyDrop::new((body, Arc::clone(&result)));
    let job = move || {
        let (body, result) = ManuallyDrop::into_inner(parts);
        let value = body();
        *result.lock().unwrap_or_else(PoisonError::into_inner) = Some(value);
    };
    let (name, generation) = with(|x| {
        let (parent, nth) = (x.name(x.current, None), x.thread().children + 1);
        (format!("{parent}.{nth}"), x.arena.generation)
    });
    JoinHandle {
        thread: spawning::spawn(name, Life::Started, Box::new(job), Site::caller()),
        generation,
        result,
    }
}

impl<T> JoinHandle<T> {
    /// Waits for the thread, and sees all that it did.
    ///
    /// # Errors
    ///
    /// Only while the caller unwinds. A thread that panics fails the model.
    ///
    /// # Panics
    ///
    /// If the thread is from another execution.
    #[track_caller]
    pub fn join(self) -> Result<T> {
        let is_current = with(|x| x.arena.generation == self.generation);
        assert!(is_current, "this thread is from another execution");
        spawning::join(self.thread, Site::caller());
        let value = self
            .result
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .take();
        value.ok_or_else(|| Box::new("the thread has not ended") as _)
    }
}

/// One turn of a loop that waits, as [`spin_loop`](crate::hint::spin_loop) is.
#[track_caller]
pub fn yield_now() {
    waiting::relax(Site::caller());
}
