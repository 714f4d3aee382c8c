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

use crate::harness::{
    FLOOR, Goal, Host, JUDGED_THREADS, OURS, OURS_IN_C, Suite, floor, on_first_cpu, timed,
};
use bitmap::Bitmap;
use contenders::{Contender, Instruction, Ours};

const COUNTED: &str = Bitmap::<true>::NAME;
const BARE: &str = Bitmap::<false>::NAME;

const ONE: &str = "acquire and release";
const UNSHARED: &str = "acquire and release, an allocator each";
const HOT: &str = "4 hot instructions";
const ZIPF: &str = "Zipf mix, 1,023 slots";
const NO_SHARE: &str = "31 slots for 256 CPUs, from a CPU that starts with none";
const OVERSUBSCRIBED: &str = "twice as many threads as slots";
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
fn ample_slots() -> usize {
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
fn use_address(address: usize) {
    black_box(address);
}

#[inline(always)]
fn step_one<C: Contender>(contender: &C, _: u64) {
    contender.step(black_box::<&Instruction>(&[0x90; 16]), use_address);
}

fn add_cases<C: Contender>(suite: &mut Suite, host: &Host) {
    tails::add::<C>(suite);
    for &threads in &host.threads {
        suite.case(ONE, threads, C::NAME, move || {
            runner(ample_slots(), threads, step_one::<C>)
        });
        for (name, slots, trace) in [
            (HOT, ample_slots(), hot as fn() -> Trace),
            (ZIPF, 1_023, zipf),
        ] {
            suite.case(name, threads, C::NAME, move || {
                let trace = trace();
                runner(slots, threads, move |contender: &C, turn| {
                    contender.step(
                        &instruction(trace[turn as usize % TRACE].into()),
                        use_address,
                    );
                })
            });
        }
    }
    for slots in MISS_SLOTS {
        suite.case(&miss(slots), 1, C::NAME, move || {
            runner(slots, 1, |contender: &C, turn| {
                contender.step(&instruction(turn), use_address)
            })
        });
    }
    for &threads in host.threads.iter().filter(|&&threads| threads > 1) {
        suite.case(OVERSUBSCRIBED, threads, C::NAME, move || {
            // A step takes time, or the threads would seldom find the slots held.
            let run = |address| (0..1_000).for_each(|_| use_address(address));
            runner(threads / 2, threads, move |contender: &C, _| {
                contender.step(&[0x90; 16], run)
            })
        });
    }
}

fn miss(slots: usize) -> String {
    format!("a miss, {slots} slots")
}

/// The percentage of a trace's steps that skip the write, on one CPU, from a cold start.
fn hit_percent(slots: usize, trace: Trace) -> f64 {
    let xol = <Ours as Contender>::new(slots, Native::cpus());
    on_first_cpu(|| {
        trace
            .iter()
            .for_each(|&which| xol.step(&instruction(which.into()), use_address))
    });
    100.0 * xol.counts().hits as f64 / TRACE as f64
}

#[cfg(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64")
))]
fn add_real_cases<C: Contender>(suite: &mut Suite, host: &Host) {
    for &threads in &host.threads {
        for (name, slots, trace) in [
            (REAL, ample_slots(), hot as fn() -> Trace),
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

/// Every case and requirement.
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
    // Tells a miss in scaling that is the host's doing from one that comes of sharing.
    suite.case(UNSHARED, 2, OURS, || {
        let own = [(); 2].map(|()| <Ours as Contender>::new(ample_slots(), Native::cpus()));
        move |count| {
            timed(&own, |xol| {
                move || (0..count).for_each(|turn| step_one(xol, turn))
            })
        }
    });
    suite.case(NO_SHARE, 1, OURS, || {
        let xol = <Ours as Contender>::new(31, 256);
        let step = |xol: &Ours| {
            use_address(
                xol.try_acquire_on(200, &[0x90; 16])
                    .expect("all are free")
                    .address(),
            )
        };
        move |count| timed([&xol], |xol| move || (0..count).for_each(|_| step(xol)))
    });
    c::add(&mut suite, host);
    add_requirements(&mut suite);
    suite.peer(
        COUNTED,
        "locality; and reuse, so every acquire writes its slot and flushes it",
    );
    suite.peer(BARE, "as the bitmap and counter");
    suite
}

fn add_requirements(suite: &mut Suite) {
    let text = "Acquire and release, 1 thread: 2.5× the speed of the bitmap and counter";
    suite.require_speed(text, (ONE, 1, OURS), &[COUNTED], 2.5);
    let text = "2 threads: 5× the speed of the bitmap and counter, and 95% of the floor's scaling";
    suite.require_speed(text, (ONE, 2, OURS), &[COUNTED], 5.0);
    suite.require_scaling(text, ONE, OURS);
    let text = "4 hot instructions a CPU: 99% of acquires skip the write";
    let name = format!("{HOT}: percent that skip it");
    suite.require(text, name, Goal::AtLeast(99.0), |_| {
        Some(hit_percent(ample_slots(), hot()))
    });
    for threads in JUDGED_THREADS {
        let text = "Real execution: 3× the speed of a bitmap that always writes";
        suite.require_speed(text, (REAL, threads, OURS), &[BARE], 3.0);
    }
    let text = "Real execution, Zipf mix, 2 threads: 1.5× the speed of that bitmap";
    suite.require_speed(text, (REAL_ZIPF, 2, OURS), &[BARE], 1.5);
    let [few, larger @ ..] = MISS_SLOTS;
    for ours in [OURS, OURS_IN_C] {
        for slots in larger {
            let text = "A miss: no dearer with more slots, to within 25%";
            suite.require_time(text, (&miss(slots), 1, ours), (&miss(few), 1, ours), 1.25);
        }
    }
    suite.require_c_level_with("The C: within 1.1× of the Rust", OURS);
    for slots in [31, 1_023] {
        let name = format!("Zipf mix, {slots} slots: percent of acquires that skip the write");
        suite.figure(name, move |_| Some(hit_percent(slots, zipf())));
    }
}
