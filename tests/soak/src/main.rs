//! Soaks all five structures at once, under nested signals, `fork`, changes of affinity and 8 times
//! more threads than CPUs, and then checks that nothing was lost or doubled.
//!
//! `cargo xtask soak` builds and runs it. Its one argument is the number of operations.

mod breakpoint;
mod freelist;
mod function_table;
mod interrupts;
mod recorder;
mod xol;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{env, panic, thread};

use kslots_support::process;

use interrupts::NESTING;

const THREADS_PER_CPU: usize = 8;
/// A thread makes so many rounds between looks at the total.
const ROUNDS_PER_PASS: u64 = if cfg!(miri) { 2 } else { 1024 };
const PASSES_PER_FORK: u64 = 64;
/// How long a run may stand still before it counts as hung.
const HANG_TIMEOUT: Duration = Duration::from_secs(120);

/// A count that one context raises, and any reads.
#[derive(Default)]
struct Count(AtomicU64);

impl Count {
    fn add(&self, more: u64) {
        self.0.store(self.get().wrapping_add(more), Relaxed);
    }

    fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

/// A thread, or its handlers at one depth, and what it has done.
#[derive(Default)]
#[repr(align(128))]
struct Context {
    id: usize,
    rounds: Count,
    signals: Count,
    moves: Count,
    forks: Count,
    freelist: freelist::Tally,
    xol: xol::Tally,
    breakpoint: Count,
    function_table: Count,
    recorder: recorder::Tally,
}

impl Context {
    /// Differs unpredictably from one round to the next.
    fn random(&self) -> u64 {
        fastrand::Rng::with_seed(self.rounds.get() << 20 | self.id as u64).u64(..)
    }

    /// The calls made on each structure.
    fn operations(&self) -> [u64; 5] {
        [
            self.freelist.operations(),
            self.xol.operations(),
            self.breakpoint.get(),
            self.function_table.get(),
            self.recorder.operations(),
        ]
    }
}

fn sum(contexts: &[Context], count: impl Fn(&Context) -> u64) -> u64 {
    contexts.iter().map(count).fold(0, u64::wrapping_add)
}

fn operations(contexts: &[Context]) -> u64 {
    sum(contexts, |context| context.operations().iter().sum())
}

struct Structures<'a> {
    freelist: freelist::Soak,
    xol: xol::Soak,
    breakpoint: breakpoint::Soak<'a>,
    function_table: function_table::Soak,
    recorder: recorder::Soak,
}

impl Structures<'_> {
    /// A round of the calls that any context may make, with every other frozen.
    fn round_anywhere(&self, context: &Context) {
        context.rounds.add(1);
        let random = context.random();
        drop(self.freelist.get(context));
        self.freelist.scramble(context, random, false);
        self.xol.step(context, random, false);
        self.breakpoint.ask(context, random);
        self.function_table.look_up(context, random);
        self.recorder.write(context);
    }

    /// One thread's work, until `is_done`. It counts its passes in steps of `pace`.
    fn work(&self, own: &[Context], cpus: &[usize], pace: usize, is_done: impl Fn() -> bool) {
        let (context, mut kept) = (&own[0], [const { None }; freelist::KEPT]);
        let mut tracer = self.function_table.tracer(context);
        let handler = |depth: usize| self.round_anywhere(&own[depth]);
        interrupts::under_signals(own, &handler, || {
            for pass in (0..).step_by(pace).take_while(|_| !is_done()) {
                for _ in 0..ROUNDS_PER_PASS {
                    context.rounds.add(1);
                    let random = context.random();
                    kept[random as usize % freelist::KEPT] = Some(self.freelist.get(context));
                    self.freelist.scramble(context, random, true);
                    self.xol.step(context, random, true);
                    self.breakpoint.hold(context, random);
                    tracer.trace(random);
                    self.recorder.write(context);
                }
                self.recorder.drain();
                tracer.churn(pass);
                if pass % 4 == 0 {
                    process::pin_to(cpus[context.random() as usize % cpus.len()]);
                    context.moves.add(1);
                }
                if pass % PASSES_PER_FORK == 0 && !cfg!(miri) {
                    interrupts::in_child(|| {
                        (0..ROUNDS_PER_PASS).for_each(|_| self.round_anywhere(context))
                    });
                    context.forks.add(1);
                }
            }
        });
        context.freelist.end_thread();
    }
}

fn main() {
    let wanted = env::args().nth(1).and_then(|text| text.parse().ok());
    let wanted: u64 = wanted.expect("the argument is a number of operations");
    // The other threads would run on, or wait for what a failed one holds.
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |failure| {
        report(failure);
        std::process::abort();
    }));

    let cpus = process::allowed_cpus();
    let threads = THREADS_PER_CPU * cpus.len();
    let context = |id| Context {
        id,
        ..Context::default()
    };
    let contexts = Vec::from_iter((0..threads * (NESTING + 1)).map(context));
    let ledger = breakpoint::ledger();
    let all = Structures {
        freelist: freelist::Soak::new(contexts.len() + threads * freelist::KEPT),
        xol: xol::Soak::new(threads / 4),
        breakpoint: breakpoint::Soak::new(&ledger),
        function_table: function_table::Soak::new(),
        recorder: recorder::Soak::new(contexts.len()),
    };
    // A short run has few passes, so there each one writes to the function table.
    let pace = if wanted < 100_000_000 { 16 } else { 1 };
    let work = &|own| all.work(own, &cpus, pace, || operations(&contexts) >= wanted);
    let start = Instant::now();
    all.function_table.while_linked(|| {
        thread::scope(|scope| {
            let spawn = |own| scope.spawn(move || work(own));
            let workers = Vec::from_iter(contexts.chunks(NESTING + 1).map(spawn));
            watch(&contexts, || {
                workers.iter().all(|worker| worker.is_finished())
            });
        });
    });

    let findings = [
        ("freelist", all.freelist.audit(&contexts)),
        ("xol", all.xol.audit(&contexts)),
        ("breakpoint", all.breakpoint.audit()),
        ("function-table", all.function_table.audit()),
        ("recorder", all.recorder.audit(&contexts)),
    ];
    for (which, (name, finding)) in findings.into_iter().enumerate() {
        let operations = sum(&contexts, |context| context.operations()[which]);
        println!("{name:<14} {operations:>11} operations: {finding}");
    }
    let at = |depth| {
        contexts[depth..]
            .iter()
            .step_by(NESTING + 1)
            .map(|it| it.signals.get())
    };
    let signals = Vec::from_iter((1..=NESTING).map(|depth| at(depth).sum::<u64>()));
    assert!(
        cfg!(miri) || !signals.contains(&0),
        "some depth had no signal: {signals:?}"
    );
    println!(
        "{} operations in {:.0} s on {threads} threads and {} CPUs, with {signals:?} signals by depth, \
         {} forks and {} changes of affinity: nothing lost or doubled",
        operations(&contexts),
        start.elapsed().as_secs_f64(),
        cpus.len(),
        sum(&contexts, |context| context.forks.get()),
        sum(&contexts, |context| context.moves.get()),
    );
}

/// Waits for the threads, and fails if none of them gets on outside its handlers.
fn watch(contexts: &[Context], have_ended: impl Fn() -> bool) {
    let (mut last, mut since) = (0, Instant::now());
    while !have_ended() {
        thread::sleep(Duration::from_millis(50));
        let threads = contexts.iter().step_by(NESTING + 1);
        let rounds = threads.map(|context| context.rounds.get()).sum();
        if rounds != last {
            (last, since) = (rounds, Instant::now());
        }
        assert!(since.elapsed() < HANG_TIMEOUT, "the threads are hung");
    }
}
