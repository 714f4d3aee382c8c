//! What each operation may do in any execution, found by running each thread on sets of values
//! and down both sides of each branch.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::program::{Action, Instruction, Loads, Operation, Program, members};
use super::value::{Operator, Value};

/// A set with this many values may lack some numbers.
pub(super) const MAX_VALUES: usize = 64;

pub(super) type Values = BTreeSet<Value>;

fn add(set: &mut Values, more: impl IntoIterator<Item = Value>) {
    for value in more {
        if set.len() < MAX_VALUES || value.target().is_some() {
            set.insert(value);
        }
    }
}

fn combine(operator: Operator, left: &Values, right: &Values) -> Values {
    let results = |&left| right.iter().filter_map(move |&it| operator.apply(left, it));
    let mut all = Values::new();
    add(&mut all, left.iter().flat_map(results));
    all
}

/// The loads, of one thread, that can affect something.
#[derive(Clone, Copy, Default)]
pub(super) struct Causes {
    pub(super) all: Loads,
    /// Those that can do so with no dependency in LKMM's sense.
    pub(super) unseen: Loads,
}

impl Causes {
    /// For something that both affect. One dependency on a load is enough.
    fn and(self, other: Self) -> Self {
        let seen = self.all & !self.unseen | other.all & !other.unseen;
        let all = self.all | other.all;
        let unseen = all & !seen;
        Self { all, unseen }
    }

    /// For something that is either.
    fn or(self, other: Self) -> Self {
        Self {
            all: self.all | other.all,
            unseen: self.unseen | other.unseen,
        }
    }

    fn hidden(self) -> Self {
        let unseen = self.all;
        Self { unseen, ..self }
    }
}

#[derive(Clone, Default)]
struct Possible {
    values: Values,
    causes: Causes,
}

/// A location, and whether this is its state as a lock.
type Cell = (usize, bool);

pub(super) struct Site {
    pub(super) operation: Operation,
    pub(super) line: usize,
    cells: Vec<Cell>,
    /// What decides whether it happens, where, and what it stores.
    pub(super) causes: Causes,
    /// Whether what it reads may decide which events its thread has.
    pub(super) steers: bool,
    /// What other threads may store for it to read.
    pub(super) foreign: Values,
    /// What a later load of its own thread may get from it.
    stored: Possible,
}

impl Site {
    pub(super) fn reads_from(&self, store: &Self) -> bool {
        let may_alias = || self.cells.iter().any(|cell| store.cells.contains(cell));
        self.operation.action.reads() && store.operation.action.writes() && may_alias()
    }
}

/// What each thread may store in each cell.
type Stores = FxHashMap<Cell, FxHashMap<usize, Values>>;

/// Each thread's operations.
pub(super) fn survey(program: &Program) -> Vec<Vec<Site>> {
    let (mut stores, mut rounds) = (Stores::default(), 0);
    loop {
        let threads = 0..program.threads.len();
        let sites = Vec::from_iter(threads.map(|thread| Walk::run(program, thread, &stores)));
        let (mut found, mut relays) = (stores.clone(), 0);
        for (thread, own) in sites.iter().enumerate() {
            for store in own.iter().filter(|site| site.operation.action.writes()) {
                relays += usize::from(store.causes.all != 0);
                for &cell in &store.cells {
                    let values = found.entry(cell).or_default().entry(thread).or_default();
                    add(values, store.stored.values.iter().copied());
                }
            }
        }
        // A value passes through each store at most once.
        if found == stores || rounds > relays {
            return sites;
        }
        (stores, rounds) = (found, rounds + 1);
    }
}

struct Walk<'a> {
    program: &'a Program,
    thread: usize,
    stores: &'a Stores,
    registers: Vec<Possible>,
    sites: Vec<Site>,
    steering: Loads,
}

impl<'a> Walk<'a> {
    fn run(program: &'a Program, thread: usize, stores: &'a Stores) -> Vec<Site> {
        let constant = |&value| Possible {
            values: [value].into(),
            causes: Causes::default(),
        };
        let mut walk = Self {
            program,
            thread,
            stores,
            registers: program.threads[thread]
                .registers
                .iter()
                .map(constant)
                .collect(),
            sites: Vec::new(),
            steering: 0,
        };
        let mut branches = Vec::<(usize, Causes)>::new();
        for (index, &(ref instruction, line)) in program.threads[thread].code.iter().enumerate() {
            branches.retain(|&(end, _)| end > index);
            let control = branches.last().map_or(Causes::default(), |it| it.1);
            let registers = &mut walk.registers;
            match *instruction {
                Instruction::Copy { to, from } => {
                    let mut new = registers[from].clone();
                    if !branches.is_empty() {
                        add(&mut new.values, registers[to].values.iter().copied());
                        new.causes = new.causes.or(registers[to].causes).or(control.hidden());
                    }
                    registers[to] = new;
                }
                Instruction::Compute {
                    to,
                    operator,
                    operands,
                } => {
                    let [left, right] = operands.map(|register| &registers[register]);
                    registers[to] = Possible {
                        values: combine(operator, &left.values, &right.values),
                        causes: left.causes.and(right.causes),
                    };
                }
                Instruction::Branch { condition, end, .. } => {
                    walk.steering |= registers[condition].causes.all;
                    branches.push((end, control.and(registers[condition].causes)));
                }
                Instruction::Jump(_) | Instruction::Fence(_) | Instruction::SyncSrcu(_) => {}
                Instruction::Memory(operation) => walk.visit(operation, line, control),
            }
        }
        members(walk.steering).for_each(|load| walk.sites[load].steers = true);
        walk.sites
    }

    fn visit(&mut self, operation: Operation, line: usize, control: Causes) {
        let action = operation.action;
        let [pointer, operand, comparand] =
            [operation.address, operation.operand, operation.comparand]
                .map(|register| &self.registers[register]);
        let targets = pointer.values.iter().filter_map(|value| value.target());
        let mut site = Site {
            operation,
            line,
            cells: targets.map(|it| (it, action.is_on_lock())).collect(),
            causes: Causes::default(),
            steers: false,
            foreign: Values::new(),
            stored: Possible::default(),
        };
        let mut old = self.read(&mut site);
        old.causes = old.causes.and(pointer.causes);

        let mut deciders = control.and(pointer.causes).and(comparand.causes.hidden());
        if action.may_fail() {
            deciders = deciders.and(old.causes);
        }
        let new = match (action, action.operator()) {
            (_, Some(operator)) => Possible {
                values: combine(operator, &old.values, &operand.values),
                causes: old.causes.and(operand.causes),
            },
            (Action::Lock | Action::TryLock, _) => Possible {
                values: [Value::ONE].into(),
                causes: Causes::default(),
            },
            _ => operand.clone(),
        };
        self.steering |= deciders.all;
        site.causes = deciders.and(new.causes);
        site.stored = Possible {
            values: new.values.clone(),
            causes: new.causes.or(deciders.hidden()),
        };
        self.registers[operation.result] = match action {
            Action::Modify(_) => new,
            Action::AddUnless | Action::TryLock => Possible {
                values: [Value::ZERO, Value::ONE].into(),
                causes: old.causes.and(comparand.causes),
            },
            _ => old,
        };
        self.sites.push(site);
    }

    /// What the site may read. This also fills in its `foreign` values.
    fn read(&self, site: &mut Site) -> Possible {
        let mut old = Possible::default();
        old.causes.all = 1 << site.operation.number;
        for cell @ &(location, is_lock) in &site.cells {
            let initial = (!is_lock).then(|| self.program.memory[location]);
            add(&mut old.values, [initial.unwrap_or(Value::ZERO)]);
            let stores = self.stores.get(cell).into_iter().flatten();
            let others = stores.filter(|&(&thread, _)| thread != self.thread);
            add(&mut site.foreign, others.flat_map(|it| it.1).copied());
        }
        add(&mut old.values, site.foreign.iter().copied());
        for store in self.sites.iter().filter(|store| site.reads_from(store)) {
            add(&mut old.values, store.stored.values.iter().copied());
            old.causes = old.causes.or(store.stored.causes);
        }
        old
    }
}
