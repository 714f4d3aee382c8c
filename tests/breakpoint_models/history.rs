//! A ledger whose every call goes into a history, which the specification judges.

use kslots::breakpoint::{Kind, Registers};
use kslots_check::{Checked, Model, call, lock_free, reached};
use kslots_support::breakpoint::spec::{Breakpoint, Outcome, Request, Spec};
use kslots_support::breakpoint::{Subject, c, rust};

pub type Rust = rust::Rust<Checked>;
pub type C = c::C;

pub trait Ledger: Subject + 'static {
    fn build(cpus: usize, registers: Registers) -> Self;

    fn ask(&self, request: Request) -> Outcome {
        let outcome = call(
            || self.run(&request, true),
            |&outcome| (request.clone(), outcome),
        );
        assert_ne!(outcome, Outcome::Busy);
        note(outcome)
    }

    /// The `try_` form, which fails the model if it ever waits.
    fn try_ask(&self, request: Request) -> Outcome {
        let run = || lock_free(|| self.run(&request, false));
        note(call(run, |&outcome| (request.clone(), outcome)))
    }

    fn must(&self, request: Request) {
        assert_eq!(self.ask(request), Outcome::Done);
    }
}

fn note(outcome: Outcome) -> Outcome {
    match outcome {
        Outcome::Full(..) => reached("refused"),
        Outcome::Busy => reached("busy"),
        Outcome::Exited => reached("exited"),
        Outcome::OutOfMemory => reached("out of memory"),
        _ => {}
    }
    outcome
}

impl Ledger for Rust {
    fn build(cpus: usize, registers: Registers) -> Self {
        Self::new(cpus, registers)
    }
}

impl Ledger for C {
    fn build(_: usize, registers: Registers) -> Self {
        Self::new(*crate::API, registers).unwrap()
    }
}

/// The specification, as the checker takes it.
#[derive(Clone)]
struct Sequential(Spec);

impl kslots_check::Spec for Sequential {
    type Call = (Request, Outcome);

    fn apply(&mut self, (request, outcome): &Self::Call) -> bool {
        matches!(outcome, Outcome::Busy | Outcome::OutOfMemory) || self.0.allows(request, *outcome)
    }
}

const fn one(task: Option<usize>, cpu: Option<usize>) -> Breakpoint {
    Breakpoint {
        task,
        cpu,
        kind: Kind::Data,
        weight: 1,
    }
}

pub const fn cpu(cpu: usize) -> Breakpoint {
    one(None, Some(cpu))
}

pub const fn task(task: usize) -> Breakpoint {
    one(Some(task), None)
}

pub const fn task_on(task: usize, cpu: usize) -> Breakpoint {
    one(Some(task), Some(cpu))
}

/// A ledger for two CPUs, in which `held` have the first names. The final questions are part of
/// the history, so a count that a race has spoiled fails it.
pub fn holding<L: Ledger>(registers: Registers, held: &[Breakpoint]) -> Model<L> {
    let held = held.to_vec();
    let setup = move || {
        let ledger = L::build(2, registers);
        for (name, &breakpoint) in held.iter().enumerate() {
            ledger.must(Request::Reserve(name, breakpoint));
        }
        ledger
    };
    let audit = move |ledger: &L| {
        for asked in [cpu(0), cpu(1), task(0)] {
            ledger.ask(Request::Room(asked));
        }
        if registers != Registers::Shared(1) {
            ledger.ask(Request::Room(Breakpoint {
                kind: Kind::Instruction,
                ..cpu(0)
            }));
        }
    };
    Model::new("", setup)
        .cpus(2)
        .linearizable(Sequential(Spec::new(2, registers)))
        .finally(audit)
}
