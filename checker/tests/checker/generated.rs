//! Generated programs, on which the engines are held to a brute-force interpreter and to each other.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::{self, AcqRel, Acquire, Relaxed, Release, SeqCst};

use kslots_check::{Engine, Model};

use crate::{P, Words};

const LOCATIONS: usize = 2;

#[derive(Clone, Copy, Debug)]
enum Op {
    Load,
    Store(u64),
    Add,
    /// From the value that the thread read last: the pattern whose schedules stock loom misses.
    Cas(u64),
}

#[derive(Clone, Copy, Debug)]
struct Instruction {
    op: Op,
    location: usize,
    ordered: bool,
}

type Program = Vec<Vec<Instruction>>;
/// What each thread read, as digits.
type Outcome = [u64; 3];

fn generate(seed: u64) -> Program {
    let mut random = fastrand::Rng::with_seed(seed);
    let (threads, longest) = if seed.is_multiple_of(3) {
        (3, 2)
    } else {
        (2, 4)
    };
    let mut value = 0;
    let mut instruction = |random: &mut fastrand::Rng| {
        value += 10;
        let op = random
            .choice([
                Op::Load,
                Op::Load,
                Op::Store(value),
                Op::Add,
                Op::Cas(value),
            ])
            .unwrap();
        Instruction {
            op,
            location: random.usize(..LOCATIONS),
            ordered: random.bool(),
        }
    };
    (0..threads)
        .map(|_| {
            (0..random.usize(2..=longest))
                .map(|_| instruction(&mut random))
                .collect()
        })
        .collect()
}

fn append(digits: u64, value: u64) -> u64 {
    digits << 8 | value
}

/// Every interleaving, with no reduction of any kind.
fn interpret(
    program: &Program,
    at: [usize; 3],
    memory: [u64; LOCATIONS],
    read: Outcome,
    all: &mut BTreeSet<Outcome>,
) {
    let mut finished = true;
    for (thread, code) in program.iter().enumerate() {
        let Some(instruction) = code.get(at[thread]) else {
            continue;
        };
        finished = false;
        let (mut at, mut memory, mut read) = (at, memory, read);
        let old = memory[instruction.location];
        memory[instruction.location] = match instruction.op {
            Op::Store(value) => value,
            Op::Add => old + 1,
            Op::Cas(value) if old == read[thread] & 0xff => value,
            Op::Load | Op::Cas(_) => old,
        };
        if !matches!(instruction.op, Op::Store(_)) {
            read[thread] = append(read[thread], old);
        }
        at[thread] += 1;
        interpret(program, at, memory, read, all);
    }
    if finished {
        all.insert(read);
    }
}

fn sequentially_consistent(program: &Program) -> BTreeSet<Outcome> {
    let mut all = BTreeSet::new();
    interpret(program, [0; 3], [0; LOCATIONS], [0; 3], &mut all);
    all
}

/// Runs a thread's code through `access`, which takes the expected value of a CAS and returns what it read.
fn execute(
    code: &[Instruction],
    mut access: impl FnMut(Instruction, Ordering, u64) -> Option<u64>,
) -> u64 {
    code.iter().fold(0, |read, &instruction| {
        let order = match instruction.op {
            _ if !instruction.ordered => Relaxed,
            Op::Load => Acquire,
            Op::Store(_) => Release,
            Op::Add | Op::Cas(_) => AcqRel,
        };
        access(instruction, order, read & 0xff).map_or(read, |value| append(read, value))
    })
}

fn explore(program: &Program, engine: Engine, fenced: bool) -> BTreeSet<Outcome> {
    let all = Rc::new(RefCell::new(BTreeSet::new()));
    let mut model = Model::new("generated", <(Words, [Cell<u64>; 3])>::default).only(engine);
    for (thread, code) in program.iter().cloned().enumerate() {
        model = model.thread(thread, move |(words, results)| {
            results[thread].set(execute(
                &code,
                |Instruction { op, location, .. }, order, last| {
                    let word = &words[location];
                    if fenced {
                        P::fence(SeqCst);
                    }
                    match op {
                        Op::Load => Some(P::load(word, order)),
                        Op::Store(value) => {
                            P::store(word, value, order);
                            None
                        }
                        Op::Add => Some(P::fetch_add(word, 1, order)),
                        Op::Cas(value) => Some(
                            P::compare_exchange(word, last, value, order)
                                .err()
                                .unwrap_or(last),
                        ),
                    }
                },
            ));
        });
    }
    let seen = Rc::clone(&all);
    model
        .finally(move |(_, results)| {
            _ = seen.borrow_mut().insert(results.each_ref().map(Cell::get))
        })
        .check()
        .unwrap();
    all.take()
}

fn explore_with_stock_loom(program: &Program) -> BTreeSet<Outcome> {
    let all = Arc::new(std::sync::Mutex::new(BTreeSet::new()));
    let (seen, program) = (Arc::clone(&all), program.clone());
    loom::model::Builder::new().check(move || {
        let words = Rc::new([(); LOCATIONS].map(|()| loom::sync::atomic::AtomicU64::new(0)));
        let results = Rc::new(RefCell::new(([0; 3], program.len())));
        for (thread, code) in program.iter().cloned().enumerate() {
            let (words, results, seen) =
                (Rc::clone(&words), Rc::clone(&results), Arc::clone(&seen));
            loom::thread::spawn(move || {
                let read = execute(
                    &code,
                    |Instruction { op, location, .. }, order, last| match op {
                        Op::Load => Some(words[location].load(order)),
                        Op::Store(value) => {
                            words[location].store(value, order);
                            None
                        }
                        Op::Add => Some(words[location].fetch_add(1, order)),
                        Op::Cas(value) => Some(
                            words[location]
                                .compare_exchange(last, value, order, Relaxed)
                                .unwrap_or_else(|found| found),
                        ),
                    },
                );
                let (outcome, running) = &mut *results.borrow_mut();
                (outcome[thread], *running) = (read, *running - 1);
                if *running == 0 {
                    seen.lock().unwrap().insert(*outcome);
                }
            });
        }
    });
    std::mem::take(&mut all.lock().unwrap())
}

#[test]
fn the_sequential_engine_reaches_exactly_the_outcomes_there_are_and_the_others_all_of_those() {
    let (programs, mut weak, mut outcomes) = (400, 0, 0);
    for seed in 0..programs {
        let program = generate(seed);
        let expected = sequentially_consistent(&program);
        assert_eq!(
            explore(&program, Engine::Sequential, false),
            expected,
            "seed {seed}: {program:?}"
        );
        let under_loom = explore(&program, Engine::Loom, false);
        assert!(
            under_loom.is_superset(&expected),
            "seed {seed}: {program:?}"
        );
        let under_c11 = explore(&program, Engine::C11, false);
        assert!(
            under_c11.is_superset(&under_loom),
            "seed {seed}: {program:?}"
        );
        weak += usize::from(under_loom != expected);
        outcomes += expected.len();
    }
    println!("{programs} programs, {outcomes} outcomes; loom adds weak ones to {weak} programs");
    assert!(weak > 0, "stale reads are not being explored");
}

#[test]
fn with_full_fences_each_engine_reaches_the_sequential_outcomes_and_no_others() {
    let under_loom = (0..40)
        .filter(|seed| seed % 3 != 0)
        .map(|seed| (seed, Engine::Loom));
    for (seed, engine) in under_loom.chain((0..400).map(|seed| (seed, Engine::C11))) {
        let program = generate(seed);
        assert_eq!(
            explore(&program, engine, true),
            sequentially_consistent(&program),
            "seed {seed}, {engine}: {program:?}"
        );
    }
}

/// So the programs do exercise the gap, and closing it has cost no stale read.
#[test]
fn stock_loom_misses_outcomes_on_the_same_programs() {
    let (programs, mut missed) = (100, 0);
    for seed in 0..programs {
        let program = generate(seed);
        let stock = explore_with_stock_loom(&program);
        missed += usize::from(!stock.is_superset(&sequentially_consistent(&program)));

        // Where stores race with other writes, stock loom adds outcomes that no hardware has.
        let writers = |location, stores_only: bool| {
            let writes = |i: &Instruction| {
                i.location == location
                    && (matches!(i.op, Op::Store(_)) || !stores_only && !matches!(i.op, Op::Load))
            };
            program
                .iter()
                .filter(|code| code.iter().any(writes))
                .count()
        };
        if (0..LOCATIONS)
            .all(|location| writers(location, true) == 0 || writers(location, false) == 1)
        {
            assert!(
                explore(&program, Engine::Loom, false).is_superset(&stock),
                "seed {seed}: {program:?}"
            );
        }
    }
    println!("stock loom misses an outcome of {missed} of {programs} programs");
    assert!(missed > 0);
}
