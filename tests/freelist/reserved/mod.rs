//! Reserved words, on the real kernel. Each test has a process of its own.

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod kernel;
mod local;
mod refused;
mod stealing;

use kslots::Freelist;
use kslots::platform::{Native, Platform};
use kslots_support::counting::Event::{Commit, Locked};
use kslots_support::counting::{Eager, count};
use kslots_support::needs::{self, Need};
use kslots_support::process::{allowed_cpus, isolated, pin_to};
use kslots_support::without_hanging;

use crate::numbered;

/// Enough takes of one word for the default period to reserve it, several times over.
const LONG_RUN: u64 = 8 * Native::RESERVE_PERIOD;

fn given(needs: &[Need], body: impl FnOnce()) {
    if needs::met(needs) {
        isolated("", || without_hanging(body));
    }
}

/// The owner's CPU and a thief's. Ask before pinning.
fn two_cpus() -> (usize, usize) {
    let cpus = allowed_cpus();
    (cpus[0], cpus[1])
}

/// Pins the thread to a CPU, other than 0 if it can, and returns that.
fn pin() -> usize {
    let cpu = *allowed_cpus().last().unwrap();
    pin_to(cpu);
    cpu
}

/// Gets this many objects, and then puts them back.
fn hold<P: Platform>(list: &Freelist<usize, P>, objects: usize) {
    let get = |_| list.try_get().expect("an object is free");
    drop(Vec::from_iter((0..objects).map(get)));
}

/// Repeats `round` until it runs on sequences alone, which any preemption may put off.
#[track_caller]
fn until_reserved(mut round: impl FnMut()) {
    let settled = (0..LONG_RUN).any(|_| matches!(count([Locked, Commit], &mut round), [0, (1..)]));
    assert!(settled, "each round took a locked instruction");
}

/// Moves the thread to `owner`, and makes a list whose objects are all in words reserved for it.
fn reserved_for(owner: usize, objects: usize) -> Freelist<usize, Eager> {
    pin_to(owner);
    let list = numbered(Native::cpus(), objects);
    until_reserved(|| hold(&list, objects));
    list
}

fn errno() -> i32 {
    std::io::Error::last_os_error().raw_os_error().unwrap()
}

fn set_errno(value: i32) {
    // SAFETY: the call gives this thread's own `errno`.
    unsafe { *libc::__errno_location() = value };
}
