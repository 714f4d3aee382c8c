//! Reads bytes as requests, and holds the Rust and the C to the specification. This is the whole
//! body of the property test. The fuzz target reads its requests in the same way.

use std::cell::Cell;

use kslots::breakpoint::{Kind, Registers};
use kslots::platform::Platform;
use kslots_c::{breakpoint::NATIVE, script};

use super::c::C;
use super::rust::Rust;
use super::spec::{Breakpoint, Outcome, Request, Spec};
use super::{NAMES, Subject, TASKS};

thread_local!(static CPU: Cell<usize> = const { Cell::new(0) });

enum ScriptedCpu {}

// SAFETY: only the CPU number differs from the defaults.
unsafe impl Platform for ScriptedCpu {
    fn cpu() -> usize {
        CPU.get()
    }
}

pub struct Dice<'a>(pub std::slice::Iter<'a, u8>);

impl Dice<'_> {
    fn below(&mut self, limit: usize) -> usize {
        self.0.next().map_or(0, |&byte| usize::from(byte) % limit)
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    fn breakpoint(&mut self, cpus: usize) -> Breakpoint {
        let (task, cpu) = (Some(self.below(TASKS)), Some(self.below(8 * cpus + 1) / 8));
        let (task, cpu) = self.pick(&[(task, None), (task, cpu), (task, cpu), (None, cpu)]);
        Breakpoint {
            task,
            cpu,
            kind: self.pick(&[Kind::Instruction, Kind::Data]),
            weight: self.pick(&[
                1,
                1,
                1,
                1,
                1,
                1,
                1,
                2,
                2,
                2,
                3,
                15,
                32,
                257,
                u32::MAX as usize,
                0,
            ]),
        }
    }

    pub fn registers(&mut self) -> Registers {
        const SIZES: [usize; 8] = [4, 4, 4, 6, 2, 1, 32, 0];
        let (instruction, data) = (self.pick(&SIZES), self.pick(&SIZES));
        self.pick(&[
            Registers::Shared(data),
            Registers::Separate { instruction, data },
        ])
    }

    /// A request that names no breakpoint of `except`.
    pub fn request(&mut self, spec: &Spec, except: &[usize]) -> Request {
        // The last name stays free, for the specification's own use.
        let (held, free): (Vec<_>, Vec<_>) = (0..NAMES - 1)
            .filter(|name| !except.contains(name))
            .partition(|&name| spec.held[name].is_some());
        let new = self.breakpoint(spec.cpus);
        match self.below(64) {
            0..24 if !free.is_empty() => Request::Reserve(free[0], new),
            0..36 if !held.is_empty() => Request::Release(self.pick(&held)),
            36..46 if !held.is_empty() => Request::Modify(self.pick(&held), new.kind, new.weight),
            46..54 if !held.is_empty() => {
                let names = free.iter().take(self.below(5));
                let pairs = names.map(|&name| (self.pick(&held), name)).collect();
                Request::Inherit(self.below(TASKS), pairs)
            }
            54 => Request::Exit(self.below(TASKS)),
            55 | 56 => Request::InUse,
            _ => Request::Room(new),
        }
    }
}

/// Panics at the first answer that the specification does not allow. Returns them all.
pub fn play(bytes: &[u8]) -> Vec<(Request, Outcome)> {
    let mut dice = Dice(bytes.iter());
    let (cpus, registers) = (1 + dice.below(5), dice.registers());

    script::set_cpus(Some(cpus as u32));
    let (rust, c) = (
        Rust::<ScriptedCpu>::new(cpus, registers),
        C::new(&NATIVE, registers).unwrap(),
    );
    let mut history = Vec::new();
    let mut step = |spec: &mut Spec, request: Request, wait| {
        let outcome = rust.run(&request, wait);
        assert_eq!(
            c.run(&request, wait),
            outcome,
            "the C differs on {request:?} in {spec:?}"
        );
        assert!(
            spec.allows(&request, outcome),
            "{request:?} gave {outcome:?} in {spec:?}"
        );
        history.push((request, outcome));
    };

    let mut spec = Spec::new(cpus, registers);
    while dice.0.len() > 0 {
        // The CPU number is a hint, so it may be past the count.
        CPU.set(dice.below(cpus + 2));
        script::set_cpu(Some(CPU.get() as u16));
        let request = dice.request(&spec, &[]);
        step(&mut spec, request, dice.below(4) != 0);
    }
    for name in 0..NAMES {
        if spec.held[name].is_some() {
            step(&mut spec, Request::Release(name), true);
        }
    }
    step(&mut spec, Request::InUse, true);
    history
}
