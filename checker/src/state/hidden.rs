//! The checker's own words, from which primitives are built.
//!
//! A hidden word that only one thread touches is not contended, so it costs a model nothing until
//! some thread needs it.

use std::alloc::Layout;

use super::arena::{Arena, Purpose};
use crate::data::program::{MAX_CPUS, Program};
use crate::data::{Place, Site};

/// The most futexes of a model, the most SRCU domains, and the most work items.
pub(crate) const MAX_KEYS: usize = 8;

#[derive(Clone, Copy)]
pub(crate) enum Word {
    /// Locked by the thread that has preemption off on this CPU.
    Cpu(usize),
    /// Locked by the callback that runs on this CPU, and by whatever holds callbacks back there.
    Callbacks(usize),
    /// Names the thread whose restartable sequence is under way on this CPU.
    Sequence(usize),
    /// Odd while this thread is in a read-side section.
    Reader(usize),
    /// Where this thread's light barriers meet the heavy ones.
    Barrier(usize),
    /// 1 while this thread is to sleep.
    Asleep(usize),
    /// The queue of this futex.
    Futex(usize),
    /// The sections of this SRCU domain.
    Srcu(usize),
    /// Locked while this work item runs.
    Work(usize),
    /// Whether this thread has been started, and has ended.
    Life(usize),
}

/// Numbers the addresses met so far.
#[derive(Default)]
pub(crate) struct Keys(Vec<usize>);

impl Keys {
    /// `None` past `MAX_KEYS`.
    pub(crate) fn index(&mut self, address: usize) -> Option<usize> {
        let known = self.0.iter().position(|&known| known == address);
        let index = known.unwrap_or_else(|| {
            self.0.push(address);
            self.0.len() - 1
        });
        (index < MAX_KEYS).then_some(index)
    }
}

pub(crate) struct Hidden {
    start: usize,
    /// The model's threads, and the one that runs the set-up.
    threads: usize,
    /// The CPUs that more than one thread can be on.
    shared_cpus: u64,
    /// Those of them on which callbacks strike.
    callback_cpus: u64,
    pub(crate) futexes: Keys,
    pub(crate) srcu_domains: Keys,
    pub(crate) works: Keys,
}

impl Hidden {
    /// The words that do not belong to a thread, which come first.
    const FIXED: usize = 3 * MAX_KEYS + 3 * MAX_CPUS;

    pub(super) fn new(program: &Program, threads: usize) -> Self {
        let shared = |&(thread, cpu): &(usize, usize)| {
            program.placements().any(|(t, c)| c == cpu && t != thread)
        };
        let shared_cpus = program
            .placements()
            .filter(shared)
            .fold(0, |cpus, (_, cpu)| cpus | 1 << cpu);
        Self {
            start: 0,
            shared_cpus,
            callback_cpus: 0,
            threads,
            futexes: Keys::default(),
            srcu_domains: Keys::default(),
            works: Keys::default(),
        }
    }

    pub(super) fn reset(&mut self, arena: &mut Arena) {
        let layout = Layout::array::<u64>(Self::FIXED + 4 * self.threads).expect("a few words");
        let words = arena.allocate(
            self.threads - 1,
            layout,
            Purpose::Checker,
            true,
            Site::Unknown,
        );
        self.start = words.expect("an empty arena").addr();
        self.futexes.0.clear();
        self.srcu_domains.0.clear();
        self.works.0.clear();
    }

    pub(crate) fn is_shared(&self, cpu: usize) -> bool {
        self.shared_cpus & 1 << cpu != 0
    }

    /// Another thread has turned out to use this CPU. False if that was known.
    pub(crate) fn share(&mut self, cpu: usize) -> bool {
        let is_new = !self.is_shared(cpu);
        self.shared_cpus |= 1 << cpu;
        is_new
    }

    #[inline]
    pub(crate) fn has_callbacks(&self, cpu: usize) -> bool {
        self.callback_cpus & 1 << cpu != 0
    }

    /// A callback has turned out to use this CPU. False if that was known.
    pub(crate) fn add_callbacks(&mut self, cpu: usize) -> bool {
        let is_new = !self.has_callbacks(cpu);
        self.callback_cpus |= 1 << cpu;
        is_new
    }

    pub(crate) fn place(&self, word: Word) -> Place {
        let index = match word {
            Word::Futex(futex) => futex,
            Word::Srcu(domain) => MAX_KEYS + domain,
            Word::Work(work) => 2 * MAX_KEYS + work,
            Word::Cpu(cpu) => 3 * MAX_KEYS + cpu,
            Word::Sequence(cpu) => 3 * MAX_KEYS + MAX_CPUS + cpu,
            Word::Callbacks(cpu) => 3 * MAX_KEYS + 2 * MAX_CPUS + cpu,
            Word::Reader(thread) => Self::FIXED + 4 * thread,
            Word::Barrier(thread) => Self::FIXED + 4 * thread + 1,
            Word::Asleep(thread) => Self::FIXED + 4 * thread + 2,
            Word::Life(thread) => Self::FIXED + 4 * thread + 3,
        };
        assert!(index < Self::FIXED + 4 * self.threads, "no such CPU");
        // SAFETY: the index is within the block that `reset` took from the arena.
        unsafe { Place::new(self.start + 8 * index, 8) }
    }
}
