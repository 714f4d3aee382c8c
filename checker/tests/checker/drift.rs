//! A port against its original.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};

use kslots_check::{FailureKind, Model};

use crate::{P, Words, fails, says, words};

fn original(w: &Words) {
    P::load(&w[0], Acquire);
    P::fence(Release);
    if P::compare_exchange(&w[1], 0, 1, Relaxed).is_err() {
        P::store(&w[0], 1, Relaxed);
    }
}

fn twice(body: fn(&Words)) -> Model<Words> {
    words().thread(0, body).thread(1, body)
}

#[track_caller]
fn drifts(how: &str, port: fn(&Words)) {
    says(
        &fails(
            FailureKind::Drift,
            twice(original).check_with_port(twice(port)),
        ),
        &[how],
    );
}

#[test]
fn a_port_may_be_laid_out_otherwise_and_ordered_more_strongly() {
    let port = twice(|w| {
        P::load(&w[3], Acquire);
        P::fence(SeqCst);
        if P::compare_exchange(&w[2], 0, 1, AcqRel).is_err() {
            P::store(&w[3], 1, Release);
        }
    });
    assert!(
        twice(original)
            .check_with_port(port)
            .unwrap()
            .to_string()
            .contains("no drift in")
    );
}

#[test]
fn each_kind_of_drift_is_named() {
    drifts("a weaker ordering", |w| _ = P::load(&w[0], Relaxed));
    drifts("another access", |w| P::store(&w[0], 0, Release));
    drifts("a fence missing", |w| {
        P::load(&w[0], Acquire);
        P::fence(Acquire);
        _ = P::compare_exchange(&w[1], 0, 1, Relaxed);
    });
    drifts("another location", |w| {
        P::load(&w[0], Acquire);
        P::fence(Release);
        _ = P::compare_exchange(&w[0], 0, 1, Relaxed);
    });
    drifts("an access too many", |w| {
        original(w);
        P::load(&w[2], Relaxed);
    });
}

#[test]
fn drift_is_found_on_a_path_that_only_contention_takes() {
    drifts("an access missing", |w| {
        P::load(&w[0], Acquire);
        P::fence(Release);
        _ = P::compare_exchange(&w[1], 0, 1, Relaxed);
    });
}

#[test]
fn exceptions_are_left_out_and_listed() {
    let port = || {
        twice(|w| {
            original(w);
            crate::events::count(w);
        })
    };
    fails(FailureKind::Drift, twice(original).check_with_port(port()));
    twice(original)
        .drift_except("events.rs")
        .check_with_port(port())
        .unwrap();
    let excused = twice(original)
        .without_drift("it counts")
        .check_with_port(port())
        .unwrap();
    assert!(
        excused
            .to_string()
            .ends_with("drift not checked: it counts")
    );
}
