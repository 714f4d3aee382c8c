//! Runs a test through every execution that LKMM allows.

use super::condition::{Quantifier, Variable};
use super::error::{Error, Result};
use super::flags;
use super::guesses::{Guesses, guesses};
use super::interpreter::{Fault, Interpreter, Space, location_of};
use super::outcome::Outcome;
use super::parser::Test;
use super::value::Value;
use crate::lkmm::{Ending, EventId, Explorer, Graph, MAX_EVENTS, Names, Race, Settings, draw};

impl Test {
    /// Finds every final state that LKMM allows.
    ///
    /// # Errors
    ///
    /// If that takes more than `limit` runs of the threads, or if some execution has arithmetic
    /// with no defined result.
    pub fn run(&self, limit: u64) -> Result<Outcome<'_>> {
        let guesses = guesses(&self.program)?;
        let threads = guesses.iter().enumerate();
        let mut threads =
            Vec::from_iter(threads.map(|(id, values)| Interpreter::new(&self.program, id, values)));
        let mut explorer = Explorer::new(Settings {
            threads: threads.len(),
            skips_barriers: true,
            ..Settings::default()
        });
        let mut tally = Tally::new(self, &guesses);
        for _ in 0..limit {
            explorer.begin();
            threads.iter_mut().for_each(Interpreter::restart);
            while let Some(thread) = explorer.next_thread() {
                if threads[thread].resume(&mut explorer).is_some() {
                    explorer.retire(thread);
                }
            }
            match explorer.conclude() {
                Ending::Complete(races) => tally.add(&Execution {
                    test: self,
                    graph: explorer.graph(),
                    threads: &threads,
                    races: &races,
                })?,
                Ending::TooLong => {
                    let message = format_args!("an execution has at most {MAX_EVENTS} events");
                    return Err(Error::new(message));
                }
                Ending::Nondeterministic => unreachable!("an interpreter repeats itself"),
                Ending::Repeated | Ending::Waiting | Ending::Impossible => {}
            }
            if !explorer.advance() {
                return Ok(tally.outcome);
            }
        }
        let message = format_args!("no verdict: the limit of {limit} executions was reached");
        Err(Error::new(message))
    }
}

struct Execution<'a> {
    test: &'a Test,
    graph: &'a Graph,
    threads: &'a [Interpreter<'a>],
    races: &'a [Race],
}

impl Execution<'_> {
    fn final_value(&self, variable: &Variable) -> Value {
        match *variable {
            Variable::Register {
                thread, register, ..
            } => self.threads[thread].value(register),
            Variable::Location { location, .. } => {
                match self.graph.location(Space::Data.address(location)) {
                    Some(stores) => Value::from_bits(self.graph.final_value(stores)),
                    None => self.test.program.memory[location],
                }
            }
        }
    }

    /// Whether some load has a definite value that was computed from that load itself. herd7 solves
    /// no such equation. If the value is only copied, another execution has it as thin air.
    fn has_circular_value(&self) -> bool {
        let events = self.graph.events();
        let is_open = |id: usize| Value::from_bits(events[id].value).is_thin_air();
        let mut known = Vec::from_iter((0..events.len()).map(is_open));
        loop {
            let mut has_grown = false;
            for (id, event) in events.iter().enumerate() {
                let data = self.graph.deps(event).data;
                let follows = match event.is_write() {
                    true => data.iter().all(|&load| known[load as usize]),
                    false => event.source().is_none_or(|store| known[store]),
                };
                has_grown |= follows && !std::mem::replace(&mut known[id], true);
            }
            if !has_grown {
                return known.contains(&false);
            }
        }
    }

    fn draw(&self) -> String {
        draw(self.graph, self, &self.test.name, self.races)
    }
}

impl Names for Execution<'_> {
    fn thread(&self, thread: usize) -> String {
        format!("P{thread}")
    }

    fn site(&self, event: EventId) -> String {
        let lines = &self.threads[self.graph.events()[event as usize].thread].lines;
        let step = lines.iter().rfind(|&&(first, _)| first <= event);
        format!("line {}", step.expect("a step made the event").1)
    }

    fn location(&self, address: u64) -> String {
        self.test.program.locations[location_of(address)].clone()
    }

    fn value(&self, event: EventId) -> String {
        let value = Value::from_bits(self.graph.events()[event as usize].value);
        value.show(&self.test.program.locations)
    }
}

struct Tally<'a> {
    outcome: Outcome<'a>,
    /// The locations whose final values the test reads.
    tested: Vec<usize>,
    has_guesses: bool,
}

impl<'a> Tally<'a> {
    fn new(test: &'a Test, guesses: &[Guesses]) -> Self {
        let variables = test.observed.iter().chain(test.filter.variables());
        let tested = variables.filter_map(|variable| match *variable {
            Variable::Location { location, .. } => Some(location),
            Variable::Register { .. } => None,
        });
        Self {
            outcome: Outcome {
                test,
                states: Default::default(),
                meeting: 0,
                failing: 0,
                flags: Default::default(),
                witness: None,
                racy: None,
                bad_addresses: Default::default(),
            },
            tested: tested.collect(),
            has_guesses: guesses.iter().flatten().any(|it| !it.is_empty()),
        }
    }

    fn add(&mut self, execution: &Execution<'_>) -> Result<()> {
        let (outcome, test) = (&mut self.outcome, execution.test);
        let value = |variable: &Variable| execution.final_value(variable);
        if !test.filter.holds(&value) || self.has_guesses && execution.has_circular_value() {
            return Ok(());
        }
        let faults = execution.threads.iter().filter_map(|thread| thread.fault);
        match faults.max() {
            None => {}
            Some(Fault::Unsolvable) => return Ok(()),
            Some(Fault::BadAddress { line }) => {
                outcome.bad_addresses.insert(line);
                return Ok(());
            }
            Some(Fault::Undefined { line }) => {
                let message = "this can divide by zero, or use a pointer as a number";
                return Err(Error::at(line, message));
            }
        }

        let mut state = Vec::from_iter(test.observed.iter().map(value));
        renumber_thin_air(&mut state);
        outcome.states.insert(state);
        flags::raise(execution.graph, &self.tested, &mut outcome.flags);
        if !execution.races.is_empty() && outcome.flags.insert("data-race") {
            outcome.racy = Some(execution.draw());
        }
        let holds = test.condition.holds(&value);
        outcome.meeting += u64::from(holds);
        outcome.failing += u64::from(!holds);
        if holds != (test.quantifier == Quantifier::ForAll) {
            outcome.witness.get_or_insert_with(|| execution.draw());
        }
        Ok(())
    }
}

/// The numbers tell only which of these values are equal.
fn renumber_thin_air(state: &mut [Value]) {
    let mut seen = Vec::new();
    for value in state.iter_mut().filter(|value| value.is_thin_air()) {
        if !seen.contains(value) {
            seen.push(*value);
        }
        let earlier = seen.iter().take_while(|&other| other != value).count();
        *value = Value::ThinAir(earlier as u32 + 1);
    }
}
