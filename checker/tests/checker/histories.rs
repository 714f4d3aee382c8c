//! Linearizability.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use kslots_check::{FailureKind, Spec, call};

use crate::{P, Words, fails, says, words};

#[derive(Debug)]
enum Call {
    Add(u64),
    Read(u64),
}

#[derive(Clone)]
struct Counter(u64);

impl Spec for Counter {
    type Call = Call;

    fn apply(&mut self, call: &Call) -> bool {
        match *call {
            Call::Add(amount) => self.0 += amount,
            Call::Read(value) => return value == self.0,
        }
        true
    }
}

fn add(words: &Words, shard: usize, amount: u64) {
    call(
        || P::fetch_add(&words[shard], amount, AcqRel),
        |_| Call::Add(amount),
    );
}

fn read(words: &Words, shards: usize) {
    call(
        || {
            words[..shards]
                .iter()
                .map(|shard| P::load(shard, Acquire))
                .sum()
        },
        |&sum| Call::Read(sum),
    );
}

#[test]
fn an_atomic_counter_is_linearizable() {
    let model = words()
        .thread(0, |w| add(w, 0, 1))
        .thread(1, |w| add(w, 0, 2))
        .thread(2, |w| read(w, 1));
    model
        .finally(|w| read(w, 1))
        .linearizable(Counter(0))
        .check()
        .unwrap();
}

#[test]
fn a_sum_of_shards_can_give_a_total_that_never_was() {
    let model = words().thread(0, |w| {
        [(0, 1), (1, 2)]
            .into_iter()
            .for_each(|(shard, amount)| add(w, shard, amount))
    });
    let failure = fails(
        FailureKind::NotLinearizable,
        model
            .thread(1, |w| read(w, 2))
            .linearizable(Counter(0))
            .check(),
    );
    says(&failure, &["Read(2)", "Add(1)"]);
}

/// The two calls touch different words, so no reduction would run them in both orders.
#[test]
fn real_time_orders_calls_that_share_nothing() {
    let model = words()
        .thread(0, |w| read(w, 1))
        .thread(1, |w| add(w, 1, 1));
    fails(
        FailureKind::NotLinearizable,
        model.linearizable(Counter(0)).check(),
    );
}

#[test]
fn a_handler_overlaps_the_call_that_it_interrupts() {
    let racy = |w: &Words| {
        call(
            || P::store(&w[0], P::load(&w[0], Relaxed) + 1, Relaxed),
            |()| Call::Add(1),
        )
    };
    let counted = || words().finally(|w| read(w, 1)).linearizable(Counter(0));
    counted()
        .thread(0, racy)
        .nmi(|w| read(w, 1))
        .check()
        .unwrap();
    fails(
        FailureKind::NotLinearizable,
        counted().thread(0, racy).nmi(racy).check(),
    );
}
