//! Threads that wait.

use super::steps::{WEAK, drain, switching};
use crate::data::FailureKind;
use crate::kernel::waiting;
use crate::state::{fail, with};

/// If every other thread is parked or finished, picks one to go on. True if that is the caller.
pub(super) fn hand_over(me: usize) -> bool {
    let parked = WEAK.with_borrow(|w| w.parked.each_ref().map(Option::is_some));
    if with(|x| (0..x.main()).any(|t| t != me && !parked[t] && !x.threads[t].finished)) {
        return false;
    }
    let next = with(|x| {
        (0..x.main())
            .find(|&thread| x.threads[thread].can_run())
            .or_else(|| waiting::unstick(x))
    });
    let Some(next) = next else {
        fail(FailureKind::Deadlock, String::new())
    };
    drain();
    if let Some(thread) = WEAK.with_borrow_mut(|w| w.parked[next].take()) {
        thread.unpark();
    }
    next == me
}

pub(super) fn stall() {
    let me = with(|x| x.current);
    if !hand_over(me) {
        let handle = loom::thread::current();
        WEAK.with_borrow_mut(|w| w.parked[me] = Some(handle));
        switching(loom::thread::park);
    }
}
