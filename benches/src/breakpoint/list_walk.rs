//! The first design: one lock, and for each CPU a walk of every task's breakpoints.
//!
//! Its list is a packed array here, which is kinder to it than a linked list would be.

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::atomic::AtomicU32;

use kslots::platform::{Native, Platform};

use super::{Baseline, Breakpoint, SLOTS};

/// The ledger as one list under one mutex.
pub struct ListWalk<P = Native> {
    mutex: AtomicU32,
    state: UnsafeCell<State>,
    platform: PhantomData<fn() -> P>,
}

// SAFETY: the state is reached only under the mutex.
unsafe impl<P> Sync for ListWalk<P> {}

struct State {
    list: Vec<Entry>,
    cpus: Vec<Cpu>,
}

#[derive(Clone, Copy, PartialEq)]
struct Entry {
    task: u32,
    cpu: u16,
    index: u16,
}

const UNBOUND: u16 = u16::MAX;

impl Entry {
    fn of(breakpoint: Breakpoint) -> Option<Self> {
        Some(Self {
            task: breakpoint.task? as u32,
            cpu: breakpoint.cpu.map_or(UNBOUND, |cpu| cpu as u16),
            index: breakpoint.index as u16,
        })
    }
}

#[derive(Clone, Default)]
struct Cpu {
    pinned: usize,
    /// How many tasks have 1, 2, ... breakpoints here. The first is not used.
    tasks: [usize; SLOTS + 1],
}

impl State {
    fn cpus(&self, breakpoint: Breakpoint) -> Range<usize> {
        breakpoint
            .cpu
            .map_or(0..self.cpus.len(), |cpu| cpu..cpu + 1)
    }

    fn walk(&self, task: usize, cpu: usize) -> usize {
        let own = self.list.iter().filter(|held| held.task == task as u32);
        own.filter(|held| [UNBOUND, cpu as u16].contains(&held.cpu))
            .count()
    }

    fn fits(&self, new: Breakpoint) -> bool {
        self.cpus(new).all(|cpu| {
            let tasks = match new.task {
                Some(task) => self.walk(task, cpu),
                None => (1..=SLOTS)
                    .rfind(|&count| self.cpus[cpu].tasks[count] > 0)
                    .unwrap_or(0),
            };
            self.cpus[cpu].pinned + tasks < SLOTS
        })
    }

    fn count(&mut self, breakpoint: Breakpoint, step: isize) {
        for cpu in self.cpus(breakpoint) {
            let Some(task) = breakpoint.task else {
                self.cpus[cpu].pinned = self.cpus[cpu].pinned.wrapping_add_signed(step);
                continue;
            };
            let before = self.walk(task, cpu);
            for (count, step) in [(before, -1), (before.wrapping_add_signed(step), 1)] {
                let tasks = &mut self.cpus[cpu].tasks[count];
                *tasks = tasks.wrapping_add_signed(step);
            }
        }
    }
}

impl<P: Platform> ListWalk<P> {
    fn locked<R>(&self, work: impl FnOnce(&mut State) -> R) -> R {
        P::lock(&self.mutex);
        // SAFETY: we hold the mutex.
        let result = work(unsafe { &mut *self.state.get() });
        P::unlock(&self.mutex);
        result
    }
}

impl<P: Platform> Baseline for ListWalk<P> {
    fn new(cpus: usize, tasks: usize, held: usize) -> Self {
        let mut cpu = Cpu::default();
        cpu.tasks[held] = tasks;
        let list = (0..tasks * held).map(|number| Breakpoint {
            task: Some(number / held),
            cpu: None,
            index: number % held,
        });
        Self {
            mutex: AtomicU32::new(0),
            state: UnsafeCell::new(State {
                list: list.filter_map(Entry::of).collect(),
                cpus: vec![cpu; cpus],
            }),
            platform: PhantomData,
        }
    }

    fn reserve(&self, _thread: usize, new: Breakpoint) -> bool {
        self.locked(|state| {
            let fits = state.fits(new);
            if fits {
                state.count(new, 1);
                state.list.extend(Entry::of(new));
            }
            fits
        })
    }

    fn release(&self, _thread: usize, old: Breakpoint) {
        self.locked(|state| {
            state.count(old, -1);
            if let Some(place) = state
                .list
                .iter()
                .position(|&held| Some(held) == Entry::of(old))
            {
                state.list.swap_remove(place);
            }
        });
    }
}
