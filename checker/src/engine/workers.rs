//! Copies of this process, each of which does a slice of a search and ends.
//!
//! A C file's variables exist once in a process, so threads would not do. A copy knows all that the
//! search had learnt, and passes nothing new back. If it learns something, finds a bug or crashes, it
//! gives no result, and the first process does that slice again by itself.

use std::fs::File;
use std::io::{BufReader, Seek, Write};
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::state::{Execution, with};

/// Long enough to be worth a process.
pub(crate) const SLICE: Duration = Duration::from_millis(200);

/// One pool has the cores.
static IS_BUSY: AtomicBool = AtomicBool::new(false);

/// `T` says which slice a worker has.
pub(crate) struct Workers<T> {
    most: usize,
    running: Vec<(libc::pid_t, File, T)>,
    /// The slices for which no process could be started.
    refused: Vec<T>,
}

/// All that a slice can learn, but for what makes its search start again.
fn knowledge(x: &mut Execution) -> impl PartialEq + use<> {
    let coverage = &x.coverage;
    (
        coverage.outcomes.len(),
        coverage.has_finished,
        coverage.needs_real_time,
        x.plans_are_outdated(),
    )
}

impl<T> Workers<T> {
    /// `None` unless the model may use other cores, and they are free.
    pub(crate) fn new() -> Option<Self> {
        let most = with(|x| x.program.jobs);
        (most > 1 && !IS_BUSY.swap(true, Ordering::Relaxed)).then(|| {
            with(|x| x.progress.share());
            Self {
                most,
                running: Vec::new(),
                refused: Vec::new(),
            }
        })
    }

    pub(crate) fn idle(&self) -> usize {
        self.most - self.running.len() - self.refused.len()
    }

    pub(crate) fn start<R: Serialize>(&mut self, slice: T, work: impl FnOnce(&T) -> Option<R>) {
        let Ok(mut file) = tempfile::tempfile() else {
            return self.refused.push(slice);
        };
        let parent = std::process::id();
        // SAFETY: whoever allowed several jobs has vouched that the process has one thread.
        match unsafe { libc::fork() } {
            -1 => self.refused.push(slice),
            0 => {
                // SAFETY: the request takes a number, and touches no memory.
                unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) };
                let report = || {
                    (std::os::unix::process::parent_id() == parent).then_some(())?;
                    let before = with(knowledge);
                    let result = work(&slice).filter(|_| with(knowledge) == before)?;
                    let longest = with(|x| x.coverage.longest);
                    file.write_all(&serde_json::to_vec(&(result, longest)).ok()?)
                        .ok()
                };
                _ = panic::catch_unwind(AssertUnwindSafe(report));
                // SAFETY: it takes a number, and runs none of the first process's handlers.
                unsafe { libc::_exit(0) }
            }
            child => self.running.push((child, file, slice)),
        }
    }

    /// The next slice that ends, with its result if it has one. `None` if no worker is running.
    pub(crate) fn wait<R: DeserializeOwned>(&mut self) -> Option<(T, Option<R>)> {
        if let Some(slice) = self.refused.pop() {
            return Some((slice, None));
        }
        while !self.running.is_empty() {
            // SAFETY: the status is not asked for.
            let ended = unsafe { libc::wait(std::ptr::null_mut()) };
            let is_it = |running: &(_, _, _)| running.0 == ended || ended == -1;
            if let Some(index) = self.running.iter().position(is_it) {
                let (_, file, slice) = self.running.swap_remove(index);
                let read = |()| serde_json::from_reader(BufReader::new(&file)).ok();
                let result = (&file)
                    .rewind()
                    .ok()
                    .and_then(read)
                    .map(|(result, longest)| {
                        with(|x| x.coverage.longest = x.coverage.longest.max(longest));
                        result
                    });
                return Some((slice, result));
            }
        }
        None
    }
}

impl<T> Drop for Workers<T> {
    fn drop(&mut self) {
        for &(child, ..) in &self.running {
            // SAFETY: these take numbers. The child has not been waited for, so that is still its.
            unsafe {
                libc::kill(child, libc::SIGKILL);
                libc::waitpid(child, std::ptr::null_mut(), 0);
            }
        }
        IS_BUSY.store(false, Ordering::Relaxed);
    }
}
