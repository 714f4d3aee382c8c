//! The Rust ledger as a subject.

use std::cell::RefCell;

use kslots::breakpoint::{Builder, Ledger, Registers, RequestError, Reservation, Target, Task};
use kslots::platform::Platform;

use super::spec::{Breakpoint, Outcome, Request};
use super::{NAMES, Subject, TASKS};
use crate::placed::Placed;

/// The fields drop in this order.
pub struct Rust<P: Platform> {
    held: [RefCell<Option<Reservation<'static, P>>>; NAMES],
    tasks: [Placed<Task<'static, P>, P>; TASKS],
    ledger: Placed<Ledger<P>, P>,
}

impl<P: Platform> Rust<P> {
    pub fn new(cpus: usize, registers: Registers) -> Self {
        let ledger = Placed::new(
            Builder::new()
                .platform()
                .cpus(cpus)
                .build(registers)
                .unwrap(),
        );
        Self {
            held: Default::default(),
            tasks: std::array::from_fn(|_| Placed::new(ledger.get().task())),
            ledger,
        }
    }

    fn target(&self, breakpoint: Breakpoint) -> Target<'static, P> {
        match (breakpoint.task, breakpoint.cpu) {
            (Some(task), Some(cpu)) => Target::task_on(self.tasks[task].get(), cpu),
            (Some(task), None) => Target::task(self.tasks[task].get()),
            (None, cpu) => Target::cpu(cpu.unwrap()),
        }
    }

    fn inherit(
        &self,
        child: usize,
        pairs: &[(usize, usize)],
        wait: bool,
    ) -> Result<(), RequestError> {
        let (ledger, child) = (self.ledger.get(), self.tasks[child].get());
        let parents = Vec::from_iter(pairs.iter().map(|pair| self.held[pair.0].borrow()));
        let parents = parents.iter().map(|parent| parent.as_ref().unwrap());
        let mut copies = Vec::new();
        let result = match wait {
            true => ledger.inherit(child, parents, &mut copies),
            false => ledger.try_inherit(child, parents, &mut copies),
        };
        assert_eq!(copies.len(), result.map_or(0, |()| pairs.len()));
        for (pair, copy) in pairs.iter().zip(copies) {
            self.held[pair.1].replace(Some(copy));
        }
        result
    }

    fn attempt(&self, request: &Request, wait: bool) -> Result<Outcome, RequestError> {
        let ledger = self.ledger.get();
        match *request {
            Request::Reserve(name, new) => {
                let reserve = if wait {
                    Ledger::reserve
                } else {
                    Ledger::try_reserve
                };
                let held = reserve(ledger, self.target(new), new.kind, new.weight)?;
                assert_eq!(
                    (held.cpu(), held.kind(), held.weight()),
                    (new.cpu, new.kind, new.weight)
                );
                self.held[name].replace(Some(held));
            }
            Request::Release(name) if wait => drop(self.held[name].take()),
            Request::Release(name) => {
                if let Err(held) = self.held[name].take().unwrap().try_release() {
                    self.held[name].replace(Some(held));
                    return Err(RequestError::Busy);
                }
            }
            Request::Modify(name, kind, weight) => {
                let modify = if wait {
                    Reservation::modify
                } else {
                    Reservation::try_modify
                };
                modify(self.held[name].borrow_mut().as_mut().unwrap(), kind, weight)?;
            }
            Request::Inherit(child, ref pairs) => self.inherit(child, pairs, wait)?,
            Request::Exit(task) if wait => self.tasks[task].get().exit(),
            Request::Exit(task) => self.tasks[task].get().try_exit()?,
            Request::Room(asked) => {
                let room = if wait { Ledger::room } else { Ledger::try_room };
                return room(ledger, self.target(asked), asked.kind).map(Outcome::Count);
            }
            Request::InUse if wait => return Ok(Outcome::Count(ledger.in_use().into())),
            Request::InUse => return Ok(Outcome::Count(ledger.try_in_use()?.into())),
        }
        Ok(Outcome::Done)
    }
}

impl<P: Platform> Subject for Rust<P> {
    fn run(&self, request: &Request, wait: bool) -> Outcome {
        self.attempt(request, wait)
            .unwrap_or_else(|error| match error {
                RequestError::NoSpace(full) => {
                    Outcome::Full(full.class, full.cpu, full.cpu_weight, full.task_weight)
                }
                RequestError::Busy => Outcome::Busy,
                RequestError::NoSuchCpu { .. } => Outcome::NoSuchCpu,
                RequestError::ZeroWeight => Outcome::ZeroWeight,
                RequestError::NoRegisters(_) => Outcome::NoRegisters,
                RequestError::NotInheritable => Outcome::NotInheritable,
                RequestError::Exited => Outcome::Exited,
                RequestError::OutOfMemory => Outcome::OutOfMemory,
                other => panic!("{other}"),
            })
    }
}
