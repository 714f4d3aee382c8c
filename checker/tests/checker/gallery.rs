//! Each known bug is rejected for its own reason, and each fix passes.

use std::path::Path;

use kslots_check::c::Source;
use kslots_check::{Failure, FailureKind, Report};

use crate::{fails, says};

fn check(name: &str, version: &str) -> Result<Report, Failure> {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("gallery/{name}.{version}.c"));
    // SAFETY: the gallery has no wild pointers.
    unsafe { Source::new(file).model() }?.check()
}

macro_rules! gallery {
    ($($name:ident: $kind:ident, $parts:expr;)*) => {
        $(
            #[test]
            fn $name() {
                says(&fails(FailureKind::$kind, check(stringify!($name), "bug")), &$parts);
                assert!(check(stringify!($name), "fix").unwrap().is_exhaustive());
            }
        )*

        #[test]
        fn every_file_is_tested() {
            let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/gallery")).unwrap();
            assert_eq!(files.count(), 2 * [$(stringify!($name)),*].len());
        }
    };
}

gallery! {
    array_acquire: Race, ["reads only.uses at gallery/array_acquire.bug.c:21", "the write by first"];
    array_false_empty: Assertion, ["get(0) >= 0 is false in scanner"];
    stack_aba: Assertion, ["== 1 is false in the final check"];
    ring_nested_put: Assertion, ["NMI sample in writer", "!= 0 is false in reader"];
    nmi_lock: Deadlock, ["NMI sample in task waits for the lock at gallery/nmi_lock.bug.c:"];
    lost_wakeup: Deadlock, ["waiter sleeps at gallery/lost_wakeup.bug.c:", "owner: no barrier or dependency orders line 14 before line 15"];
}
