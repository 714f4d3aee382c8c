//! Values to offer to loads, for the executions that justify themselves.
//!
//! The explorer lets a load read a later store once some execution has made that store. A store
//! that happens only because of that very read is never made. LKMM allows such a cycle if one of
//! its steps is no dependency in LKMM's sense: it has a plain access, or it goes through a register
//! that an `if` may assign, through a `cmpxchg()`'s expected value, or through a store that its own
//! thread reads back. An `if` that assigns a register can also remove a dependency that would
//! have forbidden its own load's value.
//!
//! This finds the loads that start such steps, and what their locations can hold, by running each
//! thread on sets of values and down both sides of each branch.

use std::collections::BTreeSet;

use super::program::{Action, Instruction, Loads, Operation, Program, Thread, members};
use super::value::{Operator, Value};
use crate::lkmm::Order;

/// The most values that one set keeps.
pub(super) const MAX_VALUES: usize = 64;

pub(super) struct Guesses {
    /// For each operation of each thread.
    pub(super) values: Vec<Vec<Vec<u64>>>,
    /// The line of a load that may need more than [`MAX_VALUES`].
    pub(super) incomplete: Option<usize>,
}

type Values = BTreeSet<Value>;

fn combine(operator: Operator, left: &Values, right: &Values) -> Values {
    let results = |&left| right.iter().filter_map(move |&it| operator.apply(left, it));
    let mut all = Values::new();
    add(&mut all, left.iter().flat_map(results));
    all
}

fn add(set: &mut Values, more: impl IntoIterator<Item = Value>) {
    for value in more {
        if set.len() < MAX_VALUES || value.target().is_some() {
            set.insert(value);
        }
    }
}

/// The loads that can affect something.
#[derive(Clone, Copy, Default)]
struct Causes {
    all: Loads,
    /// Those on which LKMM sees a dependency whenever they do.
    seen: Loads,
}

impl Causes {
    fn or(self, other: Self) -> Self {
        Self {
            all: self.all | other.all,
            seen: self.seen | other.seen,
        }
    }

    fn unseen(self) -> Self {
        Self { seen: 0, ..self }
    }
}

#[derive(Clone)]
struct Abstract {
    values: Values,
    causes: Causes,
}

/// What an operation may do.
struct Site {
    operation: Operation,
    line: usize,
    /// Indexes in a memory that has each location's data, and then each one's lock.
    cells: Vec<usize>,
    /// What decides whether it stores, where and what.
    causes: Causes,
    /// Those of them that decide only whether, or where.
    deciders: Loads,
}

impl Site {
    /// No later store can then come before it.
    fn always_acquires(&self) -> bool {
        let Operation { action, order, .. } = self.operation;
        matches!(order, Order::Acquire | Order::Full) && !action.may_fail()
    }

    fn reads_from(&self, store: &Self) -> bool {
        let may_alias = self.cells.iter().any(|cell| store.cells.contains(cell));
        self.operation.action.reads() && store.operation.action.writes() && may_alias
    }
}

/// Runs a thread on `memory`, and adds what it may store to `stored`.
fn survey(thread: &Thread, memory: &[Values], stored: &mut [Values]) -> Vec<Site> {
    let mut registers = Vec::from_iter(thread.registers.iter().map(|&value| Abstract {
        values: [value].into(),
        causes: Causes::default(),
    }));
    let (mut sites, mut branches) = (Vec::new(), Vec::<(usize, Causes)>::new());
    for (index, &(ref instruction, line)) in thread.code.iter().enumerate() {
        branches.retain(|&(end, _)| end > index);
        let control = branches.last().map_or(Causes::default(), |it| it.1);
        match *instruction {
            Instruction::Copy { to, from } => {
                let mut new = registers[from].clone();
                if !branches.is_empty() {
                    let old = &registers[to];
                    add(&mut new.values, old.values.iter().copied());
                    let unseen = [new.causes, old.causes].map(|it| it.all & !it.seen);
                    new.causes = new.causes.or(old.causes).or(control.unseen());
                    new.causes.seen &= !(unseen[0] | unseen[1] | control.all);
                }
                registers[to] = new;
            }
            Instruction::Compute {
                to,
                operator,
                operands,
            } => {
                let [left, right] = operands.map(|register| &registers[register]);
                registers[to] = Abstract {
                    values: combine(operator, &left.values, &right.values),
                    causes: left.causes.or(right.causes),
                };
            }
            Instruction::Branch { condition, end, .. } => {
                branches.push((end, control.or(registers[condition].causes)));
            }
            Instruction::Jump(_) | Instruction::Fence(_) | Instruction::SyncSrcu(_) => {}
            Instruction::Memory(operation) => {
                let (site, result) = visit(operation, line, &registers, control, memory, stored);
                sites.push(site);
                registers[operation.result] = result;
            }
        }
    }
    sites
}

/// What an operation may do, and what it may return.
fn visit(
    operation: Operation,
    line: usize,
    registers: &[Abstract],
    control: Causes,
    memory: &[Values],
    stored: &mut [Values],
) -> (Site, Abstract) {
    let (action, own) = (operation.action, 1 << operation.number);
    let own = Causes {
        all: own,
        seen: own,
    };
    let [pointer, operand, comparand] =
        [operation.address, operation.operand, operation.comparand].map(|it| &registers[it]);
    let base = usize::from(action.is_on_lock()) * memory.len() / 2;
    let targets = pointer.values.iter().filter_map(|value| value.target());
    let cells = Vec::from_iter(targets.map(|location| base + location));

    let mut old = Values::new();
    add(
        &mut old,
        cells.iter().flat_map(|&cell| &memory[cell]).copied(),
    );
    let new = match action.operator() {
        Some(operator) => combine(operator, &old, &operand.values),
        None => operand.values.clone(),
    };
    for &cell in cells.iter().filter(|_| action.writes()) {
        add(&mut stored[cell], new.iter().copied());
    }

    let mut deciders = control.or(pointer.causes).or(comparand.causes.unseen());
    if action.may_fail() {
        deciders = deciders.or(own);
    }
    let mut causes = deciders.or(operand.causes);
    if action.operator().is_some() {
        causes = causes.or(own);
    }
    let result = Abstract {
        causes: match action {
            Action::Modify(_) => own.or(pointer.causes).or(operand.causes),
            Action::AddUnless => own.or(pointer.causes).or(comparand.causes),
            _ => own.or(pointer.causes),
        },
        values: match action {
            Action::Modify(_) => new,
            Action::AddUnless => [Value::ZERO, Value::ONE].into(),
            _ => old,
        },
    };
    let site = Site {
        operation,
        line,
        cells,
        causes,
        deciders: deciders.all,
    };
    (site, result)
}

/// The loads of a thread that affect this store with no dependency that LKMM honors.
fn unordered_causes(sites: &[Site], store: &Site) -> Loads {
    let number = store.operation.number;
    let is_plain = |site: &Site| site.operation.order == Order::Plain;
    let is_read_back = sites[number + 1..].iter().any(|it| it.reads_from(store));
    let mut loads = store.causes.all & !store.causes.seen;
    if is_plain(store) || members(store.causes.all).any(|load| is_plain(&sites[load])) {
        loads = store.causes.all;
    } else if is_read_back {
        loads |= store.deciders;
    }
    loads
}

/// Whether a load leads on to a later operation of its thread.
type Step = fn(&Site, &Site) -> bool;

const AFFECTS: Step = |load, later| later.causes.all >> load.operation.number & 1 == 1;
const PRECEDES: Step = |load, later| load.operation.number <= later.operation.number;

/// For each thread, the loads that these stores of `thread` can reach by way of another thread.
fn reached(sites: &[Vec<Site>], thread: usize, stores: &[&Site], step: Step) -> Vec<Loads> {
    // The first is for what is reached within `thread`.
    let mut reached = [vec![0; sites.len()], vec![0; sites.len()]];
    let mut queue = Vec::from_iter(stores.iter().map(|&store| (thread, store, false)));
    while let Some((writer, store, has_left)) = queue.pop() {
        for (reader, own) in sites.iter().enumerate() {
            let has_left = has_left || reader != writer;
            let first = if reader == writer {
                store.operation.number + 1
            } else {
                0
            };
            for load in own[first..].iter().filter(|load| load.reads_from(store)) {
                let it: Loads = 1 << load.operation.number;
                let known = &mut reached[usize::from(has_left)][reader];
                if *known & it == 0 {
                    *known |= it;
                    let next = own.iter().filter(|later| step(load, later));
                    queue.extend(next.map(|site| (reader, site, has_left)));
                }
            }
        }
    }
    let [_, by_another_thread] = reached;
    by_another_thread
}

impl Guesses {
    pub(super) fn new(program: &Program) -> Self {
        let data = program.memory.iter().map(|&value| Values::from([value]));
        let locks = (program.memory.iter()).map(|_| Values::from([Value::ZERO, Value::ONE]));
        let mut memory = Vec::from_iter(data.chain(locks));
        let mut rounds = 0;
        let sites = loop {
            let mut stored = memory.clone();
            let threads = program.threads.iter();
            let sites = Vec::from_iter(threads.map(|it| survey(it, &memory, &mut stored)));
            // A value passes through each store at most once.
            let relays = |site: &&Site| site.operation.action.writes() && site.causes.all != 0;
            if stored == memory || rounds > sites.iter().flatten().filter(relays).count() {
                break sites;
            }
            (memory, rounds) = (stored, rounds + 1);
        };

        let mut guesses = Self {
            values: sites
                .iter()
                .map(|own| vec![Vec::new(); own.len()])
                .collect(),
            incomplete: None,
        };
        for (thread, own) in sites.iter().enumerate() {
            let stores = own.iter().filter(|site| site.operation.action.writes());
            let stores = Vec::from_iter(stores.map(|store| (store, unordered_causes(own, store))));
            let unseen = (own.iter()).fold(0, |all, it| all | it.causes.all & !it.causes.seen);
            for (number, load) in own.iter().enumerate() {
                let has_load = |loads: Loads| loads >> number & 1 == 1;
                if load.always_acquires() {
                    continue;
                }
                let unordered = stores.iter().filter(|&&(_, loads)| has_load(loads));
                let unordered = Vec::from_iter(unordered.map(|&(store, _)| store));
                let starts = match has_load(unseen) {
                    true => Vec::from_iter(&own[number..]),
                    false => unordered.clone(),
                };
                if has_load(reached(&sites, thread, &starts, PRECEDES)[thread]) {
                    let cycle = reached(&sites, thread, &unordered, AFFECTS);
                    let thin_air = thin_air(&cycle).filter(|_| has_load(cycle[thread]));
                    guesses.offer(thread, load, &memory, thin_air);
                }
            }
        }
        guesses
    }

    fn offer(&mut self, thread: usize, load: &Site, memory: &[Values], thin_air: Option<Value>) {
        let mut values = Values::from_iter(load.cells.iter().flat_map(|&it| &memory[it]).copied());
        if values.len() >= MAX_VALUES {
            self.incomplete = Some(load.line);
        }
        values.extend(thin_air.filter(|_| !load.operation.action.is_on_lock()));
        let values = values.into_iter().map(Value::to_bits);
        self.values[thread][load.operation.number] = values.collect();
    }
}

/// Each load of a cycle must give its value the same name, so that is its first load's.
fn thin_air(cycle: &[Loads]) -> Option<Value> {
    let (loads, thread) = cycle.iter().zip(0..).find(|(loads, _)| **loads != 0)?;
    Some(Value::ThinAir(
        thread * Loads::BITS + loads.trailing_zeros(),
    ))
}
