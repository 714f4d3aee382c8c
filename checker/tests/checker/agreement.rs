//! Generated programs have the same outcomes as C that they have as litmus tests.
//!
//! `cargo xtask litmus` holds the litmus interpreter to herd7. This holds the other way into the
//! explorer to that one: clang, the instrumentation, the stand-ins and the engine.

use std::cell::{RefCell, UnsafeCell};
use std::collections::BTreeSet;
use std::fmt::Write;
use std::rc::Rc;

use kslots_check::c::Source;
use kslots_check::litmus::Test;
use kslots_check::{Engine, Model};

const PROGRAMS: usize = 300;
const THREADS: usize = 3;
const REGISTERS: usize = 2;

/// Two locations and a lock, and then the registers of each thread.
#[derive(Default)]
#[repr(C, align(8))]
struct Memory(UnsafeCell<[i32; 16]>);

type Thread = unsafe extern "C-unwind" fn(*mut i32);

/// A thread's statements, which are the same in both languages.
fn body(random: &mut fastrand::Rng, thread: usize, longest: usize) -> String {
    let (mut text, mut loads) = (String::new(), 0);
    let mut next = thread;
    for _ in 0..random.usize(2..=longest) {
        // Going from one location to the other makes cycles likely.
        next += usize::from(random.u8(..5) > 0);
        let (at, value) = (["x", "y"][next % 2], random.u8(1..=2));
        let value = match loads > 0 && random.u8(..4) == 0 {
            true => format!("r0 + {value}"),
            false => value.to_string(),
        };
        let suffix = random
            .choice(["", "_relaxed", "_relaxed", "_acquire", "_release"])
            .unwrap();
        let statement = match random.u8(..if loads < REGISTERS { 12 } else { 5 }) {
            0..=2 => format!("WRITE_ONCE(*{at}, {value});"),
            3 => format!("smp_store_release({at}, {value});"),
            4 if loads > 0 => format!("if (r0) {{ WRITE_ONCE(*{at}, {value}); }}"),
            // In Linux a spinlock's holder is an RCU reader, which a litmus test must spell out.
            4 => format!(
                "rcu_read_lock(); spin_lock(l); WRITE_ONCE(*{at}, {value}); spin_unlock(l); rcu_read_unlock();"
            ),
            kind => {
                loads += 1;
                let load = match kind {
                    5..=8 => format!("READ_ONCE(*{at})"),
                    9 => format!("smp_load_acquire({at})"),
                    10 => format!("xchg{suffix}({at}, {value})"),
                    _ => format!("cmpxchg{suffix}({at}, {}, {value})", random.u8(..2)),
                };
                format!("r{} = {load};", loads - 1)
            }
        };
        let fences = [
            "smp_mb();",
            "smp_rmb();",
            "smp_wmb();",
            "smp_mb__after_atomic();",
            "synchronize_rcu();",
        ];
        let fence = fences.get(random.usize(..12)).unwrap_or(&"");
        _ = write!(text, " {statement} {fence}");
    }
    match random.u8(..4) == 0 && !text.contains("synchronize") {
        true => format!("int r0 = 0; int r1 = 0; rcu_read_lock(); {text} rcu_read_unlock();"),
        false => format!("int r0 = 0; int r1 = 0; {text}"),
    }
}

fn generate(seed: usize) -> Vec<String> {
    let mut random = fastrand::Rng::with_seed(seed as u64);
    let (threads, longest) = [(2, 4), (THREADS, 2)][seed % 2];
    Vec::from_iter((0..threads).map(|thread| body(&mut random, thread, longest)))
}

/// Each thread's registers, and then the locations.
fn as_litmus(program: &[String]) -> BTreeSet<Vec<i32>> {
    let (mut text, mut shown) = (String::from("C generated\n{}\n"), String::new());
    for (thread, body) in program.iter().enumerate() {
        _ = writeln!(
            text,
            "P{thread}(int *x, int *y, spinlock_t *l) {{ {body} }}"
        );
        _ = write!(shown, "{thread}:r0; {thread}:r1; ");
    }
    _ = writeln!(text, "locations [{shown}x; y]\nexists (x=0)");
    let answer = text
        .parse::<Test>()
        .unwrap()
        .run(1_000_000)
        .unwrap()
        .to_string();
    let values = |state: &str| {
        let items = state.split_terminator(';');
        Vec::from_iter(items.map(|item| item.split_once('=').unwrap().1.parse().unwrap()))
    };
    answer
        .lines()
        .filter(|line| line.ends_with(';'))
        .map(values)
        .collect()
}

fn as_c(threads: &[Thread]) -> BTreeSet<Vec<i32>> {
    let (all, count) = (Rc::new(RefCell::new(BTreeSet::new())), threads.len());
    let mut model = Model::new("generated", Memory::default).only(Engine::Lkmm);
    for (cpu, &thread) in threads.iter().enumerate() {
        // SAFETY: the function stays within the memory, and only the C touches that meanwhile.
        model = model.thread(cpu, move |memory| unsafe { thread(memory.0.get().cast()) });
    }
    let seen = Rc::clone(&all);
    let note = move |memory: &Memory| {
        // SAFETY: the threads have ended.
        let words = unsafe { *memory.0.get() };
        seen.borrow_mut()
            .insert([&words[8..][..count * REGISTERS], &words[..2]].concat());
    };
    model.finally(note).check().unwrap();
    all.take()
}

#[test]
fn c_has_the_outcomes_of_the_same_litmus_test() {
    let programs = Vec::from_iter((0..PROGRAMS).map(generate));
    let (mut text, mut table) = (String::from("#include <kslots/check.h>\n"), String::new());
    for (seed, program) in programs.iter().enumerate() {
        for thread in 0..THREADS {
            let (name, out) = (format!("p{seed}_{thread}"), 8 + REGISTERS * thread);
            let body = program
                .get(thread)
                .map_or("int r0 = 0, r1 = 0;", String::as_str);
            _ = writeln!(
                text,
                "static void {name}(int *x) {{ int *y = x + 1; spinlock_t *l = (void *)(x + 2); \
                 {body} x[{out}] = r0; x[{out} + 1] = r1; }}"
            );
            table += &(name + ", ");
        }
    }
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("generated.c");
    std::fs::write(
        &file,
        text + &format!("void (*const threads[])(int *) = {{ {table} }};"),
    )
    .unwrap();
    // SAFETY: that is the table's type, and the file has no other variable.
    let threads = unsafe { Source::new(file).export::<[[Thread; THREADS]; PROGRAMS]>("threads") };

    let mut outcomes = 0;
    for (program, threads) in programs.iter().zip(threads.unwrap()) {
        let expected = as_litmus(program);
        assert_eq!(as_c(&threads[..program.len()]), expected, "{program:#?}");
        outcomes += expected.len();
    }
    assert!(outcomes > 3 * PROGRAMS, "{outcomes}");
}
