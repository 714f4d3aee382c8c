//! Signals that nest, and children of `fork`.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::{io, mem, ptr};

use crate::{Context, HANG_TIMEOUT};

/// How many handlers may pile up on a thread.
pub const NESTING: usize = 3;
const PERIOD_NS: libc::c_long = 2_000_000;
const SIGNAL: libc::c_int = libc::SIGUSR1;

struct Thread<'a> {
    /// One for each depth.
    contexts: &'a [Context],
    round: &'a dyn Fn(usize),
    depth: AtomicUsize,
    timer: libc::timer_t,
    /// The process that has the timer. ThreadSanitizer puts signals off, even into a forked child.
    process: u32,
}

thread_local!(static THREAD: Cell<*const ()> = const { Cell::new(ptr::null()) });

#[track_caller]
fn check(result: libc::c_int) {
    assert_eq!(result, 0, "{}", io::Error::last_os_error());
}

impl Thread<'_> {
    /// Sends the next signal so soon, and the later ones at the usual rate.
    fn arm(&self, nanoseconds: libc::c_long) {
        // SAFETY: all zeroes is a valid time, and the timer is live.
        check(unsafe {
            let mut when: libc::itimerspec = mem::zeroed();
            (when.it_value.tv_nsec, when.it_interval.tv_nsec) = (nanoseconds, PERIOD_NS);
            libc::timer_settime(self.timer, 0, &when, ptr::null_mut())
        });
    }

    fn handle(&self) {
        let depth = self.depth.fetch_add(1, SeqCst) + 1;
        if let Some(context) = self.contexts.get(depth) {
            context.signals.add(1);
            // Now and then it stays for long enough to be interrupted itself.
            let lingers = depth < NESTING
                && context.signals.get() % 8 == 1
                && self.process == std::process::id();
            if lingers {
                // ThreadSanitizer blocks every signal in a handler, whatever its flags.
                // SAFETY: all zeroes is a valid set.
                check(unsafe {
                    let mut set = mem::zeroed();
                    libc::sigaddset(&mut set, SIGNAL);
                    libc::pthread_sigmask(libc::SIG_UNBLOCK, &set, ptr::null_mut())
                });
                self.arm(20_000);
            }
            (0..if lingers { 500 } else { 2 }).for_each(|_| (self.round)(depth));
        }
        self.depth.fetch_sub(1, SeqCst);
    }
}

extern "C" fn handler(_signal: libc::c_int) {
    // SAFETY: `under_signals` clears the pointer before its target goes. `errno` is this thread's.
    unsafe {
        let errno = *libc::__errno_location();
        THREAD.get().cast::<Thread>().as_ref().map(Thread::handle);
        *libc::__errno_location() = errno;
    }
}

/// Runs `work` while a timer signals this thread. Each handler calls `round` with its depth.
pub fn under_signals(contexts: &[Context], round: &dyn Fn(usize), work: impl FnOnce()) {
    if cfg!(miri) {
        return work();
    }
    let mut timer = ptr::null_mut();
    // SAFETY: all zeroes is a valid action and event, and the handler has the plain signature.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = handler as *const () as usize;
        action.sa_flags = libc::SA_NODEFER | libc::SA_RESTART;
        check(libc::sigaction(SIGNAL, &action, ptr::null_mut()));
        let mut event: libc::sigevent = mem::zeroed();
        event.sigev_notify = libc::SIGEV_THREAD_ID;
        event.sigev_signo = SIGNAL;
        event.sigev_notify_thread_id = libc::gettid();
        check(libc::timer_create(
            libc::CLOCK_MONOTONIC,
            &mut event,
            &mut timer,
        ));
    }
    let thread = Thread {
        contexts,
        round,
        depth: AtomicUsize::new(0),
        timer,
        process: std::process::id(),
    };
    THREAD.set((&raw const thread).cast());
    thread.arm(PERIOD_NS);
    work();
    THREAD.set(ptr::null());
    // SAFETY: the timer is ours, and no handler can reach it now.
    check(unsafe { libc::timer_delete(timer) });
}

/// Runs `work` in a child, for which every other thread is frozen wherever it was. It must finish.
pub fn in_child(work: impl FnOnce()) {
    // SAFETY: the child makes only calls that a signal handler may, and `status` is a valid place.
    unsafe {
        let child = libc::fork();
        assert!(child >= 0, "fork: {}", io::Error::last_os_error());
        if child == 0 {
            libc::alarm(HANG_TIMEOUT.as_secs() as u32 / 2);
            work();
            libc::_exit(0);
        }
        let mut status = 0;
        assert_eq!(libc::waitpid(child, &mut status, 0), child);
        assert_eq!(status, 0, "a forked child failed or hung");
    }
}
