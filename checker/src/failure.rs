//! A failure, told so that a person can follow it.

use std::fmt::{self, Write};

use crate::c;
use crate::execution::Execution;
use crate::execution::heap::Purpose;
use crate::step::{Action, Site, Step};

/// What went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FailureKind {
    /// The model panicked, or an assertion in its C failed.
    Assertion,
    /// A plain access races with another access.
    Race,
    /// A use after free, an overrun, a null pointer or a bad free.
    BadAccess,
    /// Memory was never freed.
    Leak,
    /// Some thread waits, and none can run. A lost wake-up ends so.
    Deadlock,
    /// A thread or handler does not finish.
    EndlessLoop,
    /// A lock-free call waits, or a wait-free one takes too many steps.
    Progress,
    /// A history fits no sequential order.
    NotLinearizable,
    /// A required outcome or path was never reached.
    NotReached,
    /// A port does not make the original's accesses.
    Drift,
    /// The model was cut short, and so shows nothing.
    Limit,
    /// The model is wrongly declared, or breaks a primitive's rules.
    Misuse,
    /// The C does not build, or uses what the checker does not support.
    Build,
}

/// Why a model did not pass. `Display` and `Debug` both give the whole story.
#[derive(Clone)]
pub struct Failure {
    kind: FailureKind,
    text: String,
    replay: Option<String>,
}

impl Failure {
    pub(crate) fn new(model: &str, kind: FailureKind, message: String) -> Self {
        let headline = match kind {
            FailureKind::Assertion => "failed assertion",
            FailureKind::Race => "data race",
            FailureKind::BadAccess => "bad access",
            FailureKind::Leak => "leak",
            FailureKind::Deadlock => "deadlock",
            FailureKind::EndlessLoop => "endless loop",
            FailureKind::Progress => "no progress",
            FailureKind::NotLinearizable => "not linearizable",
            FailureKind::NotReached => "not reached",
            FailureKind::Drift => "drift",
            FailureKind::Limit => "limit",
            FailureKind::Misuse => "misuse",
            FailureKind::Build => "cannot be checked",
        };
        Self {
            kind,
            text: format!("{model}: {headline}: {message}"),
            replay: None,
        }
    }

    /// The fault of an execution, with its schedule.
    pub(crate) fn of(execution: &Execution) -> Self {
        let (kind, message) = execution.fault.clone().expect("the execution failed");
        Self::new(
            &execution.program.name,
            kind,
            message + &execution.schedule(),
        )
    }

    pub(crate) fn with_replay(self, token: String) -> Self {
        Self {
            replay: Some(token),
            ..self
        }
    }

    /// What went wrong.
    #[must_use]
    pub fn kind(&self) -> FailureKind {
        self.kind
    }

    /// The token that makes [`Model::replay`](crate::Model::replay) fail in the same way.
    #[must_use]
    pub fn replay(&self) -> Option<&str> {
        self.replay.as_deref()
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)?;
        match &self.replay {
            Some(token) => write!(f, "\nTo replay it, set KSLOTS_CHECK_REPLAY={token}"),
            None => Ok(()),
        }
    }
}

impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Failure {}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (file, line) = match *self {
            Self::Line(file, line) => (file.into(), line),
            Self::Code(address) => match c::source_line(address) {
                Some(found) => found,
                None => return f.write_str("an unknown line"),
            },
            Self::Unknown => return f.write_str("an unknown line"),
        };
        // The last two parts are enough to tell files apart, and keep a schedule narrow.
        let start = file
            .rmatch_indices('/')
            .nth(1)
            .map_or(0, |(slash, _)| slash + 1);
        write!(f, "{}:{line}", &file[start..])
    }
}

impl Execution {
    /// A name for an address that is the same in every run.
    pub(crate) fn describe(&self, address: usize) -> String {
        let globals = self.program.globals.as_ref();
        let with_offset = |name: &str, offset| {
            if offset == 0 {
                name.into()
            } else {
                format!("{name}+{offset}")
            }
        };
        let Some(index) = self.arena.find(address) else {
            let symbol = globals.and_then(|globals| globals.symbol(address));
            return symbol.map_or("(elsewhere)".into(), |(name, offset)| {
                with_offset(&name, offset)
            });
        };
        let block = self.arena.blocks[index];
        let offset = address - block.start;
        let earlier = self.arena.blocks[..index]
            .iter()
            .filter(|b| b.site != Site::Unknown);
        let name = format!("heap{}", earlier.count());
        match block.purpose {
            Purpose::Checker => "(checker)".into(),
            Purpose::State => with_offset("state", offset),
            Purpose::Heap => with_offset(&name, offset),
            Purpose::PerCpu(apart) => {
                let fixed = globals.filter(|_| block.site == Site::Unknown);
                let symbol = fixed.and_then(|globals| globals.per_cpu_symbol(offset % apart));
                let (name, within) = symbol.unwrap_or((name, offset % apart));
                format!("{}@cpu{}", with_offset(&name, within), offset / apart)
            }
        }
    }

    fn value(&self, value: u64) -> String {
        let address = value as usize;
        match value {
            0..=0xffff => value.to_string(),
            _ if self.tracks(address) => format!("&{}", self.describe(address)),
            _ => format!("{value:#x}"),
        }
    }

    /// Who, operation, location, ordering, value, source.
    fn columns(&self, step: &Step) -> [String; 6] {
        let value = match (step.action, step.read, step.wrote) {
            (Action::Return(call), ..) => {
                let description = self
                    .calls
                    .get(call)
                    .and_then(|call| call.description.as_ref());
                description
                    .map(|call| format!("{call:?}"))
                    .unwrap_or_default()
            }
            (_, Some(old), Some(new)) => format!("{} -> {}", self.value(old), self.value(new)),
            (_, Some(value), None) if step.stale => format!("{} (stale)", self.value(value)),
            (_, Some(value), None) | (_, None, Some(value)) => self.value(value),
            (_, None, None) => String::new(),
        };
        let order = match step.action {
            Action::Read(_) | Action::Write(_) => "plain".into(),
            _ => step
                .order
                .map(|order| order.to_string())
                .unwrap_or_default(),
        };
        [
            self.name(step.thread, step.handler),
            step.action.to_string(),
            step.address
                .map(|address| self.describe(address))
                .unwrap_or_default(),
            order,
            value,
            if step.site == Site::Unknown {
                String::new()
            } else {
                step.site.to_string()
            },
        ]
    }

    pub(crate) fn describe_step(&self, step: &Step) -> String {
        self.columns(step)
            .into_iter()
            .filter(|column| !column.is_empty())
            .collect::<Vec<_>>()
            .join(", ")
    }

    /// Loom says only that the current access races. The other is taken to be the last that
    /// conflicts with it.
    pub(crate) fn describe_race(&self, address: usize, write: bool, site: Site) -> String {
        let conflicts = |step: &&Step| {
            let (len, wrote) = match step.action {
                Action::Read(len) => (len, false),
                Action::Write(len) => (len, true),
                Action::Note(_) => (
                    self.arena
                        .find(address)
                        .map_or(0, |i| self.arena.blocks[i].size),
                    true,
                ),
                _ => (1, step.wrote.is_some()),
            };
            let overlaps = step
                .address
                .is_some_and(|start| address.wrapping_sub(start) < len);
            step.thread != self.current && overlaps && (write || wrote)
        };
        let verb = if write { "writes" } else { "reads" };
        let mut text = format!("{} {verb} {} at {site}", self.who(), self.describe(address));
        if let Some(other) = self.trace.iter().rfind(conflicts) {
            let who = self.name(other.thread, other.handler);
            _ = write!(
                text,
                ", and nothing orders that after the {} by {who} at {}",
                other.action, other.site
            );
        }
        text
    }

    fn schedule(&self) -> String {
        /// A long schedule is a loop, whose start and end say all there is to say.
        const HEAD: usize = 60;
        const TAIL: usize = 20;
        if self.trace.is_empty() {
            return String::new();
        }
        let skipped = HEAD..self.trace.len().saturating_sub(TAIL).max(HEAD);
        let header = [
            "who",
            "operation",
            "location",
            "ordering",
            "value",
            "source",
        ]
        .map(String::from);
        let shown = self
            .trace
            .iter()
            .enumerate()
            .filter(|(index, _)| !skipped.contains(index));
        let rows = shown.map(|(index, step)| ((index + 1).to_string(), self.columns(step)));
        let rows: Vec<_> = [("#".into(), header)].into_iter().chain(rows).collect();
        let width = |column: usize| {
            rows.iter()
                .map(|(_, row)| row[column].chars().count())
                .max()
                .unwrap_or(0)
        };
        let widths: [usize; 6] = std::array::from_fn(width);

        let mut text = String::from("\n");
        for (index, (number, row)) in rows.iter().enumerate() {
            if index == HEAD + 1 && !skipped.is_empty() {
                _ = write!(text, "\n      ({} steps left out)", skipped.len());
            }
            let cells = row
                .iter()
                .zip(widths)
                .map(|(cell, width)| format!("  {cell:width$}"));
            _ = write!(
                text,
                "\n{number:>4}{}",
                cells.collect::<String>().trim_end()
            );
        }
        text.push('\n');
        let blocks = self
            .arena
            .blocks
            .iter()
            .filter(|block| block.site != Site::Unknown);
        for (number, block) in blocks.enumerate() {
            if self
                .trace
                .iter()
                .filter_map(|step| step.address)
                .any(|at| at.wrapping_sub(block.start) < block.size)
            {
                _ = write!(
                    text,
                    "\nheap{number} is {} bytes from {}",
                    block.size, block.site
                );
            }
        }
        text
    }
}
