//! The ledger: a request and the `try_` requests that interrupt it must fit the specification in
//! some order.

use std::cell::{Cell, RefCell};
use std::ops::Range;

use kslots::breakpoint::Registers;
use kslots_support::breakpoint::play::Dice;
use kslots_support::breakpoint::spec::{Outcome, Request, Spec};
use kslots_support::breakpoint::{NAMES, Subject, c::C, rust::Rust};

use crate::machine::{self, Cpu, Machine, Stepped};

unsafe extern "C" {
    safe static ks_stepped_breakpoint: kslots_c::breakpoint::Api;
}

/// Every order of so many calls can be tried.
const MOST_OVERLAPPING: usize = 6;

#[derive(Clone, Debug)]
struct Call {
    request: Request,
    outcome: Outcome,
    during: Range<usize>,
}

/// The state after `calls`, in some order that keeps each after those that ended before it began.
fn linearize(spec: &Spec, calls: &[Call]) -> Option<Spec> {
    let Some(first_end) = calls.iter().map(|call| call.during.end).min() else {
        return Some(spec.clone());
    };
    (0..calls.len()).find_map(|index| {
        let (mut spec, mut rest) = (spec.clone(), calls.to_vec());
        let call = rest.remove(index);
        let fits = call.during.start < first_end && spec.allows(&call.request, call.outcome);
        fits.then(|| linearize(&spec, &rest))?
    })
}

/// One request from a task, with all that interrupts it.
struct Round<'a, S> {
    machine: &'a Machine<'a>,
    subject: &'a S,
    spec: &'a Spec,
    /// No two of its requests name the same breakpoint.
    named: RefCell<Vec<usize>>,
    calls: RefCell<Vec<Call>>,
    begun: Cell<usize>,
}

impl<S: Subject> Round<'_, S> {
    fn request(&self) {
        let (machine, start) = (self.machine, self.begun.get());
        if start == MOST_OVERLAPPING {
            return;
        }
        self.begun.set(start + 1);
        let request = Dice(machine.dice.bytes(12).iter()).request(self.spec, &self.named.borrow());
        self.named.borrow_mut().extend(match &request {
            Request::Reserve(name, _) | Request::Release(name) | Request::Modify(name, ..) => {
                vec![*name]
            }
            Request::Inherit(_, pairs) => pairs.iter().flat_map(|pair| [pair.0, pair.1]).collect(),
            _ => Vec::new(),
        });
        let wait = !machine.in_interrupt() && !machine.dice.rarely(4);
        let outcome = machine.call(|| self.request(), || self.subject.run(&request, wait));
        machine.note(outcome);
        // What interrupts a request has ended when that goes on, so it can hold no lock then.
        if outcome != Outcome::Busy || !machine.in_interrupt() {
            let during = start..self.begun.get();
            self.calls.borrow_mut().push(Call {
                request,
                outcome,
                during,
            });
        }
    }
}

fn run<S: Subject>(machine: &Machine, new: impl FnOnce(Registers) -> S) {
    let registers = Dice(machine.dice.bytes(3).iter()).registers();
    let (subject, mut spec) = (new(registers), Spec::new(machine.cpus, registers));
    while !machine.dice.is_spent() {
        let round = Round {
            machine,
            subject: &subject,
            spec: &spec,
            named: RefCell::default(),
            calls: RefCell::default(),
            begun: Cell::new(0),
        };
        machine.wander();
        round.request();
        let calls = round.calls.take();
        spec = linearize(&spec, &calls).unwrap_or_else(|| panic!("{calls:#?} in {spec:?}"));
    }
    for name in (0..NAMES).filter(|&name| spec.held[name].is_some()) {
        assert_eq!(subject.run(&Request::Release(name), true), Outcome::Done);
    }
    assert_eq!(subject.run(&Request::InUse, true), Outcome::Count(0));
}

/// Runs the input on the Rust and on the C.
pub fn play(bytes: &[u8]) {
    machine::compare(
        bytes,
        Cpu::Held,
        |machine| {
            run(machine, |registers| {
                Rust::<Stepped>::new(machine.cpus, registers)
            })
        },
        |machine| {
            run(machine, |registers| {
                C::new(&ks_stepped_breakpoint, registers).unwrap()
            })
        },
    );
}
