//! Random requests, on the Rust and the C, against the specification.

use std::collections::HashSet;
use std::mem::discriminant;

use kslots_support::breakpoint::play::play;
use kslots_support::breakpoint::spec::{Outcome, Request};
use kslots_support::seeded;
use proptest::prelude::*;

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn a_request_is_admitted_exactly_when_the_invariant_survives(
        bytes in prop::collection::vec(any::<u8>(), 0..1500),
    ) {
        play(&bytes);
    }
}

#[test]
fn random_bytes_reach_every_outcome_that_one_thread_can() {
    let mut random = fastrand::Rng::with_seed(5);
    let mut game = || Vec::from_iter((0..1500).map(|_| random.u8(..)));
    let all: Vec<_> = (0..40).flat_map(|_| play(&game())).collect();
    let outcomes: HashSet<_> = all
        .iter()
        .map(|(_, outcome)| discriminant(outcome))
        .collect();
    assert_eq!(outcomes.len(), 8, "all but busy and out of memory");

    let verdicts: HashSet<_> = all
        .iter()
        .filter(|(_, outcome)| matches!(outcome, Outcome::Done | Outcome::Full(..)))
        .map(|(request, outcome)| {
            let target = match request {
                Request::Reserve(_, new) => Some((new.task.is_some(), new.cpu.is_some())),
                _ => None,
            };
            (discriminant(request), target, discriminant(outcome))
        })
        .collect();
    // Three kinds of reserve, modify and inherit, each both ways; and release and exit.
    assert_eq!(verdicts.len(), 12);
}
