//! The parts of a request: its registers, its kind and its target.

use core::fmt;

use super::TaskRef;
use crate::platform::{Native, Platform};

/// The debug registers of each CPU: up to [`MAX_SLOTS`](super::MAX_SLOTS) in a class.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Registers {
    /// One class serves both kinds of breakpoint, as on x86-64.
    Shared(usize),
    /// Each kind has its own class, as on arm64.
    Separate {
        /// For instruction breakpoints.
        instruction: usize,
        /// For data breakpoints.
        data: usize,
    },
}

/// What a breakpoint watches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// Execution.
    Instruction,
    /// Reads or writes.
    Data,
}

/// A set of registers for which breakpoints compete.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    /// The one class of [`Registers::Shared`].
    Shared,
    /// The instruction class of [`Registers::Separate`].
    Instruction,
    /// Its data class.
    Data,
}

impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Shared => "shared",
            Self::Instruction => "instruction",
            Self::Data => "data",
        })
    }
}

/// The CPU or the task that a breakpoint is for.
#[must_use]
pub struct Target<'a, P: Platform = Native>(pub(super) TargetKind<'a, P>);

pub(super) enum TargetKind<'a, P: Platform> {
    Cpu(usize),
    Task(TaskRef<'a, P>, Option<usize>),
}

impl<'a, P: Platform> Target<'a, P> {
    /// Whatever runs on one CPU.
    pub fn cpu(cpu: usize) -> Self {
        Self(TargetKind::Cpu(cpu))
    }

    /// A task, given as `&Task` or `Arc<Task>`, wherever it runs.
    pub fn task(task: impl Into<TaskRef<'a, P>>) -> Self {
        Self(TargetKind::Task(task.into(), None))
    }

    /// A task, only while it runs on one CPU.
    pub fn task_on(task: impl Into<TaskRef<'a, P>>, cpu: usize) -> Self {
        Self(TargetKind::Task(task.into(), Some(cpu)))
    }

    #[inline]
    pub(super) fn bound_cpu(&self) -> Option<usize> {
        match self.0 {
            TargetKind::Cpu(cpu) => Some(cpu),
            TargetKind::Task(_, cpu) => cpu,
        }
    }
}

impl<P: Platform> Clone for Target<'_, P> {
    fn clone(&self) -> Self {
        Self(match &self.0 {
            TargetKind::Cpu(cpu) => TargetKind::Cpu(*cpu),
            TargetKind::Task(task, cpu) => TargetKind::Task(task.clone(), *cpu),
        })
    }
}

impl<P: Platform> fmt::Debug for Target<'_, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Target")
            .field("task", &matches!(self.0, TargetKind::Task(..)))
            .field("cpu", &self.bound_cpu())
            .finish()
    }
}

/// The registers that one breakpoint takes: a weight, in the class with this index.
#[derive(Clone, Copy)]
pub(super) struct Claim {
    pub(super) class: usize,
    pub(super) weight: usize,
}

/// The weight that is already in use on one CPU, and counts against a request.
#[derive(Clone, Copy)]
pub(super) struct Load {
    pub(super) cpu: usize,
    pub(super) cpu_weight: usize,
    pub(super) task_weight: usize,
}

impl Load {
    #[inline]
    pub(super) fn total(self) -> usize {
        self.cpu_weight + self.task_weight
    }
}
