//! Threads share a few tasks and CPU 0, and a shadow of what they hold must never overflow.

use std::process;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use kslots::breakpoint::{Kind, Ledger, Registers, RequestError, Target, Task};

use crate::Context;

const REGISTERS: usize = 4;
const TASKS: usize = 4;

pub fn ledger() -> Ledger {
    Ledger::new(Registers::Shared(REGISTERS)).unwrap()
}

pub struct Soak<'a> {
    ledger: &'a Ledger,
    tasks: [Task<'a>; TASKS],
    /// A byte for each task's weight on CPU 0, and then one for that CPU's own.
    shadow: AtomicU64,
    refusals: AtomicU64,
    process: u32,
}

impl<'a> Soak<'a> {
    pub fn new(ledger: &'a Ledger) -> Self {
        Self {
            ledger,
            tasks: std::array::from_fn(|_| ledger.task()),
            shadow: AtomicU64::new(0),
            refusals: AtomicU64::new(0),
            process: process::id(),
        }
    }

    /// Whose byte a request counts in, and its target.
    fn target(&self, random: u64) -> (usize, Target<'_>) {
        let task = (random >> 16) as usize % TASKS;
        match random >> 24 & 255 {
            0 => (TASKS, Target::cpu(0)),
            1..16 => (task, Target::task_on(&self.tasks[task], 0)),
            _ => (task, Target::task(&self.tasks[task])),
        }
    }

    pub fn hold(&self, context: &Context, random: u64) {
        let ((owner, target), weight) = (self.target(random), 1 + (random >> 32 & 1));
        context.breakpoint.add(1);
        let _held = match self.ledger.reserve(target, Kind::Data, weight as usize) {
            Err(RequestError::NoSpace(_)) => {
                self.refusals.fetch_add(1, Relaxed);
                return;
            }
            held => held.unwrap(),
        };
        let share = weight << (8 * owner);
        let weights = (self.shadow.fetch_add(share, Relaxed) + share).to_le_bytes();
        let fullest = weights[..TASKS].iter().max().unwrap() + weights[TASKS];
        assert!(usize::from(fullest) <= REGISTERS, "admitted: {weights:?}");
        self.shadow.fetch_sub(share, Relaxed);
        context.breakpoint.add(1);
    }

    /// A handler only asks: a release may be busy, for as long as the handler keeps its thread.
    pub fn ask(&self, context: &Context, random: u64) {
        let room = self.ledger.try_room(self.target(random).1, Kind::Data);
        match room {
            Err(RequestError::ForkedDuringRequest) => assert_ne!(process::id(), self.process),
            _ => assert!(matches!(room, Ok(0..=REGISTERS) | Err(RequestError::Busy))),
        }
        context.breakpoint.add(1);
    }

    pub fn audit(&self) -> String {
        assert!(!self.ledger.in_use(), "a register is lost");
        let targets = self.tasks.iter().map(Target::task);
        for target in targets.chain((0..self.ledger.cpus()).map(Target::cpu)) {
            assert_eq!(self.ledger.room(target, Kind::Data).unwrap(), REGISTERS);
        }
        let refusals = self.refusals.load(Relaxed);
        format!("never overfull, and all {REGISTERS} registers are back; {refusals} refusals")
    }
}
