//! Joins each start to its end, and counts those that have none.
//!
//! Invariant: each end is in one duration or is unmatched, and so is each start,
//! except a wake-up of a task that is waiting already.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use crate::capture::{Event, Metric, Record, TaskId};
use crate::profile::{Stats, Task};
use crate::text;

/// A task is forgotten at its exit, but that record may be lost. At this many
/// tasks, the half that were seen least lately are taken to have gone.
const MAX_LIVE_TASKS: usize = 200_000;

/// A start that awaits its end.
struct Open {
    turn: u32,
    time: u64,
    cpu: usize,
}

/// What has one span open at a time: a task, or one kind of balancing on a CPU.
#[derive(Default)]
struct Track {
    open: Option<Open>,
    stats: Stats,
    name: [u8; 16],
    last_seen: u64,
}

pub struct Totals {
    pub overall: [Stats; 3],
    pub by_cpu: Vec<[Stats; 3]>,
}

pub struct Pairing {
    totals: Totals,
    live: HashMap<TaskId, Track>,
    balancers: HashMap<(Metric, usize), Track>,
    /// The tasks that have gone and waited longest. The last part makes a key unique.
    longest: BTreeMap<(Reverse<u64>, TaskId, u64), Track>,
    keep: usize,
    records: u64,
    /// The latest time in a record of a wait.
    now: u64,
}

impl Pairing {
    pub fn new(cpus: usize, keep: usize) -> Self {
        Self {
            totals: Totals {
                overall: Default::default(),
                by_cpu: vec![Default::default(); cpus],
            },
            live: HashMap::new(),
            balancers: HashMap::new(),
            longest: BTreeMap::new(),
            keep,
            records: 0,
            now: 0,
        }
    }

    pub fn add(&mut self, record: &Record) {
        let &Record { metric, cpu, .. } = record;
        self.records += 1;
        if metric == Metric::Wait {
            self.now = self.now.max(record.time);
        }
        match &record.event {
            Event::Start(edge) | Event::End(edge) => {
                let track = match metric {
                    Metric::Wait => self.live.entry(edge.task).or_default(),
                    _ => self.balancers.entry((metric, cpu)).or_default(),
                };
                track.name = edge.name;
                track.last_seen = self.records;
                track.step(record, edge.turn, &mut self.totals);
                if self.live.len() > MAX_LIVE_TASKS {
                    self.retire_stale_half();
                }
            }
            Event::Exit(task) => self.retire(*task),
            Event::Lost(count) => {
                for stats in self.totals.of(metric, cpu) {
                    stats.lost = stats.lost.saturating_add(*count);
                }
            }
            Event::Finish { .. } => {}
        }
    }

    /// Describes the oldest wait that has no end yet, if it outlasts every finished one:
    /// no percentile shows a task that starves. After a loss, its end may just be missing.
    pub fn starving(&self) -> Option<String> {
        let waits = &self.totals.overall[Metric::Wait as usize];
        let (since, task, name) = (self.live.iter())
            .filter_map(|(task, track)| Some((track.open.as_ref()?.time, task, &track.name)))
            .min()?;
        let waited = self.now - since;
        (waits.lost == 0 && waited > waits.durations.percentile(100)?).then(|| {
            format!(
                "{} ({}) had waited {} when the capture ended, longer than the maximum below",
                text::from_kernel(name),
                task.pid,
                text::duration(waited)
            )
        })
    }

    pub fn finish(mut self) -> (Totals, Vec<Task>) {
        for task in self.live.keys().copied().collect::<Vec<_>>() {
            self.retire(task);
        }
        for ((metric, _), track) in &mut self.balancers {
            track.abandon(*metric, &mut self.totals);
        }
        let tasks = self.longest.into_iter().map(|((_, id, _), track)| Task {
            pid: id.pid,
            name: text::from_kernel(&track.name),
            stats: track.stats,
        });
        (self.totals, tasks.collect())
    }

    fn retire(&mut self, task: TaskId) {
        let Some(mut track) = self.live.remove(&task) else {
            return;
        };
        track.abandon(Metric::Wait, &mut self.totals);
        let total = track.stats.durations.total();
        self.longest
            .insert((Reverse(total), task, track.last_seen), track);
        if self.longest.len() > self.keep {
            self.longest.pop_last();
        }
    }

    fn retire_stale_half(&mut self) {
        let mut tasks: Vec<_> = (self.live.iter())
            .map(|(&task, track)| (track.last_seen, task))
            .collect();
        let (stale, ..) = tasks.select_nth_unstable(MAX_LIVE_TASKS / 2);
        for &mut (_, task) in stale {
            self.retire(task);
        }
    }
}

impl Totals {
    fn of(&mut self, metric: Metric, cpu: usize) -> [&mut Stats; 2] {
        [
            &mut self.overall[metric as usize],
            &mut self.by_cpu[cpu][metric as usize],
        ]
    }
}

impl Track {
    fn step(&mut self, record: &Record, turn: u32, totals: &mut Totals) {
        let &Record { time, cpu, .. } = record;
        if self.open.as_ref().is_some_and(|open| open.turn != turn) {
            self.abandon(record.metric, totals);
        }
        if let Event::Start(_) = record.event {
            // A task that was preempted on its way to sleep is woken while it waits.
            self.open.get_or_insert(Open { turn, time, cpu });
            return;
        }
        let start = self.open.take();
        let [overall, on_cpu] = totals.of(record.metric, cpu);
        for stats in [overall, on_cpu, &mut self.stats] {
            match &start {
                // The kernel's fast clock may step back by a few nanoseconds.
                Some(start) => stats.durations.add(time.saturating_sub(start.time)),
                None => stats.unmatched_ends += 1,
            }
        }
    }

    fn abandon(&mut self, metric: Metric, totals: &mut Totals) {
        if let Some(start) = self.open.take() {
            let [overall, on_cpu] = totals.of(metric, start.cpu);
            for stats in [overall, on_cpu, &mut self.stats] {
                stats.unmatched_starts += 1;
            }
        }
    }
}
