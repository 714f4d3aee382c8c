//! The C ledger as a subject.

use std::ptr::null_mut;

use kslots::breakpoint::{Class, Kind, Registers};
use kslots_c::breakpoint::{Api, Handle, Refusal};

use super::spec::{Breakpoint, Outcome, Request};
use super::{NAMES, Subject, TASKS};

pub struct C {
    api: &'static Api,
    pub ledger: Handle,
    pub tasks: [Handle; TASKS],
    pub held: [Handle; NAMES],
}

// SAFETY: the header's calls work from any thread.
unsafe impl Sync for C {}

impl C {
    /// For as many CPUs as the build of `api` has. The error is a negative `errno`.
    pub fn new(api: &'static Api, registers: Registers) -> Result<Self, i32> {
        let (first, data) = match registers {
            Registers::Shared(shared) => (shared, -1),
            Registers::Separate { instruction, data } => (instruction, data as i32),
        };
        let mut ledger = null_mut();
        // SAFETY: `ledger` is a valid place for the result.
        match unsafe { (api.create)(&mut ledger, first as u32, data) } {
            0 => Ok(Self {
                api,
                ledger,
                // SAFETY: the ledger is live.
                tasks: std::array::from_fn(|_| unsafe { (api.new_task)(ledger) }),
                held: std::array::from_fn(|_| (api.new_breakpoint)()),
            }),
            error => Err(error),
        }
    }

    fn call(&self, request: &Request, why: &mut Refusal, wait: bool) -> i32 {
        let Self {
            api,
            ledger,
            tasks,
            held,
        } = *self;
        let task = |of: Breakpoint| of.task.map_or(null_mut(), |task| tasks[task]);
        let cpu = |of: Breakpoint| of.cpu.map_or(-1, |cpu| cpu as i32);
        let number = |kind| u32::from(kind == Kind::Data);
        // SAFETY: every handle is live, and is of the kind that its place takes.
        unsafe {
            match *request {
                Request::Reserve(name, new) => {
                    let (kind, weight) = (number(new.kind), new.weight as u32);
                    (api.reserve)(
                        ledger,
                        held[name],
                        task(new),
                        cpu(new),
                        kind,
                        weight,
                        why,
                        wait,
                    )
                }
                Request::Release(name) => (api.release)(ledger, held[name], wait),
                Request::Modify(name, kind, weight) => {
                    (api.modify)(ledger, held[name], number(kind), weight as u32, why, wait)
                }
                Request::Inherit(child, ref pairs) => {
                    let (from, to): (Vec<_>, Vec<_>) = pairs
                        .iter()
                        .map(|pair| (held[pair.0], held[pair.1]))
                        .unzip();
                    let count = pairs.len() as u32;
                    (api.inherit)(
                        ledger,
                        tasks[child],
                        to.as_ptr(),
                        from.as_ptr(),
                        count,
                        why,
                        wait,
                    )
                }
                Request::Exit(task) => (api.exit)(tasks[task], wait),
                Request::Room(of) => (api.room)(ledger, task(of), cpu(of), number(of.kind), wait),
                Request::InUse => (api.in_use)(ledger, wait),
            }
        }
    }
}

impl Subject for C {
    fn run(&self, request: &Request, wait: bool) -> Outcome {
        let mut why = Refusal::default();
        match -self.call(request, &mut why, wait) {
            count @ ..=0 if matches!(request, Request::Room(_) | Request::InUse) => {
                Outcome::Count(-count as usize)
            }
            0 => Outcome::Done,
            libc::ENOSPC => Outcome::Full(
                [Class::Shared, Class::Instruction, Class::Data][why.class as usize],
                why.cpu as usize,
                why.cpu_weight as usize,
                why.task_weight as usize,
            ),
            libc::EBUSY => Outcome::Busy,
            libc::ERANGE => Outcome::NoSuchCpu,
            libc::EINVAL => Outcome::ZeroWeight,
            libc::ENODEV => Outcome::NoRegisters,
            libc::EPERM => Outcome::NotInheritable,
            libc::ESRCH => Outcome::Exited,
            other => panic!("errno {other}"),
        }
    }
}

impl Drop for C {
    fn drop(&mut self) {
        // SAFETY: each is live, and nothing uses it after this.
        unsafe {
            self.tasks
                .iter()
                .chain(&self.held)
                .for_each(|&memory| (self.api.free)(memory));
            (self.api.destroy)(self.ledger);
        }
    }
}
