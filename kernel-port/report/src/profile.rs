//! What one capture adds up to.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::capture::{Event, Metric, Reader};
use crate::histogram::Histogram;
use crate::pairing::Pairing;
use crate::text;

/// How to read a capture.
pub struct Options {
    /// Keep this many tasks: those that waited longest in all.
    pub tasks: usize,
    /// Accept a capture that stops short of its last record.
    pub allow_truncated: bool,
}

/// The spans of one metric, on all CPUs, on one, or of one task.
#[derive(Clone, Default)]
pub struct Stats {
    /// Those with both a start and an end.
    pub durations: Histogram,
    /// Records that found the buffer full. Whose they were is unknown, so a task has none.
    pub lost: u64,
    /// Starts with no end.
    pub unmatched_starts: u64,
    /// Ends with no start.
    pub unmatched_ends: u64,
}

/// One thread's waits.
#[derive(Default)]
pub struct Task {
    /// Its thread id in the first pid namespace.
    pub pid: u32,
    /// Its last name, made printable.
    pub name: String,
    /// Its waits, on whichever CPU.
    pub stats: Stats,
}

/// A capture, summed up.
pub struct Profile {
    /// What reports call it.
    pub label: String,
    /// The longest total wait comes first.
    pub tasks: Vec<Task>,
    /// What the figures do not cover: missing probes, missed calls, sched_ext, a missing
    /// beginning or end, and a wait that outlasted the capture.
    pub warnings: Vec<String>,
    pub(crate) description: String,
    pub(crate) overall: [Stats; 3],
    pub(crate) by_cpu: Vec<[Stats; 3]>,
}

impl Profile {
    /// Reads a capture once, from start to end, so it may be a pipe.
    pub fn read(path: &Path, options: &Options) -> Result<Self> {
        let label = text::printable(path.as_os_str().as_encoded_bytes());
        Self::read_labelled(path, label.clone(), options).context(label)
    }

    fn read_labelled(path: &Path, label: String, options: &Options) -> Result<Self> {
        let (mut reader, header) = Reader::new(BufReader::new(File::open(path)?))?;
        let mut warnings: Vec<_> = (header.missing.iter())
            .map(|probe| format!("the probe point {probe} was missing"))
            .collect();
        if header.resumed {
            warnings.push("an earlier reader took part of this recording".into());
        }
        let mut pairing = Pairing::new(header.cpus, options.tasks);
        let (mut ended, mut under_sched_ext) = (header.started, false);
        loop {
            let Some(record) = reader.next()? else {
                let truncated = format!("truncated after {} records", reader.records);
                ensure!(
                    options.allow_truncated,
                    "{truncated}: a capture is whole once its reader has seen `stop`. \
                     --allow-truncated shows what there is"
                );
                warnings.push(truncated);
                break;
            };
            ended = ended.max(record.time);
            if let Event::Finish {
                missed,
                saw_sched_ext,
            } = record.event
            {
                under_sched_ext = saw_sched_ext;
                if missed > 0 {
                    warnings.push(format!("the probe missed {missed} calls of the balancer"));
                }
                break;
            }
            pairing.add(&record);
        }
        warnings.extend(pairing.starving());
        let (totals, tasks) = pairing.finish();
        warnings.extend(under_sched_ext.then(|| sched_ext_warning(&totals.overall).into()));
        Ok(Self {
            label,
            tasks,
            warnings,
            description: format!(
                "Linux {}, {}, {} records",
                header.release,
                text::duration(ended - header.started),
                reader.records
            ),
            overall: totals.overall,
            by_cpu: totals.by_cpu,
        })
    }

    /// One metric, on all CPUs together.
    pub fn overall(&self, metric: Metric) -> &Stats {
        &self.overall[metric as usize]
    }
}

/// The balancer that is timed is the fair class's. It still runs if sched_ext has only some of the
/// tasks, or has them for only some of the time.
fn sched_ext_warning([_, balancing @ ..]: &[Stats; 3]) -> &'static str {
    match (balancing.iter()).all(|stats| stats.durations.count() == 0 && stats.lost == 0) {
        true => "a sched_ext scheduler ran the tasks, which left no load balancing to time",
        false => "a sched_ext scheduler ran some tasks, and its own load balancing is not timed",
    }
}
