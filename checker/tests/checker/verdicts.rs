//! Reports, limits, failures and replay.

use std::process::Command;
use std::sync::atomic::Ordering::Relaxed;
use std::{env, thread};

use kslots_check::{Engine, FailureKind, Model, reached};

use crate::{P, Words, fails, says, words};

fn racy_increment(words: &Words) {
    P::store(&words[0], P::load(&words[0], Relaxed) + 1, Relaxed);
}

fn lost_update() -> Model<Words> {
    let noise = |w: &Words| (0..3).for_each(|_| _ = P::fetch_add(&w[1], 1, Relaxed));
    words()
        .thread(0, racy_increment)
        .nmi(racy_increment)
        .thread(1, noise)
        .finally(|w| assert_eq!(P::load(&w[0], Relaxed), 2, "an update was lost"))
}

#[test]
fn a_failure_shows_who_did_what_where() {
    let failure = fails(FailureKind::Assertion, lost_update().check());
    let text = failure.to_string();
    let rows: Vec<_> = text
        .lines()
        .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "))
        .collect();
    for row in [
        "thread 0 load state relaxed 0",
        "NMI in thread 0 store state relaxed 1",
    ] {
        let row = format!("{row} checker/verdicts.rs:");
        assert!(
            rows.iter().any(|found| found.contains(&row)),
            "no {row:?} in:\n{text}"
        );
    }
    says(
        &failure,
        &["an update was lost", "KSLOTS_CHECK_REPLAY=v1-sc-0-1"],
    );
}

#[test]
fn a_replay_fails_in_the_same_way() {
    let weak = || {
        let side = |me: usize| {
            move |w: &Words| {
                P::store(&w[me], 1, Relaxed);
                P::fetch_add(&w[2], P::load(&w[1 - me], Relaxed), Relaxed);
            }
        };
        words()
            .thread(0, side(0))
            .thread(1, side(1))
            .finally(|w| assert!(P::load(&w[2], Relaxed) > 0))
    };
    for model in [lost_update, weak] {
        let failure = model().check().unwrap_err();
        let again = model()
            .replay(failure.replay().unwrap())
            .execution_limit(20)
            .check()
            .unwrap_err();
        assert_eq!(again.to_string(), failure.to_string());
    }
}

#[test]
fn a_replay_never_passes_for_a_check() {
    says(
        &fails(
            FailureKind::Misuse,
            lost_update().replay("v1-sc-0-0").check(),
        ),
        &["shows no failure"],
    );
    for token in ["", "v2-sc-0-1", "v1-sc-0", "v1-sc-x-1"] {
        says(
            &fails(FailureKind::Misuse, lost_update().replay(token).check()),
            &["not a replay token"],
        );
    }
}

fn two_threads() -> Model<Words> {
    let twice = |w: &Words| (0..2).for_each(|_| racy_increment(w));
    words().thread(0, twice).thread(1, twice)
}

#[test]
fn a_model_that_is_cut_short_fails() {
    for engine in [Engine::Sequential, Engine::Loom, Engine::C11] {
        says(
            &fails(
                FailureKind::Limit,
                two_threads().only(engine).execution_limit(5).check(),
            ),
            &["cut short"],
        );
    }
}

/// Stock loom would stop at these limits, and pass. The test runs itself again with them set.
#[test]
fn looms_own_limits_cannot_cut_a_model_short() {
    let limits = [
        ("LOOM_MAX_PERMUTATIONS", "1"),
        ("LOOM_MAX_DURATION", "0"),
        ("LOOM_CHECKPOINT_INTERVAL", "1"),
        ("LOOM_MAX_PREEMPTIONS", "0"),
    ];
    if limits.iter().all(|(name, _)| env::var_os(name).is_some()) {
        let model = two_threads().finally(|w| assert_eq!(P::load(&w[0], Relaxed), 4));
        fails(FailureKind::Assertion, model.only(Engine::Loom).check());
        return;
    }
    let output = Command::new(env::current_exe().unwrap())
        .args(["--exact", thread::current().name().unwrap()])
        .envs(limits)
        .output()
        .unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(text.contains("ok. 1 passed"), "{text}");
}

#[test]
fn only_a_model_with_every_engine_and_no_bound_is_exhaustive() {
    let (whole, bounded) = (
        two_threads().check().unwrap(),
        two_threads().bound(0).check().unwrap(),
    );
    assert!(
        whole.is_exhaustive()
            && whole
                .to_string()
                .contains("; exhaustive under C11 without load buffering; sharing through std's")
    );
    assert!(
        !bounded.is_exhaustive()
            && bounded.to_string().contains(
                "0 preemptions under loom's C11 model; bounded to 0 departures under C11"
            )
    );
    assert!(bounded.executions(Engine::Loom) < whole.executions(Engine::Loom));
    assert_eq!(
        bounded.executions(Engine::Sequential),
        whole.executions(Engine::Sequential)
    );
    assert!(
        !two_threads()
            .only(Engine::Loom)
            .check()
            .unwrap()
            .is_exhaustive()
    );
}

#[test]
fn a_required_outcome_must_be_reached() {
    let model = || {
        two_threads()
            .finally(|w| reached(["0", "1", "2", "3", "4"][P::load(&w[0], Relaxed) as usize]))
    };
    model().require("2").require("4").check().unwrap();
    says(
        &fails(FailureKind::NotReached, model().require("1").check()),
        &["\"1\""],
    );
}

#[test]
fn a_wrong_declaration_is_named() {
    let five = (0..5).fold(words(), |model, cpu| model.thread(cpu, |_| ()));
    for (model, message) in [
        (words(), "1 to 32 threads, not 0"),
        (five.only(Engine::Loom), "1 to 4 threads, not 5"),
        (
            words().irq(|_| ()).thread(0, |_| ()),
            "the IRQ has no thread",
        ),
        (words().thread(64, |_| ()), "1 to 64 CPUs"),
        (words().cpus(1).thread(usize::MAX, |_| ()), "past the limit"),
    ] {
        says(&fails(FailureKind::Misuse, model.check()), &[message]);
    }
}
