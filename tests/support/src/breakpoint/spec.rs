//! What a ledger is, if calls never overlap: the invariant, computed naively.

use kslots::breakpoint::{Class, Kind, Registers};

use super::{NAMES, TASKS};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Breakpoint {
    pub task: Option<usize>,
    pub cpu: Option<usize>,
    pub kind: Kind,
    pub weight: usize,
}

#[derive(Clone, Debug)]
pub enum Request {
    Reserve(usize, Breakpoint),
    Release(usize),
    Modify(usize, Kind, usize),
    /// The child, and the name of each parent and of its copy.
    Inherit(usize, Vec<(usize, usize)>),
    Exit(usize),
    /// The weight plays no part.
    Room(Breakpoint),
    InUse,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Done,
    Count(usize),
    /// The class, the CPU, its own weight and the tasks'.
    Full(Class, usize, usize, usize),
    Busy,
    NoSuchCpu,
    ZeroWeight,
    NoRegisters,
    NotInheritable,
    Exited,
    OutOfMemory,
}

#[derive(Clone, Debug)]
pub struct Spec {
    pub cpus: usize,
    pub registers: Registers,
    pub held: [Option<Breakpoint>; NAMES],
    pub exited: [bool; TASKS],
}

impl Spec {
    pub fn new(cpus: usize, registers: Registers) -> Self {
        Self {
            cpus,
            registers,
            held: [None; NAMES],
            exited: [false; TASKS],
        }
    }

    fn class(&self, kind: Kind) -> (Class, usize) {
        match (self.registers, kind) {
            (Registers::Shared(slots), _) => (Class::Shared, slots),
            (Registers::Separate { instruction, .. }, Kind::Instruction) => {
                (Class::Instruction, instruction)
            }
            (Registers::Separate { data, .. }, Kind::Data) => (Class::Data, data),
        }
    }

    fn live(&self) -> impl Iterator<Item = &Breakpoint> {
        let all = self.held.iter().flatten();
        all.filter(|held| held.task.is_none_or(|task| !self.exited[task]))
    }

    /// C(c) with no task, and T(t, c) with one.
    fn weight(&self, kind: Kind, task: Option<usize>, cpu: usize) -> usize {
        self.live()
            .filter(|held| self.class(held.kind) == self.class(kind))
            .filter(|held| held.task == task && held.cpu.is_none_or(|bound| bound == cpu))
            .map(|held| held.weight)
            .sum()
    }

    fn heaviest_task(&self, kind: Kind, cpu: usize) -> usize {
        (0..TASKS).fold(0, |most, task| self.weight(kind, Some(task), cpu).max(most))
    }

    /// Each kind and CPU for which the invariant does not hold.
    fn overfull(&self) -> impl Iterator<Item = (Kind, usize)> {
        let all = (0..self.cpus).flat_map(|cpu| [(Kind::Instruction, cpu), (Kind::Data, cpu)]);
        all.filter(|&(kind, cpu)| {
            self.weight(kind, None, cpu) + self.heaviest_task(kind, cpu) > self.class(kind).1
        })
    }

    fn fault(&self, new: &Breakpoint) -> Option<Outcome> {
        let faults = [
            (
                new.cpu.is_some_and(|cpu| cpu >= self.cpus),
                Outcome::NoSuchCpu,
            ),
            (self.class(new.kind).1 == 0, Outcome::NoRegisters),
            (new.weight == 0, Outcome::ZeroWeight),
            (
                new.task.is_some_and(|task| self.exited[task]),
                Outcome::Exited,
            ),
        ];
        faults.iter().find(|fault| fault.0).map(|fault| fault.1)
    }

    /// Judges a request of `task`, or of a CPU, to put these breakpoints under these names.
    fn put(&mut self, task: Option<usize>, new: &[(usize, Breakpoint)], outcome: Outcome) -> bool {
        if let Some(fault) = new.iter().find_map(|(_, new)| self.fault(new)) {
            return outcome == fault;
        }
        let mut after = self.clone();
        new.iter()
            .for_each(|&(name, new)| after.held[name] = Some(new));
        if after.overfull().next().is_none() {
            *self = after;
            return outcome == Outcome::Done;
        }
        after.overfull().any(|(kind, cpu)| {
            let tasks = match task {
                Some(_) => self.weight(kind, task, cpu),
                None => self.heaviest_task(kind, cpu),
            };
            outcome == Outcome::Full(self.class(kind).0, cpu, self.weight(kind, None, cpu), tasks)
        })
    }

    fn room(&self, asked: Breakpoint) -> Outcome {
        let mut after = self.clone();
        let name = self
            .held
            .iter()
            .position(Option::is_none)
            .expect("a free name");
        let fits = |&weight: &usize| {
            after.held[name] = Some(Breakpoint { weight, ..asked });
            after.overfull().next().is_none()
        };
        let fault = self.fault(&Breakpoint { weight: 1, ..asked });
        fault.unwrap_or_else(|| Outcome::Count((1..).take_while(fits).count()))
    }

    /// Takes the request's effect, or returns false if it could not have that outcome now.
    pub fn allows(&mut self, request: &Request, outcome: Outcome) -> bool {
        let named = |name: usize| self.held[name].expect("the name is held");
        match *request {
            Request::Reserve(name, new) => self.put(new.task, &[(name, new)], outcome),
            Request::Modify(name, kind, weight) => {
                let new = Breakpoint {
                    kind,
                    weight,
                    ..named(name)
                };
                self.put(new.task, &[(name, new)], outcome)
            }
            Request::Inherit(child, ref pairs) => {
                let task = Some(child);
                let copy = |&(parent, name)| {
                    (
                        name,
                        Breakpoint {
                            task,
                            ..named(parent)
                        },
                    )
                };
                if pairs.iter().any(|pair| named(pair.0).task.is_none()) {
                    outcome == Outcome::NotInheritable
                } else if self.exited[child] {
                    outcome == Outcome::Exited
                } else {
                    self.put(task, &Vec::from_iter(pairs.iter().map(copy)), outcome)
                }
            }
            Request::Release(name) => self.held[name].take().is_some() && outcome == Outcome::Done,
            Request::Exit(task) => {
                self.exited[task] = true;
                outcome == Outcome::Done
            }
            Request::Room(asked) => outcome == self.room(asked),
            Request::InUse => outcome == Outcome::Count(self.live().count().min(1)),
        }
    }
}
