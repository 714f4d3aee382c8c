//! The mistakes that only C's types allow, and its construction.

use std::ptr::null_mut;

use kslots::breakpoint::Registers;
use kslots_c::breakpoint::{NATIVE as API, nested_tries_without_smp};
use kslots_c::script;
use kslots_support::breakpoint::c::C;
use libc::{E2BIG, EBUSY, EEXIST, EINVAL, ENOENT, ENOMEM, ENOSPC, ERANGE, EXDEV};

const FOUR: Registers = Registers::Shared(4);

#[test]
fn a_wrong_handle_is_an_error_and_changes_nothing() {
    script::set_cpus(Some(2));
    let (ours, theirs) = (C::new(&API, FOUR).unwrap(), C::new(&API, FOUR).unwrap());
    let (ledger, task, [held, free, ..]) = (ours.ledger, ours.tasks[0], ours.held);
    let no = null_mut();
    // SAFETY: every handle is live, and of the right type.
    unsafe {
        let reserve = |bp, task, cpu, kind, weight| {
            (API.reserve)(ledger, bp, task, cpu, kind, weight, no, true)
        };
        let inherit = |ledger, child, copies: [_; 2]| {
            (API.inherit)(
                ledger,
                child,
                copies.as_ptr(),
                [held; 2].as_ptr(),
                2,
                no,
                true,
            )
        };
        assert_eq!(reserve(held, task, 1, 0, 1), 0);
        let results = [
            (reserve(held, task, 1, 0, 1), EEXIST),
            (reserve(free, theirs.tasks[0], 1, 0, 1), EXDEV),
            (reserve(free, null_mut(), -1, 0, 1), ERANGE),
            (reserve(free, task, -2, 0, 1), ERANGE),
            (reserve(free, task, 1, 2, 1), EINVAL),
            (reserve(free, task, 1, 0, 4), ENOSPC),
            ((API.release)(ledger, free, true), ENOENT),
            ((API.release)(theirs.ledger, held, true), EXDEV),
            ((API.modify)(theirs.ledger, held, 0, 2, no, true), EXDEV),
            (
                inherit(theirs.ledger, theirs.tasks[0], [free, ours.held[2]]),
                EXDEV,
            ),
            (inherit(ledger, task, [free, free]), EEXIST),
            (inherit(ledger, task, [free, held]), EEXIST),
        ];
        assert_eq!(results.map(|pair| -pair.0), results.map(|pair| pair.1));
        assert_eq!((API.room)(ledger, null_mut(), 1, 0, true), 3);
        assert_eq!(
            [(); 2].map(|()| (API.release)(ledger, held, true)),
            [0, -ENOENT]
        );
        assert_eq!(
            [ledger, theirs.ledger].map(|ledger| (API.in_use)(ledger, true)),
            [0, 0]
        );
    }
}

#[test]
fn a_failed_init_leaks_nothing() {
    script::set_cpus(Some(2));
    assert_eq!(C::new(&API, Registers::Shared(33)).err(), Some(-E2BIG));
    for granted in 0..4 {
        script::fail_allocation_after(Some(granted));
        assert_eq!(C::new(&API, FOUR).err(), Some(-ENOMEM));
    }
    drop(C::new(&API, FOUR).unwrap());
    script::set_cpus(Some(8193));
    assert_eq!(C::new(&API, FOUR).err(), Some(-E2BIG));
    assert_eq!(script::live_allocations(), 0);
}

#[test]
fn a_try_inside_a_request_is_busy_on_a_kernel_without_smp() {
    script::set_cpus(Some(1));
    let mut answers = [[0; 2]; 3];
    assert_eq!(nested_tries_without_smp(&mut answers), 0);
    assert_eq!(answers, [[-EBUSY; 2], [-EBUSY; 2], [4; 2]]);
}
