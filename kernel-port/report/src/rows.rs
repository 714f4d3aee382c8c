//! The rows that the table, the CSV and the picture all show.

use std::fmt;

use crate::capture::Metric;
use crate::profile::{Profile, Stats, Task};

#[derive(Clone, Copy)]
pub enum Scope<'a> {
    All,
    Cpu(usize),
    Task(&'a Task),
}

pub struct Row<'a> {
    /// An index into the profiles.
    pub capture: usize,
    pub scope: Scope<'a>,
    pub stats: &'a Stats,
}

pub struct Section<'a> {
    pub title: &'static str,
    pub metric: Metric,
    /// The rows of a group have one scope, and stand side by side.
    pub groups: Vec<Vec<Row<'a>>>,
}

impl fmt::Display for Scope<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::All => write!(f, "all CPUs"),
            Self::Cpu(cpu) => write!(f, "CPU {cpu}"),
            Self::Task(task) => write!(f, "{} ({})", task.name, task.pid),
        }
    }
}

impl Row<'_> {
    /// A lost record's task is unknown.
    pub fn lost(&self) -> Option<u64> {
        (!matches!(self.scope, Scope::Task(_))).then_some(self.stats.lost)
    }

    fn is_blank(&self) -> bool {
        let stats = self.stats;
        stats.durations.count() | stats.lost | stats.unmatched_starts | stats.unmatched_ends == 0
    }
}

pub fn sections(profiles: &[Profile]) -> Vec<Section<'_>> {
    let mut sections = Vec::from(Metric::ALL.map(|metric| by_cpu(profiles, metric)));
    let tasks = profiles.iter().enumerate().flat_map(|(capture, profile)| {
        profile.tasks.iter().map(move |task| {
            vec![Row {
                capture,
                scope: Scope::Task(task),
                stats: &task.stats,
            }]
        })
    });
    sections.push(Section {
        title: "Run-queue wait of the tasks that waited longest",
        metric: Metric::Wait,
        groups: tasks.collect(),
    });
    sections.retain(|section| !section.groups.is_empty());
    sections
}

fn by_cpu(profiles: &[Profile], metric: Metric) -> Section<'_> {
    let group = |cpu: Option<usize>| -> Vec<Row> {
        let rows = profiles.iter().enumerate().map(|(capture, profile)| {
            let stats = cpu.map_or(Some(&profile.overall), |cpu| profile.by_cpu.get(cpu))?;
            Some(Row {
                capture,
                scope: cpu.map_or(Scope::All, Scope::Cpu),
                stats: &stats[metric as usize],
            })
        });
        rows.flatten().collect()
    };
    let cpus = profiles.iter().map(|profile| profile.by_cpu.len()).max();
    // Firmware often declares many more CPUs than a machine has.
    let used = (0..cpus.unwrap_or(0))
        .map(|cpu| group(Some(cpu)))
        .filter(|rows| !rows.iter().all(Row::is_blank));
    Section {
        title: match metric {
            Metric::Wait => "Run-queue wait",
            Metric::IdleBalance => "Idle load balancing",
            Metric::PeriodicBalance => "Periodic load balancing",
        },
        metric,
        groups: [group(None)].into_iter().chain(used).collect(),
    }
}
