//! The C11 engine, held to the standard's axioms on generated programs.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::atomic::Ordering::{self, AcqRel, Acquire, Relaxed, Release, SeqCst};

use kslots_check::sync::atomic::{AtomicU64, fence};
use kslots_check::{Engine, Model};

const LOCATIONS: usize = 2;
const MOST: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Op {
    Load,
    Store,
    Add,
    /// From the value that the thread read last.
    Cas,
    Fence,
}

#[derive(Clone, Copy, Debug)]
struct Instruction {
    thread: usize,
    op: Op,
    location: usize,
    order: Ordering,
    on_failure: Ordering,
    /// It runs only if the thread's last read was of 0, or only if it was not.
    only_if: Option<bool>,
}

/// What each instruction read, and then the final values.
type Outcome = [Option<u64>; MOST + LOCATIONS];

fn generate(seed: u64) -> Vec<Instruction> {
    let mut random = fastrand::Rng::with_seed(seed);
    let shapes: [&[usize]; 5] = [&[3, 3], &[4, 3], &[2, 2, 2], &[1, 3, 3], &[1, 1, 2, 2]];
    let (shape, strong) = (shapes[random.usize(..shapes.len())], random.usize(..4));
    let mut program = Vec::new();
    for (thread, &len) in shape.iter().enumerate() {
        let mut location = random.usize(..LOCATIONS);
        for index in 0..len {
            let ops = [Op::Load, Op::Load, Op::Store, Op::Store, Op::Add, Op::Cas];
            let is_fence = index > 0 && index + 1 < len && random.bool();
            let op = if is_fence {
                Op::Fence
            } else {
                ops[random.usize(..ops.len())]
            };
            let mut order = |weak: &[Ordering]| match random.usize(..3) < strong {
                true => SeqCst,
                false => weak[random.usize(..weak.len())],
            };
            let on_failure = order(&[Relaxed, Acquire]);
            let order = order(match op {
                Op::Load => &[Relaxed, Acquire],
                Op::Store => &[Relaxed, Release],
                Op::Fence => &[Acquire, Release, AcqRel, SeqCst],
                Op::Add | Op::Cas => &[Relaxed, Acquire, Release, AcqRel],
            });
            location ^= usize::from(!is_fence && random.usize(..4) > 0);
            let only_if = (index > 0 && random.usize(..5) == 0).then(|| random.bool());
            program.push(Instruction {
                thread,
                op,
                location,
                order,
                on_failure,
                only_if,
            });
        }
    }
    program
}

fn stored_by(index: usize) -> u64 {
    10 * (index as u64 + 1)
}

fn explore(program: &[Instruction]) -> BTreeSet<Outcome> {
    type State = ([AtomicU64; LOCATIONS], [Cell<Option<u64>>; MOST]);
    let all = Rc::new(RefCell::new(BTreeSet::new()));
    let mut model = Model::new("generated", State::default).only(Engine::C11);
    for thread in 0..=program[program.len() - 1].thread {
        let program = program.to_vec();
        model = model.thread(thread, move |(words, results)| {
            let mut last = 0;
            for (index, i) in program
                .iter()
                .enumerate()
                .filter(|(_, i)| i.thread == thread)
            {
                let (word, new) = (&words[i.location], stored_by(index));
                let read = match i.op {
                    _ if i.only_if == Some(last != 0) => continue,
                    Op::Load => word.load(i.order),
                    Op::Add => word.fetch_add(1, i.order),
                    Op::Cas => (word.compare_exchange(last, new, i.order, i.on_failure))
                        .unwrap_or_else(|found| found),
                    Op::Store => {
                        word.store(new, i.order);
                        continue;
                    }
                    Op::Fence => {
                        fence(i.order);
                        continue;
                    }
                };
                last = read;
                results[index].set(Some(read));
            }
        });
    }
    let seen = Rc::clone(&all);
    let note = move |(words, results): &State| {
        let outcome = std::array::from_fn(|at| match results.get(at) {
            Some(result) => result.get(),
            None => Some(words[at - MOST].load(Relaxed)),
        });
        seen.borrow_mut().insert(outcome);
    };
    model.finally(note).check().unwrap();
    all.take()
}

/// For each instruction, the set of those that it is related to.
#[derive(Clone, Copy)]
struct Relation([u8; MOST]);

impl Relation {
    fn of(is: impl Fn(usize, usize) -> bool) -> Self {
        let row = |a| (0..MOST).fold(0, |row, b| row | u8::from(is(a, b)) << b);
        Self(std::array::from_fn(row))
    }

    fn has(self, a: usize, b: usize) -> bool {
        self.0[a] & 1 << b != 0
    }

    fn or(self, other: Self) -> Self {
        Self(std::array::from_fn(|a| self.0[a] | other.0[a]))
    }

    fn then(self, other: Self) -> Self {
        Self(self.0.map(|row| {
            (0..MOST).fold(0, |all, b| {
                all | if row & 1 << b != 0 { other.0[b] } else { 0 }
            })
        }))
    }

    fn plus(self) -> Self {
        (0..3).fold(self, |r, _| r.or(r.then(r)))
    }

    fn is_irreflexive(self) -> bool {
        (0..MOST).all(|a| !self.has(a, a))
    }
}

/// An instruction that has run.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Event {
    /// The instruction whose store it read, if not the initial value; and the value.
    read: Option<(Option<usize>, u64)>,
    wrote: Option<u64>,
}

type Events = [Option<Event>; MOST];

/// Every way for each read to take a store that ran before it, in any interleaving.
fn candidates(program: &[Instruction]) -> BTreeSet<Events> {
    let mut states = BTreeSet::from([(0u8, [None::<Event>; MOST])]);
    for _ in program {
        let mut next = BTreeSet::new();
        for (done, events) in states {
            for (index, i) in program
                .iter()
                .enumerate()
                .filter(|&(at, _)| done & 1 << at == 0)
            {
                let earlier = (0..index).filter(|&at| program[at].thread == i.thread);
                if earlier.clone().any(|at| done & 1 << at == 0) {
                    continue;
                }
                let last = earlier
                    .rev()
                    .find_map(|at| Some(events[at]?.read?.1))
                    .unwrap_or(0);
                let here = (0..program.len()).filter(|&at| program[at].location == i.location);
                let stores = here.filter_map(|at| Some((Some(at), events[at]?.wrote?)));
                for (source, value) in stores.chain([(None, 0)]) {
                    let mut events = events;
                    events[index] = (i.only_if != Some(last != 0)).then(|| Event {
                        read: (!matches!(i.op, Op::Store | Op::Fence)).then_some((source, value)),
                        wrote: match i.op {
                            Op::Add => Some(value + 1),
                            Op::Store => Some(stored_by(index)),
                            Op::Cas => (value == last).then_some(stored_by(index)),
                            Op::Load | Op::Fence => None,
                        },
                    });
                    next.insert((done | 1 << index, events));
                }
            }
        }
        states = next;
    }
    states.into_iter().map(|(_, events)| events).collect()
}

/// `position` gives each write its place in its location's modification order, from 1.
fn is_consistent(program: &[Instruction], events: &Events, position: &[usize; MOST]) -> bool {
    let writes = |a: usize| events[a].is_some_and(|event| event.wrote.is_some());
    let source = |a: usize| Some(events[a]?.read?.0);
    let is_fence = |a: usize| events[a].is_some() && program[a].op == Op::Fence;
    let read_position = |a| Some(source(a)?.map_or(0, |write| position[write]));
    if (0..MOST).any(|a| writes(a) && read_position(a).is_some_and(|at| at + 1 != position[a])) {
        return false;
    }
    let order = |a: usize| match program[a].op {
        Op::Cas if !writes(a) => program[a].on_failure,
        _ => program[a].order,
    };
    let set =
        |is: &dyn Fn(usize) -> bool| Relation::of(|a, b| a == b && events[a].is_some() && is(a));
    let both = |a: usize, b: usize| events[a].is_some() && events[b].is_some();
    let (all, fences) = (set(&|_| true), set(&is_fence));
    let sb = Relation::of(|a, b| both(a, b) && a < b && program[a].thread == program[b].thread);
    let rf = Relation::of(|a, b| source(b) == Some(Some(a)));
    let rank = |a| match writes(a) {
        true => Some(2 * position[a]),
        false => Some(2 * read_position(a)? + 1),
    };
    let eco = Relation::of(|a, b| {
        rank(a).zip(rank(b)).is_some_and(|(a, b)| a < b)
            && program[a].location == program[b].location
    });
    let releases = set(&|a| matches!(order(a), Release | AcqRel | SeqCst));
    let acquires = set(&|a| matches!(order(a), Acquire | AcqRel | SeqCst));
    let sw = (releases.then(all.or(fences.then(sb))))
        .then(rf.plus())
        .then(all.or(sb.then(fences)))
        .then(acquires);
    let hb = sb.or(sw).plus();
    let strongly = sb.or(sb.then(hb).then(sb));
    let coherently = all
        .or(fences.then(hb))
        .then(eco)
        .then(all.or(hb.then(fences)));
    let seq_cst = set(&|a| order(a) == SeqCst);
    let total = seq_cst.then(strongly.or(coherently)).then(seq_cst);
    hb.then(eco).is_irreflexive() && total.plus().is_irreflexive()
}

/// Tries each order of the writes that `position` leaves at 0.
fn order_writes(
    program: &[Instruction],
    events: &Events,
    position: [usize; MOST],
    all: &mut BTreeSet<Outcome>,
) {
    let writes = |location| {
        let here = (0..program.len()).filter(move |&at| program[at].location == location);
        here.filter(|&at| events[at].is_some_and(|event| event.wrote.is_some()))
    };
    let left = |location| writes(location).filter(move |&at| position[at] == 0);
    if let Some(location) = (0..LOCATIONS).find(|&location| left(location).count() > 0) {
        for write in left(location) {
            let mut position = position;
            position[write] = left(location).count();
            order_writes(program, events, position, all);
        }
        return;
    }
    let outcome = std::array::from_fn(|at| match events.get(at) {
        Some(event) => Some((*event)?.read?.1),
        None => (writes(at - MOST).max_by_key(|&write| position[write]))
            .map_or(Some(0), |last| events[last]?.wrote),
    });
    if !all.contains(&outcome) && is_consistent(program, events, &position) {
        all.insert(outcome);
    }
}

#[test]
fn the_c11_engine_reaches_exactly_the_outcomes_that_the_axioms_allow() {
    let programs = std::env::var("KSLOTS_CHECK_DEEP").map_or(400, |_| 10_000);
    for seed in 0..programs {
        let (program, mut allowed) = (generate(seed), BTreeSet::new());
        for events in candidates(&program) {
            order_writes(&program, &events, [0; MOST], &mut allowed);
        }
        assert_eq!(explore(&program), allowed, "seed {seed}: {program:#?}");
    }
}
