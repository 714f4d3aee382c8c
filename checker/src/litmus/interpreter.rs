//! Runs a thread's instructions for the explorer, and tracks dependencies as herd7 does.
//!
//! | dependency | on the loads that |
//! |---|---|
//! | address, data | the value was computed from, even by `r ^ r` |
//! | control | the condition of each enclosing `if` was computed from, or that decided to assign one of its registers |

use super::program::{Action, Instruction, Loads, Operation, Program, Register, Thread, members};
use super::value::Value;
use crate::lkmm::{Access, Deps, EventId, Explorer, Fence, Op, Role};

/// herd7 keeps a lock's state apart from what ordinary accesses to it see, and gives an unlock
/// with no lock no effect on either. So each location has three addresses.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Space {
    Data,
    Lock,
    StrayUnlock,
}

impl Space {
    pub(super) fn address(self, location: usize) -> u64 {
        (self as u64) << 32 | location as u64
    }
}

pub(super) fn location_of(address: u64) -> usize {
    address as u32 as usize
}

/// Why an execution does not count, from the least decisive reason to the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fault {
    Undefined {
        line: usize,
    },
    BadAddress {
        line: usize,
    },
    /// It computes with a value out of thin air.
    Unsolvable,
}

#[derive(Clone, Copy)]
struct Tracked {
    value: Value,
    /// The loads that it was computed from.
    data: Loads,
    /// The loads that decided to assign it.
    control: Loads,
}

impl From<Value> for Tracked {
    fn from(value: Value) -> Self {
        Self {
            value,
            data: 0,
            control: 0,
        }
    }
}

pub(super) struct Interpreter<'a> {
    program: &'a Program,
    id: usize,
    thread: &'a Thread,
    /// For each operation, the values to promise it.
    guesses: &'a [Vec<u64>],
    next: usize,
    registers: Vec<Tracked>,
    /// Each enclosing `if`: where it ends, and the loads that control what is inside it.
    branches: Vec<(usize, Loads)>,
    /// The first event of each operation that has run.
    events: Vec<EventId>,
    held_locks: Vec<usize>,
    /// The line of each of this thread's steps that made events, by its first event.
    pub(super) lines: Vec<(EventId, usize)>,
    /// The thread runs on after one, since its later stores may be what avoids the fault.
    pub(super) fault: Option<Fault>,
    /// Room for an access's address, data and control dependencies.
    deps: [Vec<EventId>; 3],
}

impl<'a> Interpreter<'a> {
    pub(super) fn new(program: &'a Program, id: usize, guesses: &'a [Vec<u64>]) -> Self {
        Self {
            program,
            id,
            thread: &program.threads[id],
            guesses,
            next: 0,
            registers: Vec::new(),
            branches: Vec::new(),
            events: vec![0; guesses.len()],
            held_locks: Vec::new(),
            lines: Vec::new(),
            fault: None,
            deps: Default::default(),
        }
    }

    pub(super) fn restart(&mut self) {
        (self.next, self.fault) = (0, None);
        self.registers.clear();
        let values = self.thread.registers.iter();
        self.registers.extend(values.copied().map(Tracked::from));
        self.branches.clear();
        self.held_locks.clear();
        self.lines.clear();
    }

    pub(super) fn value(&self, register: Register) -> Value {
        self.registers[register].value
    }

    /// Runs to the thread's end. `None` if the explorer stops it sooner, and then it can resume.
    pub(super) fn resume(&mut self, explorer: &mut Explorer) -> Option<()> {
        while let Some((instruction, line)) = self.thread.code.get(self.next) {
            while self.branches.last().is_some_and(|it| it.0 <= self.next) {
                self.branches.pop();
            }
            self.next = self.step(instruction, *line, explorer)?;
        }
        Some(())
    }

    /// Returns the next instruction's index.
    fn step(&mut self, step: &Instruction, line: usize, explorer: &mut Explorer) -> Option<usize> {
        match *step {
            Instruction::Copy { to, from } => {
                self.registers[to] = self.registers[from];
                self.registers[to].control |= self.control();
            }
            Instruction::Compute {
                to,
                operator,
                operands,
            } => {
                let [left, right] = operands.map(|register| self.registers[register]);
                let value = operator.apply(left.value, right.value);
                self.registers[to] = Tracked {
                    value: self.defined(value, [left.value, right.value], line),
                    data: left.data | right.data,
                    control: left.control | right.control,
                };
            }
            Instruction::Branch {
                condition,
                ref inputs,
                otherwise,
                end,
            } => {
                let inputs = inputs.iter().map(|&input| self.registers[input]);
                let control = inputs.fold(self.control(), |all, it| all | it.data | it.control);
                self.branches.push((end, control));
                match self.value(condition) {
                    Value::ZERO => return Some(otherwise),
                    Value::ThinAir(_) => self.fail(Fault::Unsolvable),
                    _ => {}
                }
            }
            Instruction::Jump(target) => return Some(target),
            Instruction::Fence(fence) => self.fence(fence, line, explorer)?,
            Instruction::SyncSrcu(pointer) => {
                if let Some(location) = self.target(pointer, line) {
                    let fence = Fence::SyncSrcu(Space::Data.address(location));
                    self.fence(fence, line, explorer)?;
                }
            }
            Instruction::Memory(ref operation) => {
                if let Some(location) = self.target(operation.address, line) {
                    self.access(operation, location, line, explorer)?;
                }
            }
        }
        Some(self.next + 1)
    }

    fn control(&self) -> Loads {
        self.branches.last().map_or(0, |&(_, loads)| loads)
    }

    fn fail(&mut self, fault: Fault) {
        self.fault = self.fault.max(Some(fault));
    }

    fn defined(&mut self, result: Option<Value>, operands: [Value; 2], line: usize) -> Value {
        result.unwrap_or_else(|| {
            self.fail(match operands.iter().any(|value| value.is_thin_air()) {
                true => Fault::Unsolvable,
                false => Fault::Undefined { line },
            });
            Value::ZERO
        })
    }

    fn target(&mut self, pointer: Register, line: usize) -> Option<usize> {
        match self.value(pointer) {
            Value::ThinAir(_) => self.fail(Fault::Unsolvable),
            value if value.target().is_none() => self.fail(Fault::BadAddress { line }),
            _ => {}
        }
        self.value(pointer).target()
    }

    fn list(&mut self, sets: [Loads; 3]) {
        for (list, loads) in self.deps.iter_mut().zip(sets) {
            list.clear();
            list.extend(members(loads).map(|number| self.events[number]));
        }
    }

    fn listed(&self) -> Deps<'_> {
        let [address, data, control] = &self.deps;
        Deps {
            address,
            data,
            control,
        }
    }

    fn fence(&mut self, fence: Fence, line: usize, explorer: &mut Explorer) -> Option<()> {
        self.list([0, 0, self.control()]);
        let event = explorer.fence(self.id, fence, self.listed())?;
        self.lines.push((event, line));
        Some(())
    }

    fn access(
        &mut self,
        operation: &Operation,
        location: usize,
        line: usize,
        explorer: &mut Explorer,
    ) -> Option<()> {
        let (action, own) = (operation.action, 1 << operation.number);
        let [pointer, operand, comparand] =
            [operation.address, operation.operand, operation.comparand]
                .map(|register| self.registers[register]);
        // The write of an arithmetic update depends on its own read, which is the next event.
        self.events[operation.number] = explorer.graph().events().len() as EventId;
        let modified = action.operator().map_or(0, |_| own);
        self.list([pointer.data, operand.data | modified, self.control()]);

        let update = |old| {
            let old = Value::from_bits(old);
            let new = action.stored(old, operand.value).unwrap_or(Value::ZERO);
            action.succeeds(old, comparand.value).then(|| new.to_bits())
        };
        let op = match action {
            Action::Lock => Op::Await(&update),
            _ if !action.writes() => Op::Load,
            _ if !action.reads() => Op::Store(operand.value.to_bits()),
            _ => Op::Update(&update),
        };
        let (space, role) = match action {
            Action::Unlock if !self.held_locks.contains(&location) => {
                (Space::StrayUnlock, Role::Lock)
            }
            _ if action.is_on_lock() => (Space::Lock, Role::Lock),
            Action::SrcuLock | Action::SrcuUnlock => (Space::Data, Role::Srcu),
            _ => (Space::Data, Role::Data),
        };
        let access = Access {
            initial: match space {
                Space::Data => self.program.memory[location].to_bits(),
                Space::Lock | Space::StrayUnlock => 0,
            },
            role,
            deps: self.listed(),
            may_fail: action.may_fail(),
            guesses: &self.guesses[operation.number],
            ..Access::new(space.address(location), op, operation.order)
        };
        let done = explorer.access(self.id, &access)?;
        self.lines.push((done.event, line));

        let old = Value::from_bits(done.value);
        let succeeded = action.succeeds(old, comparand.value);
        if action.may_fail() && (old.is_thin_air() || comparand.value.is_thin_air()) {
            self.fail(Fault::Unsolvable);
        }
        let new = match succeeded {
            true => self.defined(
                action.stored(old, operand.value),
                [old, operand.value],
                line,
            ),
            false => old,
        };
        match action {
            Action::Lock | Action::TryLock if succeeded => self.held_locks.push(location),
            Action::Unlock => self.held_locks.retain(|&held| held != location),
            _ => {}
        }
        let (value, input) = match action {
            Action::Modify(_) => (new, operand),
            Action::FetchModify(_) => (old, operand),
            Action::AddUnless | Action::TryLock => (Value::Int(succeeded.into()), comparand),
            _ => (old, Value::ZERO.into()),
        };
        self.registers[operation.result] = Tracked {
            value,
            data: input.data | own,
            control: input.control,
        };
        Some(())
    }
}
