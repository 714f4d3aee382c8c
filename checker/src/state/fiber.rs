//! The stacks that a model's code runs on.
//!
//! A failure never unwinds that code. Its destructors would act on a broken state, and C cannot
//! always be unwound from an instrumentation hook. Its frames are abandoned, along with the state.

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::{panic, ptr};

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, Yielder};

use super::current::{guarded, is_on, try_with, with};
use super::execution::Execution;
use crate::data::FailureKind;

pub(crate) const STACK_SIZE: usize = 32 << 20;

thread_local! {
    /// Mapping a stack costs more than most executions do.
    static STACKS: RefCell<Vec<DefaultStack>> = const { RefCell::new(Vec::new()) };
    /// The running fiber's way back to whoever resumed it.
    static YIELDER: Cell<*const Yielder<(), ()>> = const { Cell::new(ptr::null()) };
    /// The address at which the running fiber has crashed.
    static WILD: Cell<Option<usize>> = const { Cell::new(None) };
}

pub(crate) struct Fiber(ManuallyDrop<Coroutine<(), (), (), DefaultStack>>);

impl Fiber {
    pub(crate) fn new(code: impl FnOnce() + 'static) -> Self {
        let stack = STACKS.with_borrow_mut(Vec::pop);
        let stack =
            stack.unwrap_or_else(|| DefaultStack::new(STACK_SIZE).expect("memory for a stack"));
        Self(ManuallyDrop::new(Coroutine::with_stack(
            stack,
            move |yielder, ()| {
                YIELDER.set(yielder);
                guarded(code);
            },
        )))
    }

    /// Runs it to its next stop. False if the execution has failed.
    pub(crate) fn resume(&mut self) -> bool {
        switching(|| self.0.resume(()));
        with(|x| {
            if let Some(address) = WILD.take() {
                let message = format!(
                    "{} uses a wild pointer, {address:#x}, after its last row below",
                    x.who()
                );
                x.fault = Some((FailureKind::BadAccess, message));
            }
            x.fault.is_none()
        })
    }
}

impl Drop for Fiber {
    fn drop(&mut self) {
        // Safe Rust may have lent out its frames, as to a scoped thread, so those stay for good.
        if self.0.started() && !self.0.done() && try_with(|x| x.coverage.ran_c) != Some(true) {
            return;
        }
        // SAFETY: the coroutine is not used again. If it is unfinished, the execution has failed,
        // and nothing sees its frames or the state that they point into again.
        let stack = unsafe {
            self.0.force_reset();
            ManuallyDrop::take(&mut self.0).into_stack()
        };
        STACKS.with_borrow_mut(|stacks| stacks.push(stack));
    }
}

/// Runs something during which other fibers may run.
pub(crate) fn switching<R>(switch: impl FnOnce() -> R) -> R {
    struct Restore(*const Yielder<(), ()>);

    impl Drop for Restore {
        fn drop(&mut self) {
            YIELDER.set(self.0);
        }
    }

    let _restore = Restore(YIELDER.get());
    switch()
}

/// Whether the code that is running is the model's own.
pub(super) fn runs_model() -> bool {
    let is_watched = || try_with(|x| !x.thread().is_unwatched) == Some(true);
    !YIELDER.get().is_null() && is_on() && is_watched()
}

/// Whether a fault at `address` is that of a wild pointer in a thread of Rust. Only unsafe code has
/// one. Safe code can overflow its stack, at a point where it may not be left for good.
pub(super) fn is_wild(address: usize) -> bool {
    let is_wild = |x: &mut Execution| {
        let overflows = x.thread().stack_top.wrapping_sub(address) < 2 * STACK_SIZE;
        x.is_racing() && !x.coverage.ran_c && !overflows
    };
    runs_model() && try_with(is_wild) == Some(true)
}

/// Ends the execution as a failure, from the handler of such a fault.
pub(super) fn crash(address: usize) {
    WILD.set(Some(address));
    suspend();
}

/// Stops the running fiber.
pub(crate) fn suspend() {
    // SAFETY: a fiber sets the pointer as it starts, and `switching` restores it after any switch.
    let yielder = unsafe { YIELDER.get().as_ref() }.expect("a model's code runs on a fiber");
    switching(|| yielder.suspend(()));
}

/// Ends the execution as a failure.
pub(crate) fn fail(kind: FailureKind, message: String) -> ! {
    with(|x| {
        x.fault.get_or_insert((kind, message));
    });
    if is_on() {
        suspend();
    }
    // Only a fiber that was unwinding already gets here: a failed one is never resumed.
    panic::resume_unwind(Box::new(()))
}
