//! Pinned threads that start together.

use std::hint;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread::{self, ScopedJoinHandle};
use std::time::{Duration, Instant};

use super::host;

/// Gives each input a pinned thread, which calls `prepare` on it. When all are ready they run the
/// jobs that it returned. The time is from the first job's start to the last one's end. What a
/// job returns is dropped after that.
///
/// # Panics
///
/// If there are no inputs, or a thread panics.
pub fn timed<I: Send, J: FnOnce() -> R, R>(
    inputs: impl IntoIterator<Item = I>,
    prepare: impl Fn(I) -> J + Sync,
) -> Duration {
    let inputs: Vec<I> = inputs.into_iter().collect();
    let cpus = host::cpus().iter().cycle();
    let unready = AtomicUsize::new(inputs.len());
    let work = |input, cpu| {
        // A thread that fails must still arrive, or the others would wait for ever.
        let job = catch_unwind(AssertUnwindSafe(|| {
            host::pin(cpu);
            prepare(input)
        }));
        unready.fetch_sub(1, Relaxed);
        let job = job.unwrap_or_else(|panic| resume_unwind(panic));
        spin_until(|| unready.load(Relaxed) == 0);
        let start = Instant::now();
        let _untimed = job();
        (start, Instant::now())
    };
    let span = thread::scope(|scope| {
        let spawn = |(input, &cpu)| scope.spawn(move || work(input, cpu));
        let threads: Vec<_> = inputs.into_iter().zip(cpus).map(spawn).collect();
        let spans = threads.into_iter().map(join);
        spans.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
    });
    let (start, end) = span.expect("there is a thread to time");
    end - start
}

/// Waits for another of the timed threads.
///
/// It yields only after a millisecond or so, in case they share a CPU. An early yield would hand a
/// whole time slice to any other process, and that would be timed.
#[inline]
pub fn spin_until(mut done: impl FnMut() -> bool) {
    let mut spins = 0u16;
    while !done() {
        hint::spin_loop();
        spins = spins.wrapping_add(1);
        if spins == 0 {
            thread::yield_now();
        }
    }
}

/// Runs `job` on the CPU of [`timed`]'s first thread, for set-up that depends on where it runs.
pub fn on_first_cpu<T: Send>(job: impl FnOnce() -> T + Send) -> T {
    let cpu = host::cpus()[0];
    thread::scope(|scope| {
        join(scope.spawn(|| {
            host::pin(cpu);
            job()
        }))
    })
}

pub(super) fn join<T>(thread: ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|panic| resume_unwind(panic))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[cfg(target_os = "linux")]
    fn each_thread_runs_on_its_own_cpu() {
        use kslots::platform::{Native, Platform};
        timed(host::cpus(), |&cpu| move || assert_eq!(Native::cpu(), cpu));
    }

    #[test]
    #[should_panic = "cannot prepare"]
    fn a_thread_that_fails_to_prepare_does_not_hang_the_others() {
        timed(0..2, |index| {
            assert!(index == 0, "cannot prepare");
            || ()
        });
    }
}
