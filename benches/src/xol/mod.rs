//! The XOL allocator's benchmarks: which workloads run, and what they must show.

pub mod bitmap;
mod c;
mod contenders;
#[cfg(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64")
))]
mod real;
mod tails;

use std::hint::black_box;
use std::time::Duration;

use kslots::platform::{Native, Platform};
use rand::{Rng, SeedableRng, rngs::StdRng};
use rand_distr::Zipf;

use crate::harness::{Goal, Host, OURS, Suite, floor, on_first_cpu, timed};
use bitmap::Bitmap;
use contenders::{Contender, Instruction, Ours};

const FLOOR: &str = "floor";
const COUNTED: &str = Bitmap::<true>::NAME;
const BARE: &str = Bitmap::<false>::NAME;

const ONE: &str = "acquire and release";
const UNSHARED: &str = "acquire and release, an allocator each";
const HOT: &str = "4 hot instructions";
const ZIPF: &str = "Zipf mix, 1,023 slots";
const STEALING: &str = "31 slots for 256 CPUs, from a CPU with none";
const CROWDED: &str = "twice as many threads as slots";
const REAL: &str = "real execution";
const REAL_ZIPF: &str = "real execution, Zipf mix, 1,023 slots";
const MISS_SLOTS: [usize; 3] = [31, 1_023, 65_535];

/// Long enough that no branch predictor learns a trace.
const TRACE: usize = 1 << 16;

/// Which of some instructions each step runs.
type Trace = Box<[u16; TRACE]>;

fn trace(mut pick: impl FnMut(&mut StdRng) -> u16) -> Trace {
    let mut random = StdRng::seed_from_u64(4);
    Box::new([(); TRACE].map(|()| pick(&mut random)))
}

fn hot() -> Trace {
    trace(|random| random.random_range(0..4))
}

/// Over 1,000 instructions, with exponent 1.
fn zipf() -> Trace {
    let ranks = Zipf::new(1_000.0, 1.0).expect("both are positive");
    trace(|random| random.sample(ranks) as u16)
}

fn instruction(number: u64) -> Instruction {
    u128::from(number).to_le_bytes()
}

/// x86-64's 31, or on a larger machine 8 for each CPU.
fn enough() -> usize {
    (8 * Native::cpus()).max(31)
}

/// Each thread calls `step` with the numbers of its steps, which go on from one slice to the next.
fn runner<C: Contender>(
    slots: usize,
    threads: usize,
    step: impl Fn(&C, u64) + Sync,
) -> impl FnMut(u64) -> Duration {
    let (contender, mut done) = (C::new(slots, Native::cpus()), 0);
    move |count| {
        let (contender, step) = (&contender, &step);
        done += count;
        timed(0..threads, |thread| {
            let first = first_turn(done - count, thread);
            move || (first..first + count).for_each(|turn| step(contender, turn))
        })
    }
}

/// Keeps each thread at its own place in a trace.
fn first_turn(done: u64, thread: usize) -> u64 {
    done + (thread as u64) * 0x1_0000_3039
}

#[inline(always)]
fn keep(address: usize) {
    black_box(address);
}

#[inline(always)]
fn step_one<C: Contender>(contender: &C, _: u64) {
    contender.step(black_box::<&Instruction>(&[0x90; 16]), keep);
}

fn add_cases<C: Contender>(suite: &mut Suite, host: &Host) {
    tails::add::<C>(suite);
    for &threads in &host.threads {
        suite.case(ONE, threads, C::NAME, move || {
            runner(enough(), threads, step_one::<C>)
        });
        for (name, slots, trace) in [(HOT, enough(), hot as fn() -> Trace), (ZIPF, 1_023, zipf)] {
            suite.case(name, threads, C::NAME, move || {
                let trace = trace();
                runner(slots, threads, move |contender: &C, turn| {
                    contender.step(&instruction(trace[turn as usize % TRACE].into()), keep);
                })
            });
        }
    }
    for slots in MISS_SLOTS {
        suite.case(&miss(slots), 1, C::NAME, move || {
            runner(slots, 1, |contender: &C, turn| {
                contender.step(&instruction(turn), keep)
            })
        });
    }
    for &threads in host.threads.iter().filter(|&&threads| threads > 1) {
        suite.case(CROWDED, threads, C::NAME, move || {
            // A step takes time, or the threads would seldom find the slots held.
            let run = |address| (0..1_000).for_each(|_| keep(address));
            runner(threads / 2, threads, move |contender: &C, _| {
                contender.step(&[0x90; 16], run)
            })
        });
    }
}

fn miss(slots: usize) -> String {
    format!("a miss, {slots} slots")
}

/// The share of a trace's steps that skip the write, on one CPU, from a cold start.
fn hit_rate(slots: usize, trace: Trace) -> Option<f64> {
    let xol = <Ours as Contender>::new(slots, Native::cpus());
    on_first_cpu(|| {
        trace
            .iter()
            .for_each(|&which| xol.step(&instruction(which.into()), keep))
    });
    Some(xol.counts().hits as f64 / TRACE as f64)
}

#[cfg(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64")
))]
fn add_real_cases<C: Contender>(suite: &mut Suite, host: &Host) {
    for &threads in &host.threads {
        for (name, slots, trace) in [
            (REAL, enough(), hot as fn() -> Trace),
            (REAL_ZIPF, 1_023, zipf),
        ] {
            suite.case(name, threads, C::NAME, move || {
                let trace = trace();
                runner(slots, threads, move |contender: &C, turn| {
                    let value = trace[turn as usize % TRACE];
                    // SAFETY: `suite` passes only the contenders of `real`.
                    let check =
                        |address| assert_eq!(unsafe { real::run(address) }, u32::from(value));
                    contender.step(&real::constant(value), check);
                })
            });
        }
    }
}

/// Every case and target.
pub fn suite(host: &Host) -> Suite {
    let mut suite = Suite::new("xol", "an acquire and its release");
    add_cases::<Ours>(&mut suite, host);
    add_cases::<Bitmap<true>>(&mut suite, host);
    add_cases::<Bitmap<false>>(&mut suite, host);
    #[cfg(all(
        target_os = "linux",
        any(target_arch = "x86_64", target_arch = "aarch64")
    ))]
    {
        add_real_cases::<kslots::xol::Xol<kslots::xol::Area>>(&mut suite, host);
        add_real_cases::<real::AlwaysWrites>(&mut suite, host);
    }
    for &threads in &host.threads {
        suite.case(ONE, threads, FLOOR, move || floor(threads));
    }
    suite.case(UNSHARED, 2, OURS, || {
        let own = [(); 2].map(|()| <Ours as Contender>::new(enough(), Native::cpus()));
        move |count| {
            timed(&own, |xol| {
                move || (0..count).for_each(|turn| step_one(xol, turn))
            })
        }
    });
    suite.case(STEALING, 1, OURS, || {
        let xol = <Ours as Contender>::new(31, 256);
        let step = |xol: &Ours| {
            keep(
                xol.try_acquire_on(200, &[0x90; 16])
                    .expect("all are free")
                    .address(),
            )
        };
        move |count| timed([&xol], |xol| move || (0..count).for_each(|_| step(xol)))
    });
    add_targets(&mut suite);
    c::add(&mut suite, host);
    suite.peer(
        COUNTED,
        "locality; and reuse, so every acquire writes its slot and flushes it",
    );
    suite.peer(BARE, "as the bitmap and counter");
    suite
}

fn add_targets(suite: &mut Suite) {
    for (workload, threads, peer, goal) in [
        (ONE, 1, COUNTED, Goal::AtLeast(2.5)),
        (ONE, 2, COUNTED, Goal::AtLeast(5.0)),
        (REAL, 1, BARE, Goal::AtLeast(3.0)),
        (REAL, 2, BARE, Goal::AtLeast(3.0)),
        (ONE, 1, BARE, Goal::Report),
        (ONE, 2, BARE, Goal::Report),
        (REAL_ZIPF, 1, BARE, Goal::Report),
        (REAL_ZIPF, 2, BARE, Goal::Report),
        (CROWDED, 2, COUNTED, Goal::Report),
    ] {
        let name = format!("{workload}, {threads}T: speed over the {peer}'s");
        suite.target(name, goal, move |run| {
            run.speedup(workload, threads, &[peer])
        });
    }
    let name = format!("{ONE}, 1T: time over the floor's");
    suite.target(name, Goal::Report, |run| {
        Some(run.ns(ONE, 1, OURS)? / run.ns(ONE, 1, FLOOR)?)
    });
    let name = format!("{ONE}, 2T: share of the floor's scaling");
    suite.target(name, Goal::AtLeast(0.95), |run| run.scaling(ONE, 2, FLOOR));
    // Tells a miss of that target that is the host's doing from one that comes of sharing.
    let name = format!("{ONE}, 2T: speed over that with an allocator each");
    suite.target(name, Goal::Report, |run| {
        Some(run.ns(UNSHARED, 2, OURS)? / run.ns(ONE, 2, OURS)?)
    });

    let [few, some, many] = MISS_SLOTS;
    for (slots, goal) in [(some, Goal::AtMost(1.25)), (many, Goal::Report)] {
        let name = format!("{}: time over that with {few}", miss(slots));
        suite.target(name, goal, move |run| {
            Some(run.ns(&miss(slots), 1, OURS)? / run.ns(&miss(few), 1, OURS)?)
        });
    }
    let name = format!("{HOT}: percent of acquires that skip the write");
    suite.target(name, Goal::AtLeast(99.0), |_| {
        Some(100.0 * hit_rate(enough(), hot())?)
    });
    for slots in [31, 1_023] {
        let name = format!("Zipf mix, {slots} slots: percent of acquires that skip the write");
        suite.target(name, Goal::Report, move |_| {
            Some(100.0 * hit_rate(slots, zipf())?)
        });
    }
}
