//! The machine that this thread is simulating: its clocks, lines and sleepers.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;

use crate::line::{Line, Need, Time, time};
use crate::{Machine, Outcome};

thread_local! {
    pub(crate) static STATE: RefCell<Option<State>> = const { RefCell::new(None) };
}

/// Acts on the simulation, if one is running. `act` must not switch fibers.
pub(crate) fn with<R>(act: impl FnOnce(&mut State) -> R) -> Option<R> {
    STATE.with_borrow_mut(|state| state.as_mut().map(act))
}

pub(crate) struct State {
    pub(crate) machine: Machine,
    /// The CPU that is running, and its clock.
    pub(crate) cpu: usize,
    pub(crate) now: Time,
    /// The others that can run, earliest first, and then lowest first.
    pub(crate) ready: BinaryHeap<Reverse<(Time, usize)>>,
    /// By the address of the word that they wait on, oldest first.
    pub(crate) sleepers: FxHashMap<usize, VecDeque<usize>>,
    pub(crate) lines: FxHashMap<usize, Line>,
    pub(crate) counts: Outcome,
    pub(crate) worked: Time,
    /// Events since a step last made progress.
    pub(crate) stalled: u64,
}

impl State {
    pub(crate) fn new(machine: Machine) -> Self {
        Self {
            machine,
            cpu: 0,
            now: 0,
            ready: BinaryHeap::new(),
            sleepers: FxHashMap::default(),
            lines: FxHashMap::default(),
            counts: Outcome::default(),
            worked: 0,
            stalled: 0,
        }
    }

    pub(crate) fn spend(&mut self, ns: f64) {
        self.now += time(ns);
    }

    /// The numbers of the lines that these bytes, at least one, lie on.
    pub(crate) fn lines_of(&self, address: usize, len: usize) -> RangeInclusive<usize> {
        let shift = self.machine.line.trailing_zeros();
        address >> shift..=(address + len - 1) >> shift
    }

    /// True if the running CPU may go ahead. If not, it has queued, and its clock is at its turn.
    pub(crate) fn request(&mut self, number: usize, need: Need) -> bool {
        let line = self.lines.entry(number);
        let line = line.or_insert_with(|| Line::new(self.cpu));
        if line.allows(self.cpu, need) {
            return true;
        }
        let costs = &self.machine.costs;
        let tenure = match need {
            Need::Read => 0.0,
            Need::Write => costs.tenure,
        };
        self.now = line.queue(need, self.now, time(costs.transfer + tenure));
        false
    }

    /// Takes the running CPU's turn at a line. Nobody can change the line while it travels, or see
    /// a writer's change early, so the access may take effect at once.
    pub(crate) fn receive(&mut self, number: usize, need: Need) {
        if let Some(line) = self.lines.get_mut(&number) {
            line.grant(self.cpu, need);
        }
        self.counts.transfers += 1;
        self.spend(self.machine.costs.transfer);
    }

    /// So that it does not matter whether the host's allocator reuses an address.
    pub(crate) fn forget(&mut self, address: usize, len: usize) {
        for number in self.lines_of(address, len) {
            self.lines.remove(&number);
        }
    }

    pub(crate) fn wake(&mut self, word: usize, most: usize) {
        self.spend(self.machine.costs.system_call);
        let at = self.now + time(self.machine.costs.wake_up);
        if let Some(queue) = self.sleepers.get_mut(&word) {
            let woken = queue.drain(..most.min(queue.len()));
            self.ready.extend(woken.map(|cpu| Reverse((at, cpu))));
        }
    }
}
