//! Why a request failed.

use core::fmt;

use super::Class;

/// Where a request does not fit. The weights are those before the request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Refusal {
    /// The class that has too few registers left.
    pub class: Class,
    /// A CPU on which the request would overfill it.
    pub cpu: usize,
    /// The weight bound to that CPU alone.
    pub cpu_weight: usize,
    /// The weight that tasks hold there against the request. For a CPU's request it is the most
    /// that any one task holds. For a task's it is that task's own, since no other is in its way.
    pub task_weight: usize,
}

/// Why a request to a [`Ledger`](super::Ledger) failed. It changed nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RequestError {
    /// It does not fit.
    NoSpace(Refusal),
    /// A `try_` form would have had to wait.
    Busy,
    /// The ledger has no such CPU.
    NoSuchCpu {
        /// What was asked for.
        cpu: usize,
        /// How many the ledger has.
        cpus: usize,
    },
    /// The weight was 0.
    ZeroWeight,
    /// The machine has no registers in this class.
    NoRegisters(Class),
    /// A task or a reservation belongs to another ledger.
    OtherLedger,
    /// A reservation to inherit is a CPU's, not a task's.
    NotInheritable,
    /// The task has exited.
    Exited,
    /// The allocator refused.
    OutOfMemory,
    /// This process was forked while another thread was in a request, which may be half done.
    ForkedDuringRequest,
}

impl fmt::Display for RequestError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoSpace(full) => write!(
                f,
                "too few {} registers left on CPU {}: the CPU holds {} and a task {}",
                full.class, full.cpu, full.cpu_weight, full.task_weight
            ),
            Self::Busy => f.write_str("the ledger is busy"),
            Self::NoSuchCpu { cpu, cpus } => write!(f, "no CPU {cpu} in a ledger for {cpus} CPUs"),
            Self::ZeroWeight => f.write_str("a breakpoint's weight is at least 1"),
            Self::NoRegisters(class) => write!(f, "there are no {class} registers"),
            Self::OtherLedger => f.write_str("the task or reservation is another ledger's"),
            Self::NotInheritable => f.write_str("a CPU's breakpoint cannot be inherited"),
            Self::Exited => f.write_str("the task has exited"),
            Self::OutOfMemory => f.write_str("out of memory"),
            Self::ForkedDuringRequest => {
                f.write_str("the process was forked during another thread's request")
            }
        }
    }
}

impl core::error::Error for RequestError {}
