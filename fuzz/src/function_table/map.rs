//! A lookup gives a value that its function had during the call, whatever is being written.

use std::cell::{Cell, RefCell};

use super::faults;
use crate::machine::Machine;
use kslots_support::function_table::Map;

/// So few that two writes never retire enough to wait for the lookup that they interrupt.
const FUNCTIONS: usize = 160;
const WRITES_IN_A_LOOKUP: usize = 2;

#[derive(Clone)]
struct Function {
    /// Each value that it has had, and then the one that an unfinished write is giving it.
    values: Vec<Option<u64>>,
    /// Which of them is the last finished write's.
    settled: usize,
    index: Option<u32>,
}

struct Run<'a, M> {
    machine: &'a Machine<'a>,
    map: M,
    /// A function's address is its number times this.
    spacing: usize,
    functions: RefCell<Vec<Function>>,
    serial: Cell<u64>,
    /// How many more writes may begin. While one runs, none may.
    writes_left: Cell<usize>,
    saw_unfinished: Cell<bool>,
}

impl<M: Map> Run<'_, M> {
    fn value(&self, number: usize) -> Option<u64> {
        let function = &self.functions.borrow()[number];
        function.values[function.settled]
    }

    fn interrupt(&self) {
        match self.writes_left.get() > 0 && self.machine.dice.rarely(2) {
            true => self.write(false),
            false => self.look_up(),
        }
    }

    fn look_up(&self) {
        let dice = &self.machine.dice;
        let number = dice.below(FUNCTIONS);
        let Function {
            settled,
            index: own,
            ..
        } = self.functions.borrow()[number];
        let index = dice.pick(&[
            None,
            None,
            own,
            Some(dice.below(256) as u32),
            Some(u32::MAX),
        ]);
        let get = || self.map.get(index, number * self.spacing);
        let found = self.machine.call(|| self.interrupt(), get);
        self.machine.note(found);
        let function = &self.functions.borrow()[number];
        let values = &function.values[settled..];
        if index.is_none() || index == own {
            assert!(values.contains(&found), "{found:?} is not in {values:?}");
        } else {
            // It has this index only if it has been inserted meanwhile.
            assert!(
                found.is_none() || values[1..].contains(&found),
                "found by another's index"
            );
        }
        if found.is_some() && !function.values[..=function.settled].contains(&found) {
            self.saw_unfinished.set(true);
        }
    }

    /// Mostly a batch that can succeed.
    fn batch(&self, present: bool) -> Vec<usize> {
        let dice = &self.machine.dice;
        let (first, count) = (dice.below(FUNCTIONS), dice.pick(&[1, 1, 2, 5, 20, 90, 0]));
        let all = (first..FUNCTIONS).chain(0..first);
        let fitting = all.filter(|&number| number > 0 && self.value(number).is_some() == present);
        let mut numbers: Vec<_> = fitting.take(count).collect();
        if dice.rarely(6) {
            numbers.insert(dice.below(numbers.len() + 1), dice.below(FUNCTIONS));
        }
        numbers
    }

    /// Short of memory, a removal waits for readers, so one that overtakes a lookup must not starve.
    fn write(&self, may_starve: bool) {
        let (machine, writes_left) = (self.machine, self.writes_left.take());
        let (present, stays) = machine
            .dice
            .pick(&[(false, true), (true, true), (true, false)]);
        let numbers = self.batch(present);
        let addresses = Vec::from_iter(numbers.iter().map(|number| number * self.spacing));
        let first = self
            .serial
            .replace(self.serial.get() + numbers.len() as u64);
        let entries = Vec::from_iter(addresses.iter().copied().zip(first..));
        let mut faults = faults(&addresses);
        if numbers
            .iter()
            .any(|&number| self.value(number).is_some() != present)
        {
            faults.push(if present { libc::ENOENT } else { libc::EEXIST });
        }
        let changed = if faults.is_empty() { &numbers[..] } else { &[] };
        for (&number, value) in changed.iter().zip(first..) {
            self.functions.borrow_mut()[number]
                .values
                .push(stays.then_some(value));
        }

        let write = || match (present, stays) {
            (false, _) => self.map.insert(&entries),
            (_, true) => self.map.replace(&entries),
            (_, false) => self.map.remove(&addresses),
        };
        self.saw_unfinished.set(false);
        let call = || machine.call(|| self.look_up(), write);
        let (outcome, short) = match may_starve {
            true => machine.short_of_memory(call),
            false => (call(), false),
        };
        machine.note(outcome);
        match outcome {
            Ok(()) => assert!(faults.is_empty(), "a bad batch was accepted: {faults:?}"),
            Err(libc::ENOMEM) => assert!(short && stays && !self.saw_unfinished.get()),
            Err(errno) => assert!(faults.contains(&errno), "{errno} is not in {faults:?}"),
        }
        for &number in changed {
            let function = &mut self.functions.borrow_mut()[number];
            function.settled += usize::from(outcome.is_ok());
            function.values.truncate(function.settled + 1);
            if !(present && stays) {
                function.index = self.map.index_of(number * self.spacing);
                machine.note(function.index);
            }
        }
        self.writes_left.set(writes_left - 1);
    }

    fn audit(&self) {
        let mut wanted = Vec::new();
        for (number, function) in self.functions.borrow().iter().enumerate() {
            let (address, value) = (number * self.spacing, self.value(number));
            assert_eq!(self.map.index_of(address), function.index, "an index moved");
            assert_eq!(self.map.get(function.index, address), value);
            wanted.extend(value.map(|value| (address, value)));
        }
        let mut entries = self.map.entries();
        entries.sort_unstable();
        assert_eq!((self.map.count(), entries), (wanted.len(), wanted));
    }
}

pub fn run<M: Map>(machine: &Machine) {
    let dice = &machine.dice;
    let absent = Function {
        values: vec![None],
        settled: 0,
        index: None,
    };
    let run = Run {
        machine,
        map: M::new(dice.below(256) as u64),
        spacing: (1 + dice.below(256)) << dice.below(48),
        functions: RefCell::new(vec![absent; FUNCTIONS]),
        serial: Cell::new(1),
        writes_left: Cell::new(0),
        saw_unfinished: Cell::new(false),
    };
    while !dice.is_spent() {
        machine.wander();
        run.writes_left.set(WRITES_IN_A_LOOKUP);
        match dice.below(16) {
            0..8 => run.write(true),
            8..15 => {
                run.map.synchronize();
                run.look_up();
            }
            _ => run.audit(),
        }
    }
    run.audit();
}
