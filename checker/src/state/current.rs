//! The execution that this system thread is running.

use std::cell::{Cell, RefCell, RefMut};
use std::io::{self, Write};
use std::panic::{self, AssertUnwindSafe};
use std::ptr;
use std::sync::Once;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::compiler_fence;

use super::engine::EngineOps;
use super::execution::Execution;
use crate::data::{Action, FailureKind, Site, Step};

thread_local! {
    static CURRENT: Cell<*const RefCell<Execution>> = const { Cell::new(ptr::null()) };
}

/// Makes `execution` the current one while `run` runs.
pub(crate) fn enter<R>(execution: &RefCell<Execution>, run: impl FnOnce() -> R) -> R {
    struct Restore(*const RefCell<Execution>);

    impl Drop for Restore {
        fn drop(&mut self) {
            CURRENT.set(self.0);
        }
    }

    static HOOK: Once = Once::new();
    HOOK.call_once(capture_panics);
    let _restore = Restore(CURRENT.replace(execution));
    run()
}

fn current<'a>() -> Option<&'a RefCell<Execution>> {
    // SAFETY: `enter` keeps its execution borrowed for as long as the pointer is set, and callers
    // here use the reference at once.
    unsafe { CURRENT.get().as_ref() }
}

const ABORTS: [&str; 3] = [
    "null pointer dereference occurred",
    "misaligned pointer dereference:",
    "unsafe precondition(s) violated",
];

/// A panic in a model becomes its failure, and is printed as part of that alone.
fn capture_panics() {
    let outer = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        match current().map(RefCell::try_borrow_mut) {
            Some(Ok(mut execution)) => {
                let message = info.payload_as_str().unwrap_or("a panic");
                let place = info
                    .location()
                    .map(|at| format!("{}:{}: ", at.file(), at.line()));
                let text = format!("{}{message}", place.unwrap_or_default());
                // The checks of a debug build do not unwind, so this is the last chance to speak.
                if ABORTS.iter().any(|start| message.starts_with(start)) {
                    execution.fault = Some((FailureKind::BadAccess, text.clone()));
                    _ = writeln!(io::stderr(), "{}", execution.failure());
                }
                execution.thread().panic = Some(text);
            }
            _ => outer(info),
        }
    }));
}

/// A signal handler, and the allocator, can tell from the borrow that the checker is at work.
#[inline]
fn visibly<R>(mut execution: RefMut<'_, Execution>, act: impl FnOnce(&mut Execution) -> R) -> R {
    compiler_fence(SeqCst);
    let result = act(&mut execution);
    compiler_fence(SeqCst);
    drop(execution);
    compiler_fence(SeqCst);
    result
}

#[inline]
pub(crate) fn with<R>(act: impl FnOnce(&mut Execution) -> R) -> R {
    let execution = current().expect("the checker was used outside a model, or on a thread of std's: use kslots_check::thread::spawn");
    visibly(execution.borrow_mut(), act)
}

/// `None` outside a model, or while the checker itself is at work.
pub(crate) fn try_with<R>(act: impl FnOnce(&mut Execution) -> R) -> Option<R> {
    Some(visibly(current()?.try_borrow_mut().ok()?, act))
}

/// Whether steps count. While a thread unwinds, its destructors act on memory unobserved.
#[inline]
pub(crate) fn is_on() -> bool {
    !std::thread::panicking()
}

#[inline]
pub(crate) fn when_on<R>(act: impl FnOnce(&mut Execution) -> R) -> Option<R> {
    is_on().then(|| with(act))
}

#[inline]
pub(crate) fn engine() -> &'static dyn EngineOps {
    with(|x| x.engine())
}

/// Runs code of the model. False if the execution has failed.
pub(crate) fn guarded(run: impl FnOnce()) -> bool {
    let panicked = panic::catch_unwind(AssertUnwindSafe(run)).is_err();
    with(|x| {
        if panicked && x.fault.is_none() {
            let message = x.thread().panic.take().unwrap_or_else(|| "a panic".into());
            // A C file has no Rust of its own to panic.
            let kind = match x.program.globals {
                Some(_) => FailureKind::Internal,
                None => FailureKind::Assertion,
            };
            x.fault = Some((kind, message));
        }
        x.fault.is_none()
    })
}

pub(crate) fn note(what: &'static str, site: Site) {
    when_on(|x| x.record(Step::new(Action::Note(what), site)));
}
