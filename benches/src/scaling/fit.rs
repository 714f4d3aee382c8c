//! Fits the simulator's costs to this host, from bare instructions on one and two threads. Then it
//! sets the fitted model against structures that took no part in the fit.

use std::hint::black_box;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::time::Duration;

use anyhow::{Result, ensure};
use crossbeam_utils::CachePadded;
use kslots::platform::{Native, Platform};
use kslots_sim::{Costs, Length, Sim, simulate};

use super::{Contender, machine_with, workloads};
use crate::freelist::pool::Pool;
use crate::freelist::pools::{Kslots, OneHead, Published};
use crate::harness::{Host, timed};
use crate::xol::bitmap::Bitmap;

const ROUNDS: usize = 300;
const SLICE: Duration = Duration::from_millis(1);

#[derive(Default)]
struct Shared {
    words: CachePadded<[AtomicU64; 16]>,
    turn: CachePadded<AtomicU32>,
}

/// A loop that is dominated by one cost.
#[derive(Clone, Copy)]
enum Probe {
    Scan,
    Add,
    Pause,
    WakeNobody,
    PingPong,
    AddTogether,
    SleepInTurn,
}

impl Probe {
    const ALL: [Self; 7] = [
        Self::Scan,
        Self::Add,
        Self::Pause,
        Self::WakeNobody,
        Self::PingPong,
        Self::AddTogether,
        Self::SleepInTurn,
    ];

    fn describe(self) -> (&'static str, usize, fn(&mut Costs) -> &mut f64) {
        match self {
            Self::Scan => ("load and test 16 words", 1, |c| &mut c.access),
            Self::Add => ("fetch-add", 1, |c| &mut c.locked),
            Self::Pause => ("pause", 1, |c| &mut c.relax),
            Self::WakeNobody => ("wake nobody", 1, |c| &mut c.system_call),
            Self::PingPong => ("pass a word there and back", 2, |c| &mut c.transfer),
            Self::AddTogether => ("fetch-add on one word", 2, |c| &mut c.tenure),
            Self::SleepInTurn => ("wake each other in turn", 2, |c| &mut c.wake_up),
        }
    }

    #[inline(always)]
    fn step<P: Platform>(self, shared: &Shared, thread: usize) {
        let (words, turn, me) = (&*shared.words, &*shared.turn, thread as u32);
        match self {
            Self::Scan => assert!(words.iter().all(|word| P::load(word, Relaxed) == 0)),
            Self::Add | Self::AddTogether => {
                P::fetch_add(&words[0], 1, AcqRel);
            }
            Self::Pause => P::relax(),
            Self::WakeNobody => P::wake(turn, 1),
            Self::PingPong => {
                while P::load(turn, Acquire) != me {}
                P::store(turn, 1 - me, Release);
            }
            Self::SleepInTurn => {
                while P::load(turn, Acquire) != me {
                    P::wait(turn, 1 - me, None);
                }
                // Long enough for the other to fall asleep.
                (0..200).for_each(|_| P::relax());
                P::store(turn, 1 - me, Release);
                P::wake(turn, 1);
            }
        }
    }

    /// Nanoseconds a step, on each CPU.
    fn simulated(self, costs: Costs) -> f64 {
        let steps = match self {
            Self::AddTogether => 2_000,
            _ => 50,
        };
        let (shared, cpus) = (Shared::default(), self.describe().1);
        let length = Length {
            warm_up: 0,
            operations: 1,
        };
        // One long step, since a CPU that stopped early would leave the other waiting for its turn.
        let outcome = simulate(machine_with(cpus, costs), length, |cpu| {
            (0..steps).for_each(|_| self.step::<Sim>(&shared, cpu));
            steps
        });
        outcome.ns_each()
    }
}

/// Something timed on the host, with its nanoseconds a step in each round.
struct Timed {
    name: String,
    threads: usize,
    run: Box<dyn Fn(u64) -> Duration>,
    ns: Vec<f64>,
}

impl Timed {
    fn new(name: &str, threads: usize, step: impl Fn(usize) + Sync + 'static) -> Self {
        let run = move |count| {
            let step = &step;
            timed(0..threads, |thread| {
                move || (0..count).for_each(|_| step(thread))
            })
        };
        Self {
            name: name.into(),
            threads,
            run: Box::new(run),
            ns: Vec::new(),
        }
    }

    fn sample(&mut self) {
        let count = self.ns.last();
        let count = count.map_or(100, |ns| (SLICE.as_nanos() as f64 / ns) as u64 + 1);
        let took = (self.run)(count);
        self.ns.push(took.as_nanos() as f64 / count as f64);
    }

    /// The time that this many hundredths of these rounds stay below.
    fn percentile(&self, rounds: &[usize], percent: usize) -> f64 {
        let mut ns = Vec::from_iter(rounds.iter().map(|&round| self.ns[round]));
        ns.sort_by(f64::total_cmp);
        ns[percent * ns.len() / 100]
    }

    fn row(&self, part: &str, rounds: &[usize], simulated: f64) -> String {
        let (Self { name, threads, .. }, ns) = (self, self.percentile(rounds, 50));
        let ratio = simulated / ns;
        format!("| {part} | {name} | {threads} | {ns:.1} | {simulated:.1} | {ratio:.2} |\n")
    }
}

/// Each loop is compiled on its own, with no choice of probe left in it.
fn timed_probes() -> [Timed; 7] {
    macro_rules! each {
        ($($index:literal)*) => {[$({
            let (name, threads, _) = Probe::ALL[$index].describe();
            let shared = Box::new(Shared::default());
            Timed::new(name, threads, move |thread| {
                const { Probe::ALL[$index] }.step::<Native>(&shared, thread);
            })
        }),*]};
    }
    each!(0 1 2 3 4 5 6)
}

fn simulated_twin(workload: &str, name: &str) -> Contender {
    let all = workloads().into_iter().filter(|it| it.name == workload);
    let twin = all.flat_map(|it| it.contenders).find(|it| it.name == name);
    twin.expect("the simulator has this case")
}

fn list<L: Pool>(threads: usize) -> (Timed, Contender) {
    let pool = CachePadded::new(L::new(8 * Native::cpus(), Native::cpus()));
    let step = move |_| {
        if let Some(held) = pool.get(|object| *object = 1) {
            pool.put(held);
        }
    };
    let timed = Timed::new(&format!("get and put: {}", L::NAME), threads, step);
    // The simulator runs only our locked path, under our plain name.
    let twin = L::NAME.trim_end_matches(", locked");
    (timed, simulated_twin("get and put", twin))
}

fn bitmap<const COUNTED: bool>(name: &str, threads: usize) -> (Timed, Contender) {
    let bitmap = Bitmap::<COUNTED>::new(8 * threads);
    let slots = Vec::from_iter((0..8 * threads).map(|_| CachePadded::new(AtomicU64::new(0))));
    let step = move |_| {
        let slot = bitmap.acquire();
        black_box(&slots[slot]).store(1, Relaxed);
        bitmap.release(slot);
    };
    let timed = Timed::new(&format!("acquire and release: {name}"), threads, step);
    (timed, simulated_twin("acquire and release", name))
}

/// Sets the probe's cost, by bisection, to that at which it takes `ns`.
fn bisect(costs: &mut Costs, probe: Probe, ns: f64) {
    let (cost, mut low, mut high) = (probe.describe().2, 0.0, ns);
    for _ in 0..14 {
        let middle = (low + high) / 2.0;
        *cost(costs) = middle;
        match probe.simulated(*costs) < ns {
            true => low = middle,
            false => high = middle,
        }
    }
    *cost(costs) = (high * 100.0).round() / 100.0;
}

/// The costs at which the probes take these times.
fn solve([scan, add, pause, wake, ping_pong, together, sleep]: [f64; 7]) -> Costs {
    let mut costs = Costs::default();
    bisect(&mut costs, Probe::Scan, scan);
    bisect(&mut costs, Probe::Add, add);
    bisect(&mut costs, Probe::Pause, pause);
    bisect(&mut costs, Probe::WakeNobody, wake);
    // Only how many additions fit in a tenure matters to that probe, so try the middle of each.
    let with_tenure = |additions: u32| {
        let tenure = ((f64::from(additions) + 0.5) * costs.locked * 100.0).round() / 100.0;
        let mut costs = Costs { tenure, ..costs };
        bisect(&mut costs, Probe::PingPong, ping_pong);
        let error = (Probe::AddTogether.simulated(costs) / together).ln();
        (costs, error)
    };
    let (mut best, mut error) = with_tenure(0);
    for (next, next_error) in (1..).map(with_tenure) {
        if next_error.abs() >= error.abs() {
            break;
        }
        (best, error) = (next, next_error);
    }
    bisect(&mut best, Probe::SleepInTurn, sleep);
    best
}

/// Takes about 10 s, and returns the costs with a table of how well they do.
///
/// A guest's two CPUs may share a cache at one moment and lie on different dies at the next. So
/// the rounds in which a word passed between them quickest and slowest each get a fit, if they
/// differ.
///
/// # Errors
///
/// If the host has only one CPU.
pub fn fit(host: &Host) -> Result<String> {
    ensure!(host.threads.contains(&2), "the fit needs two CPUs");
    let mut probes = timed_probes();
    let mut checks = Vec::from_iter([1, 2].into_iter().flat_map(|threads| {
        [
            list::<Kslots<true>>(threads),
            list::<Published>(threads),
            list::<OneHead>(threads),
            bitmap::<false>("bitmap", threads),
            bitmap::<true>("bitmap and counter", threads),
        ]
    }));
    for _ in 0..=ROUNDS {
        let checks = checks.iter_mut().map(|(timed, _)| timed);
        probes.iter_mut().chain(checks).for_each(Timed::sample);
    }
    // The first round only finds the counts, and the last only closes the one before it.
    let (all, distance) = (Vec::from_iter(1..ROUNDS), &probes[Probe::PingPong as usize]);
    let mut text = String::new();
    let placements = match [10, 90].map(|percent| distance.percentile(&all, percent)) {
        [near, far] if far > 2.0 * near => vec![("near", near), ("far", far)],
        _ => vec![("one placement", distance.percentile(&all, 50))],
    };
    for (placement, usual) in placements {
        let is_usual = |round: usize| (0.7..1.4).contains(&(distance.ns[round] / usual));
        let mut rounds = all.clone();
        rounds.retain(|&round| (round - 1..=round + 1).all(is_usual));
        text += &format!("{placement}, in {} rounds:\n", rounds.len());
        if rounds.is_empty() {
            continue;
        }
        let costs = solve(probes.each_ref().map(|it| it.percentile(&rounds, 50)));
        text += &format!("{costs:?}\n\n");
        text += "| part | loop | threads | measured ns | simulated ns | ratio |\n";
        text += "|---|---|---|---|---|---|\n";
        for (probe, timed) in Probe::ALL.into_iter().zip(&probes) {
            text += &timed.row("fit", &rounds, probe.simulated(costs));
        }
        for (timed, twin) in &checks {
            let simulated = (twin.run)(machine_with(timed.threads, costs));
            text += &timed.row("check", &rounds, simulated.ns_each());
        }
        text += "\n";
    }
    Ok(text)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scaling::{FAR, NEAR};

    #[test]
    fn the_costs_give_the_times_that_they_were_fitted_to() {
        for (costs, measured) in [(FAR, [457.0, 17.3]), (NEAR, [107.9, 31.6])] {
            for (probe, ns) in [Probe::PingPong, Probe::AddTogether]
                .into_iter()
                .zip(measured)
            {
                let ratio = probe.simulated(costs) / ns;
                assert!((0.9..1.1).contains(&ratio), "{costs:?}: {ratio}");
            }
        }
    }

    #[test]
    fn the_fit_recovers_the_costs_of_a_simulated_host() {
        let mut found = solve(Probe::ALL.map(|probe| probe.simulated(NEAR)));
        for (name, _, cost) in Probe::ALL.map(Probe::describe) {
            let ratio = *cost(&mut found) / *cost(&mut { NEAR });
            assert!((0.9..1.1).contains(&ratio), "{name}: {found:?}");
        }
    }
}
