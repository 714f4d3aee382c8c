//! An execution in words: its threads, its addresses, its steps and its fault.

use std::fmt::Write;

use super::arena::Purpose;
use super::execution::Execution;
use crate::data::shape::{Depth, Shape};
use crate::data::table::{self, Row};
use crate::data::{Action, Failure, Site, Step};

/// In place of a step of the trace: after the last.
const NOW: usize = usize::MAX;

impl Execution {
    /// The fault, with its schedule.
    pub(crate) fn failure(&self) -> Failure {
        let (kind, message) = self.fault.clone().expect("the execution failed");
        let drawing = self.story.as_ref().and_then(|story| story.drawing.clone());
        Failure::new(&self.program.name, kind, message + &self.schedule()).with_graph(drawing)
    }

    /// The running thread or handler, as a failure names it.
    pub(crate) fn who(&self) -> String {
        self.name(self.current, self.threads[self.current].activity.handler)
    }

    pub(crate) fn name(&self, thread: usize, handler: Option<usize>) -> String {
        let declared = self.program.threads.get(thread).map(|thread| &*thread.name);
        let name = match declared.or(self.threads[thread].name.as_deref()) {
            Some(name) => name,
            None if thread != self.main() => "a thread that is never started",
            None if self.state.is_null() => "the set-up",
            None => "the final check",
        };
        match handler.map(|event| self.program.events.get(event)) {
            Some(Some(event)) => format!("{} in {name}", event.name),
            Some(None) => format!("irq_work in {name}"),
            None => name.into(),
        }
    }

    pub(crate) fn deadlock(&self) -> String {
        let stalls = self
            .threads
            .iter()
            .enumerate()
            .filter_map(|(index, thread)| {
                Some(format!(
                    "{} {}",
                    self.name(index, thread.activity.handler),
                    thread.stall.as_ref()?.describe()
                ))
            });
        format!("nothing can run: {}", stalls.collect::<Vec<_>>().join("; "))
    }

    /// A name for an address that is the same in every run.
    pub(crate) fn describe(&self, address: usize) -> String {
        self.describe_at(address, NOW)
    }

    /// Locals reuse addresses, so a name holds only at some `step` of the trace.
    pub(crate) fn describe_at(&self, address: usize, step: usize) -> String {
        self.name_of(address, step, Depth::Innermost)
    }

    fn name_of(&self, address: usize, step: usize, depth: Depth) -> String {
        let globals = self.program.globals.as_ref();
        let global = |address| {
            let (variable, offset) = globals?.symbol(address)?;
            Some(variable.name_at(offset, depth))
        };
        for (index, thread) in self.threads.iter().enumerate() {
            if let Some((local, offset)) = thread.frames.find(address, step) {
                let owner = self.name(index, None);
                return format!("{} of {owner}", local.name_at(offset, depth));
            }
        }
        let Some(index) = self
            .arena
            .find(address)
            .or_else(|| self.arena.before(address))
        else {
            return global(address).unwrap_or_else(|| "(elsewhere)".into());
        };
        let block = self.arena.blocks[index];
        let earlier = self.arena.blocks[..index]
            .iter()
            .filter(|b| b.site != Site::Unknown);
        let number = earlier.count();
        let within = |part| format!("heap{number}{}", self.casts.path(part, address, depth));
        let offset = address - block.start;
        match block.purpose {
            Purpose::Checker => "(checker)".into(),
            Purpose::State => format!("state{}", Shape::Opaque.path(offset, depth)),
            Purpose::PerCpu(apart) => {
                let fixed = globals.filter(|_| block.site == Site::Unknown);
                let name = fixed.and_then(|all| global(all.per_cpu().start + offset % apart));
                let name = name.unwrap_or_else(|| within((address - offset % apart, 0)));
                format!("{name}@cpu{}", offset / apart)
            }
            _ => within((block.start, block.size)),
        }
    }

    pub(crate) fn value(&self, value: u64, step: usize) -> String {
        let address = value as usize;
        match value {
            0..=0xffff => value.to_string(),
            _ if self.tracks(address) => {
                format!("&{}", self.name_of(address, step, Depth::Outermost))
            }
            _ => format!("{value:#x}"),
        }
    }

    fn columns(&self, step: &Step, index: usize) -> Row {
        let show = |value| self.value(value, index);
        let value = match (step.action, step.read, step.wrote) {
            (Action::Return(call), ..) => {
                let description = self
                    .history
                    .calls
                    .get(call)
                    .and_then(|call| call.description.as_ref());
                description
                    .map(|call| format!("{call:?}"))
                    .unwrap_or_default()
            }
            (_, Some(old), Some(new)) => format!("{} -> {}", show(old), show(new)),
            (_, Some(value), None) | (_, None, Some(value)) => show(value),
            (_, None, None) => String::new(),
        };
        let source = self.story.as_ref().and_then(|story| story.source(index));
        let remarks = Vec::from_iter(source.into_iter().chain(step.stale.then(|| "stale".into())));
        let value = match remarks.join(", ").as_str() {
            "" => value,
            remarks => format!("{value} ({remarks})").trim_start().into(),
        };
        let depth = match step.action {
            Action::Note(_) => Depth::Outermost,
            Action::Read(len) | Action::Write(len) if len > 8 => Depth::Outermost,
            _ => Depth::Innermost,
        };
        let order = match step.action {
            Action::Read(_) | Action::Write(_) => "plain".into(),
            Action::Fence(fence) => fence.to_string(),
            _ => step
                .order
                .map(|order| order.to_string())
                .unwrap_or_default(),
        };
        [
            self.name(step.thread, step.handler),
            step.action.to_string(),
            step.address
                .map(|address| self.name_of(address, index, depth))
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
        self.columns(step, NOW)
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
        if self.trace.is_empty() {
            return String::new();
        }
        let story = self.story.as_ref();
        let index = |shown: usize| story.map_or(shown, |story| story.order[shown]);
        let mut text = table::render(
            self.trace.len(),
            |a, b| self.trace[index(a)] == self.trace[index(b)],
            |shown| self.columns(&self.trace[index(shown)], index(shown)),
        );
        for reason in self.story.iter().flat_map(|story| &story.reasons) {
            _ = write!(text, "\n{reason}");
        }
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
