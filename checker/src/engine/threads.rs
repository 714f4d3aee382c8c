//! A model's threads as fibers, which stop when their engine suspends them.

use crate::kernel::{lifecycle, waiting};
use crate::state::fiber::Fiber;
use crate::state::{EngineOps, with};

/// The threads of one execution.
pub(crate) struct Threads(Vec<Fiber>);

impl Threads {
    /// Runs the set-up. `None` if that fails.
    pub(crate) fn new(engine: &'static dyn EngineOps) -> Option<Self> {
        Fiber::new(move || lifecycle::begin(engine))
            .resume()
            .then_some(())?;
        let count = with(|x| x.main());
        let fibers = (0..count).map(|_| Fiber::new(lifecycle::run_thread));
        Some(Self(fibers.collect()))
    }

    /// Runs the set-up, and each thread up to its first stop. `None` if that fails.
    pub(crate) fn start(engine: &'static dyn EngineOps) -> Option<Self> {
        let mut threads = Self::new(engine)?;
        (0..threads.0.len())
            .all(|thread| with(|x| x.threads[thread].finished) || threads.resume(thread))
            .then_some(threads)
    }

    /// Runs `thread` to its next stop. False if the execution has failed.
    pub(crate) fn resume(&mut self, thread: usize) -> bool {
        with(|x| x.current = thread);
        self.0[thread].resume()
    }

    /// Runs the threads to their end and then the final check. `choose` picks from a set of those
    /// that can run. False if the execution has failed.
    pub(crate) fn finish(mut self, mut choose: impl FnMut(u64) -> usize) -> bool {
        loop {
            let (ready, live) = with(|x| {
                let threads = x.threads[..x.main()].iter().rev();
                threads.fold((0, false), |(ready, live), t| {
                    (ready << 1 | u64::from(t.can_run()), live | !t.finished)
                })
            });
            let next = match ready {
                0 if !live => return Fiber::new(lifecycle::end).resume(),
                0 => with(waiting::unstick),
                _ => Some(choose(ready)),
            };
            if !next.is_some_and(|thread| self.resume(thread)) {
                return false;
            }
        }
    }
}
