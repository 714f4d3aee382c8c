//! What the sequence owes to the kernel, to debuggers and to the children of `fork`.

use std::arch::asm;
use std::panic::{self, AssertUnwindSafe};
use std::ptr;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};

use kslots::platform::{Native, Sequences};
use kslots_support::counting::Event::{Commit, Revocation};
use kslots_support::counting::count;
use kslots_support::needs::Need::{Rseq, Seccomp, TwoCpus};
use kslots_support::needs::{self, rseq_offset};
use kslots_support::process::pin_to;
use kslots_support::seccomp;
use kslots_support::signals::storm;

use super::{given, hold, pin, reserved_for, two_cpus, until_reserved};
use crate::assert_whole;

/// The kernel's `struct rseq`, up to the first field that changes on a pinned thread.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
struct Area {
    cpu_id_start: u32,
    cpu_id: u32,
    rseq_cs: u64,
    flags: u32,
    node_id: u32,
}

/// Gives a way to read this thread's area.
fn area_reader() -> impl Fn() -> Area {
    let thread: *const Area;
    // SAFETY: either instruction only reads the thread pointer.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!("mov {}, fs:0", out(reg) thread);
        #[cfg(target_arch = "aarch64")]
        asm!("mrs {}, tpidr_el0", out(reg) thread);
    }
    let area = thread.wrapping_byte_offset(rseq_offset().unwrap());
    // SAFETY: the area lasts as long as the thread, which the pointer keeps the closure from leaving.
    move || unsafe { area.read_volatile() }
}

/// Starts a child that runs `work`, and exits with 0 unless that panics.
fn fork(work: impl FnOnce()) -> libc::pid_t {
    // SAFETY: glibc keeps `malloc` usable in a child, and `work` takes no other lock unless it fails.
    unsafe {
        let child = libc::fork();
        assert!(child >= 0);
        if child == 0 {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong);
            libc::_exit(panic::catch_unwind(AssertUnwindSafe(work)).is_err().into());
        }
        child
    }
}

fn wait_for(child: libc::pid_t) -> libc::c_int {
    let mut status = -1;
    // SAFETY: `status` is a valid place.
    assert_eq!(unsafe { libc::waitpid(child, &mut status, 0) }, child);
    status
}

/// Makes a request that takes no address and no data.
fn ptrace(request: impl Into<i64>, child: libc::pid_t) -> bool {
    let none = ptr::null_mut::<libc::c_void>();
    // SAFETY: such a request touches no memory of ours.
    unsafe { libc::ptrace(request.into() as _, child, none, none) == 0 }
}

#[test]
fn each_outcome_of_a_sequence_clears_rseq_cs_and_leaves_the_kernels_fields_alone() {
    given(&[Rseq], || {
        let (cpu, area) = (pin(), area_reader());
        assert!(Native::prepare_sequences());
        let (before, word) = (area(), AtomicU64::new(0));
        assert_eq!((before.cpu_id, before.rseq_cs), (cpu as u32, 0));
        let replace = |cpu, current| {
            let stored = Native::replace_on(
                Native::rseq_area(),
                cpu,
                &word,
                current,
                current + 1,
                AcqRel,
            );
            assert_eq!(area(), before);
            stored
        };
        // The kernel clears the field too, whenever it preempts the thread.
        for value in 0..1000 {
            assert!(!replace(cpu + 1, value), "it ran on the wrong CPU");
            assert!(!replace(cpu, value + (1 << 32)), "the word differed");
            assert_eq!(word.load(Relaxed), value);
            assert!((0..100).any(|_| replace(cpu, value)));
            assert_eq!(word.load(Relaxed), value + 1);
        }
    });
}

#[test]
fn gets_puts_and_revocations_leave_the_rseq_area_as_it_was() {
    given(&[Rseq], || {
        let (cpu, area) = (pin(), area_reader());
        let before = area();
        let list = reserved_for(cpu, 20);
        for round in 0..100 {
            let get = |_| (list.try_get_on(cpu + round % 10 / 9), area());
            for (lease, after_get) in Vec::from_iter((0..20).map(get)) {
                drop(lease.unwrap());
                assert_eq!([after_get, area()], [before; 2]);
            }
        }
    });
}

#[test]
fn a_sequence_is_atomic_towards_the_signals_and_threads_of_its_cpu() {
    given(&[Rseq], || {
        let cpu = pin();
        assert!(Native::prepare_sequences());
        let (word, stores) = (AtomicU64::new(0), AtomicU64::new(0));
        storm(2, &["add"], |context| {
            let add = |_: &u32| {
                let value = word.load(Relaxed);
                Native::replace_on(Native::rseq_area(), cpu, &word, value, value + 1, AcqRel)
            };
            let stored = context.call("add", || (0..16).filter(add).count());
            stores.fetch_add(stored as u64, Relaxed);
        });
        assert_eq!(word.load(Relaxed), stores.into_inner());
        assert!(word.into_inner() > 0);
    });
}

#[test]
fn a_get_and_a_put_finish_under_a_debuggers_single_steps() {
    const MOST_STEPS: usize = 1_000_000;
    if wait_for(fork(|| assert!(ptrace(libc::PTRACE_TRACEME, 0)))) != 0 {
        return needs::skip("ptrace is refused");
    }
    given(&[Rseq], || {
        let cpu = pin();
        // A cell's get, a stack's get, and a stack's put.
        for (objects, held, steps_the_get) in [(1, 0, true), (20, 12, true), (20, 12, false)] {
            let list = reserved_for(cpu, objects);
            let child = fork(|| {
                // SAFETY: the call has no preconditions.
                let stop = || assert_eq!(unsafe { libc::raise(libc::SIGSTOP) }, 0);
                assert!(ptrace(libc::PTRACE_TRACEME, 0));
                let held = Vec::from_iter((0..held).map(|_| list.try_get().unwrap()));
                let early = (!steps_the_get).then(|| list.try_get().unwrap());
                let [commits] = count([Commit], || {
                    stop();
                    drop(early.or_else(|| list.try_get()).unwrap());
                    stop();
                });
                assert_eq!(commits, 0, "a sequence outlived a single step");
                assert_whole(&list, &held);
            });
            let stopped_by = |status| libc::WIFSTOPPED(status).then(|| libc::WSTOPSIG(status));
            assert_eq!(stopped_by(wait_for(child)), Some(libc::SIGSTOP));
            let step = |_| {
                assert!(ptrace(libc::PTRACE_SINGLESTEP, child));
                stopped_by(wait_for(child))
            };
            let mut stops = (0..MOST_STEPS).map(step);
            let end = stops.find(|&signal| signal != Some(libc::SIGTRAP));
            assert_eq!(end, Some(Some(libc::SIGSTOP)), "it did not finish");
            assert!(ptrace(libc::PTRACE_DETACH, child));
            assert_eq!(wait_for(child), 0);
        }
    });
}

#[test]
fn a_child_of_fork_uses_and_revokes_the_words_that_its_parent_reserved() {
    given(&[Rseq, TwoCpus, Seccomp], || {
        let (owner, thief) = two_cpus();
        let list = reserved_for(owner, 20);
        let child = fork(|| {
            until_reserved(|| hold(&list, 20));
            pin_to(thief);
            // So it is `membarrier` that has to work here.
            seccomp::forbid(libc::SYS_sched_setaffinity);
            assert_ne!(count([Revocation], || assert_whole(&list, &[])), [0]);
            until_reserved(|| hold(&list, 20));
        });
        assert_eq!(wait_for(child), 0);
        pin_to(thief);
        assert_ne!(count([Revocation], || assert_whole(&list, &[])), [0]);
    });
}
