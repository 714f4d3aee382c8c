//! The checker itself: for each thing that it claims to find, a model that it must reject, beside
//! one that it must pass.

mod agreement;
mod annotations;
mod c11;
mod c_files;
mod command;
mod compilers;
mod deferred;
mod drift;
mod drop_in;
mod events;
mod gallery;
mod generated;
mod histories;
mod layers;
mod limits;
mod long_runs;
mod memory;
mod names;
mod native;
mod ordering;
mod stand_ins;
mod unseen;
mod verdicts;
mod waiting;
mod weakening;

use std::sync::atomic::AtomicU64;

use kslots_check::{Checked, Failure, FailureKind, Model, Report};

type P = Checked;
type Words = [AtomicU64; 4];

/// A model of four words, all 0.
fn words() -> Model<Words> {
    Model::new("words", Words::default)
}

#[track_caller]
fn fails(kind: FailureKind, result: Result<Report, Failure>) -> Failure {
    let failure = result.expect_err("the model should fail");
    assert_eq!(failure.kind(), kind, "{failure}");
    failure
}

#[track_caller]
fn says(failure: &Failure, parts: &[&str]) {
    let text = failure.to_string();
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}
