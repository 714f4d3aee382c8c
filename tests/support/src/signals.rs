//! Real threads under real signals, whose handlers interrupt each other.
//!
//! Each thread has a timer that signals it alone. A timer interrupt lands on any instruction, and
//! needs no second CPU to send it.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{
    AtomicBool, AtomicUsize, Ordering::Relaxed, Ordering::SeqCst, compiler_fence,
};
use std::time::Instant;
use std::{io, mem, ptr, thread};

use super::{HANG_TIMEOUT, allocator, without_hanging};

/// How many handlers pile up on a thread. With the thread itself, there is one context more.
pub const NESTING: usize = 3;

/// How many signals must land inside each kind of call, at each depth.
const QUOTA: usize = 100;

const OUTSIDE: usize = usize::MAX;

const SIGNAL: libc::c_int = libc::SIGUSR1;

/// Where a round of work is running: in a thread, or in one of its handlers.
pub struct Context<'a> {
    storm: &'a Storm<'a>,
    depth: usize,
    timer: libc::timer_t,
    /// The kind of call that is under way, or `OUTSIDE`.
    inside: AtomicUsize,
    interrupted: AtomicBool,
    round: AtomicUsize,
}

struct Storm<'a> {
    work: &'a (dyn Fn(&Context) + Sync),
    kinds: &'a [&'a str],
    /// By kind, then by the depth of the interrupted context.
    landed: Vec<[AtomicUsize; NESTING]>,
    failed: AtomicBool,
}

thread_local! {
    static INNERMOST: Cell<*const ()> = const { Cell::new(ptr::null()) };
}

/// Repeats `work` on `threads` threads and in their nested handlers, until signals have landed
/// inside each of the `kinds` of [call](Context::call) at every depth. Fails if they do not, or
/// if `work` panics or allocates.
pub fn storm(threads: usize, kinds: &[&str], work: impl Fn(&Context) + Sync) {
    // SAFETY: all zeroes is a valid action, and the handler has the plain signature.
    check(unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = handler as *const () as usize;
        action.sa_flags = libc::SA_NODEFER | libc::SA_RESTART;
        libc::sigaction(SIGNAL, &action, ptr::null_mut())
    });
    let storm = Storm {
        work: &work,
        kinds,
        landed: kinds.iter().map(|_| Default::default()).collect(),
        failed: AtomicBool::new(false),
    };
    without_hanging(|| {
        thread::scope(|scope| {
            for _ in 0..threads {
                scope.spawn(|| storm.run_thread());
            }
        });
    });
    assert!(!storm.failed.load(Relaxed), "the work panicked");
    assert!(
        storm.has_met_quota(),
        "too few signals landed inside {kinds:?}: {:?}",
        storm.landed
    );
}

impl Storm<'_> {
    fn has_met_quota(&self) -> bool {
        self.landed
            .iter()
            .flatten()
            .all(|count| count.load(Relaxed) >= QUOTA)
    }

    fn run_thread(&self) {
        let mut timer = ptr::null_mut();
        // SAFETY: all zeroes is a valid event, and both pointers are to locals.
        check(unsafe {
            let mut event: libc::sigevent = mem::zeroed();
            event.sigev_notify = libc::SIGEV_THREAD_ID;
            event.sigev_signo = SIGNAL;
            event.sigev_notify_thread_id = libc::gettid();
            libc::timer_create(libc::CLOCK_MONOTONIC, &mut event, &mut timer)
        });
        let deadline = Instant::now() + HANG_TIMEOUT / 2;
        let mut round = 0;
        while !self.has_met_quota() && !self.failed.load(Relaxed) && Instant::now() < deadline {
            self.run_context(0, timer, round);
            round += 1;
        }
        // SAFETY: the timer is ours, and has no signal pending: each context waited for its own.
        check(unsafe { libc::timer_delete(timer) });
    }

    /// Works until one signal has interrupted it; the deepest handler works one round.
    fn run_context(&self, depth: usize, timer: libc::timer_t, round: usize) {
        let context = Context {
            storm: self,
            depth,
            timer,
            inside: AtomicUsize::new(OUTSIDE),
            interrupted: AtomicBool::new(depth == NESTING),
            round: AtomicUsize::new(round),
        };
        let outer = INNERMOST.replace((&raw const context).cast());
        if depth < NESTING {
            // SAFETY: all zeroes is a valid time, and the timer is this thread's.
            check(unsafe {
                let mut when: libc::itimerspec = mem::zeroed();
                let delay = 10_000 + (round.wrapping_mul(7919) % 40_000) as libc::c_long;
                // Emulated or instrumented, a round's last calls come later.
                when.it_value.tv_nsec = delay << (round / 1024 % 6);
                libc::timer_settime(timer, 0, &when, ptr::null_mut())
            });
        }
        loop {
            if !self.failed.load(Relaxed)
                && panic::catch_unwind(AssertUnwindSafe(|| context.work())).is_err()
            {
                self.failed.store(true, Relaxed);
            }
            if context.interrupted.load(SeqCst) {
                break;
            }
        }
        INNERMOST.set(outer);
    }
}

impl Context<'_> {
    /// Runs `call`, and counts a signal that lands meanwhile as inside a call of this `kind`.
    pub fn call<R>(&self, kind: &str, call: impl FnOnce() -> R) -> R {
        let kind = self.storm.kinds.iter().position(|known| *known == kind);
        self.inside.store(kind.unwrap_or(OUTSIDE), Relaxed);
        compiler_fence(SeqCst);
        let result = call();
        compiler_fence(SeqCst);
        self.inside.store(OUTSIDE, Relaxed);
        result
    }

    /// Differs from one round to the next, to vary the work.
    pub fn round(&self) -> usize {
        self.round.load(Relaxed)
    }

    fn work(&self) {
        let ((), usage) = allocator::measure(|| (self.storm.work)(self));
        // A handler's panic allocates, and has been reported already.
        assert!(
            usage.requests == 0 || self.storm.failed.load(Relaxed),
            "the work allocated"
        );
        self.round.store(self.round() + 1, Relaxed);
    }
}

extern "C" fn handler(_signal: libc::c_int) {
    // SAFETY: only a context arms the timer, and it stays the innermost until its signal has come.
    let Some(outer) = (unsafe { INNERMOST.get().cast::<Context>().as_ref() }) else {
        return;
    };
    if let Some(landed) = outer.storm.landed.get(outer.inside.load(Relaxed)) {
        landed[outer.depth].fetch_add(1, Relaxed);
    }
    // ThreadSanitizer runs a handler with every signal blocked, whatever `SA_NODEFER` says.
    // SAFETY: all zeroes is an empty set, and the pointers are to it.
    check(unsafe {
        let mut set = mem::zeroed();
        libc::sigaddset(&mut set, SIGNAL);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &set, ptr::null_mut())
    });
    // The interrupted code may be a panic that holds the allocator's lock.
    if !thread::panicking() {
        outer
            .storm
            .run_context(outer.depth + 1, outer.timer, outer.round() + 1);
    }
    outer.interrupted.store(true, SeqCst);
}

#[track_caller]
fn check(result: libc::c_int) {
    assert_eq!(result, 0, "{}", io::Error::last_os_error());
}
