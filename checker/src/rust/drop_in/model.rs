//! A model that is one closure, which starts its own threads.

use std::io::Write;

use crate::data::{Failure, FailureKind, Report, Site};
use crate::rust::model::Model;

/// Runs `body` in every way that C11 allows with no load buffering, and prints the [`Report`].
///
/// ```
/// use kslots_check::sync::Arc;
/// use kslots_check::sync::atomic::{AtomicUsize, Ordering::Relaxed};
/// use kslots_check::{model, thread};
///
/// model(|| {
///     let count = Arc::new(AtomicUsize::new(0));
///     let theirs = count.clone();
///     let other = thread::spawn(move || theirs.fetch_add(1, Relaxed));
///     count.fetch_add(1, Relaxed);
///     other.join().unwrap();
///     assert_eq!(count.load(Relaxed), 2);
/// });
/// ```
///
/// # Panics
///
/// With the [`Failure`], unless the model passes.
#[track_caller]
pub fn model(body: impl Fn() + 'static) {
    Builder::new().check(body);
}

/// The settings of a [`model()`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Builder {
    /// As [`Model::bound`]: it counts departures, and the model is then not exhaustive.
    pub departure_bound: Option<u8>,
    /// It is ignored. The search does not go by schedules, and covers all that loom would.
    pub preemption_bound: Option<usize>,
    /// Lets an atomic pointer lead into std's heap, where the checker would miss a race or a use
    /// after free. The model is then not exhaustive.
    pub trust_pointers: bool,
}

impl Builder {
    /// With no bound.
    #[must_use]
    pub fn new() -> Self {
        Self::default()
    }

    /// As [`model()`].
    ///
    /// # Panics
    ///
    /// With the [`Failure`], unless the model passes.
    #[track_caller]
    pub fn check(&self, body: impl Fn() + 'static) {
        match self.try_check(body) {
            Ok(report) if report.is_exhaustive() => println!("{report}"),
            // The test harness captures the printing macros, and hides them after a pass.
            Ok(report) => _ = writeln!(std::io::stderr(), "{report}"),
            Err(failure) => panic!("{failure}"),
        }
    }

    /// The same, with the verdict as a value.
    ///
    /// # Errors
    ///
    /// As for [`Model::check`].
    #[track_caller]
    pub fn try_check(&self, body: impl Fn() + 'static) -> Result<Report, Failure> {
        let name = Site::caller().to_string();
        let mut model = Model::new(&name, || ()).thread(0, move |()| body());
        model.program.spawns = true;
        model.program.bound = self.departure_bound;
        let report = model.check()?;
        match report.untracked().filter(|_| !self.trust_pointers) {
            Some(why) => {
                let message =
                    format!("{why}. For a verdict on the rest, set Builder::trust_pointers");
                Err(Failure::new(&name, FailureKind::Build, message))
            }
            None => Ok(report),
        }
    }
}
