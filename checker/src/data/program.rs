//! A model, as the front ends hand it over.

use std::fmt;
use std::ops::Range;
use std::rc::Rc;

use super::history::Call;
use super::shape::Variable;
use super::waiver::Waiver;

/// Code that is given the model's state.
pub(crate) type Body = Box<dyn Fn(*const ())>;
pub(crate) type Judge = Box<dyn Fn(&[Call]) -> bool>;

pub(crate) const MAX_THREADS: usize = 32;
pub(crate) const MAX_EVENTS: usize = 8;
pub(crate) const MAX_CPUS: usize = 64;
/// What a fiber's stack has room for.
pub(crate) const MAX_DEPTH: usize = 20_000;
/// Ends the message of a limit that no option raises.
pub(crate) const FIXED: &str = "That limit is fixed: make the model smaller.";

/// A way to run a model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub enum Engine {
    /// Every sequentially consistent schedule.
    Sequential,
    /// Schedules and stale reads under loom, with races detected. It checks Rust.
    Loom,
    /// Every execution that C11 allows with no load buffering, with races detected. It checks Rust.
    C11,
    /// Every execution that the Linux kernel's memory model allows, with races detected. It checks
    /// any model that runs C.
    Lkmm,
}

impl fmt::Display for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Sequential => "sequential",
            Self::Loom => "loom",
            Self::C11 => "C11",
            Self::Lkmm => "LKMM",
        })
    }
}

pub(crate) struct Thread {
    pub(crate) name: String,
    pub(crate) cpu: usize,
    pub(crate) body: Body,
}

/// Something that strikes a thread once, at a point that the checker chooses.
pub(crate) struct Event {
    pub(crate) name: String,
    pub(crate) thread: usize,
    pub(crate) kind: EventKind,
}

pub(crate) enum EventKind {
    Interrupt(Context, Body),
    Migration(usize),
    AllocationFailure,
}

/// In the order of the shim's `enum shim_context`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Context {
    #[default]
    Task,
    Softirq,
    Irq,
    Nmi,
    /// A user-space signal: it nests in anything, and leaves the masks as they are.
    Signal,
}

/// Memory outside the arena that belongs to a model: a C file's variables.
pub(crate) trait Globals {
    fn addresses(&self) -> Range<usize>;

    /// Gives them their initial values.
    fn restore(&self);

    /// Whether these bytes are all in one variable or, for a read, in one constant.
    fn holds(&self, address: usize, len: usize, write: bool) -> bool;

    /// The variable that holds `address`, and the offset in it.
    fn symbol(&self, address: usize) -> Option<(&'static Variable, usize)>;

    /// The initial values of the variables that `DEFINE_PER_CPU` declares.
    fn per_cpu(&self) -> Range<usize>;
}

/// A model with its state's type erased.
pub(crate) struct Program {
    pub(crate) name: String,
    pub(crate) cpus: Option<usize>,
    pub(crate) setup: Box<dyn Fn() -> *mut ()>,
    pub(crate) threads: Vec<Thread>,
    pub(crate) events: Vec<Event>,
    pub(crate) finally: Vec<Body>,
    pub(crate) drop: unsafe fn(*mut ()),
    pub(crate) judge: Option<Judge>,
    pub(crate) required: Vec<&'static str>,
    pub(crate) required_paths: Vec<&'static str>,
    pub(crate) bound: Option<u8>,
    pub(crate) only: Option<Engine>,
    /// Its one thread starts the others.
    pub(crate) spawns: bool,
    pub(crate) execution_limit: u64,
    /// The most turns of loops, and the most nested calls of C, in one thread of one execution.
    pub(crate) turn_limit: u64,
    pub(crate) depth_limit: u32,
    /// How many processes may search at once.
    pub(crate) jobs: usize,
    pub(crate) excepted: Vec<&'static str>,
    pub(crate) drift_excuse: Option<&'static str>,
    /// Set for a C file, whose memory need not be freed.
    pub(crate) globals: Option<Rc<dyn Globals>>,
    pub(crate) waivers: Vec<Waiver>,
    pub(crate) replay: Option<String>,
    /// Why the declaration is wrong, if it is.
    pub(crate) mistake: Option<String>,
}

impl Program {
    /// Each CPU that a thread can be on.
    pub(crate) fn placements(&self) -> impl Iterator<Item = (usize, usize)> {
        let moves = self.events.iter().filter_map(|event| match event.kind {
            EventKind::Migration(cpu) => Some((event.thread, cpu)),
            _ => None,
        });
        self.threads
            .iter()
            .map(|thread| thread.cpu)
            .enumerate()
            .chain(moves)
    }

    pub(crate) fn cpus(&self) -> usize {
        let highest = self.placements().map(|(_, cpu)| cpu).max().unwrap_or(0);
        self.cpus.unwrap_or(highest.saturating_add(1))
    }

    pub(crate) fn validate(&self) -> Result<(), String> {
        let within = |what, value, max| match (1..=max).contains(&value) {
            true => Ok(()),
            false => Err(format!("a model has 1 to {max} {what}, not {value}")),
        };
        within("threads", self.threads.len(), MAX_THREADS)?;
        within("CPUs", self.cpus(), MAX_CPUS)?;
        within("nested calls", self.depth_limit as usize, MAX_DEPTH)?;
        if self.events.len() > MAX_EVENTS {
            return Err(format!(
                "a model has at most {MAX_EVENTS} interrupts and other events"
            ));
        }
        if let Some((_, cpu)) = self.placements().find(|&(_, cpu)| cpu >= MAX_CPUS) {
            return Err(format!("CPU {cpu} is past the limit of {MAX_CPUS} CPUs"));
        }
        self.mistake.clone().map_or(Ok(()), Err)
    }
}
