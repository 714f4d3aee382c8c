//! The published ledger: a hash of breakpoints by task, a per-CPU reader-writer semaphore with a
//! mutex for each task, and one shared histogram for the tasks that are not bound to a CPU.
//!
//! Where user space differs from a kernel, it gets the benefit. A reader of the semaphore makes no
//! locked instruction, and only the first writer pays a barrier in place of a grace period. A
//! lookup takes no lock and no guard, the table never resizes, and no request allocates.

use std::marker::PhantomData;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64};

use aligned_vec::{AVec, CACHELINE_ALIGN};
use crossbeam_utils::CachePadded;
use kslots::platform::{Native, Platform};

use super::{Baseline, Breakpoint, SLOTS};

/// How many owners use exactly 1, 2, ... slots.
#[derive(Default)]
struct Histogram([AtomicU64; SLOTS]);

impl Histogram {
    fn shift<P: Platform>(&self, from: usize, to: usize) {
        for (count, step) in [(from, u64::MAX), (to, 1)] {
            if count > 0 {
                P::fetch_add(&self.0[count - 1], step, Relaxed);
            }
        }
    }

    fn max<P: Platform>(&self) -> usize {
        let top = self
            .0
            .iter()
            .rposition(|owners| P::load(owners, Relaxed) != 0);
        top.map_or(0, |index| index + 1)
    }
}

#[derive(Default)]
struct Cpu {
    reading: AtomicU32,
    pinned: AtomicU32,
    /// The tasks that have any bound breakpoint, by what they hold here.
    tasks: Histogram,
}

/// A link is 0, or twice one more than a task's number. A bucket's low bit is its lock.
#[derive(Default)]
#[repr(align(64))]
struct Task {
    mutex: AtomicU32,
    next: AtomicU64,
    /// `FREE`, `UNBOUND`, or `BOUND` plus the CPU.
    breakpoints: [AtomicU32; SLOTS],
}

const FREE: u32 = 0;
const UNBOUND: u32 = 1;
const BOUND: u32 = 2;

/// The semaphore's states. Once a writer has come, readers pay a fence.
const FAST: u32 = 0;
const SLOW: u32 = 1;
const BLOCKED: u32 = 2;

/// What a task holds.
struct Held([u32; SLOTS]);

impl Held {
    fn on(&self, cpu: Option<usize>) -> usize {
        let bound = cpu.map_or(UNBOUND, |cpu| BOUND + cpu as u32);
        self.0
            .iter()
            .filter(|&&held| held == UNBOUND || held == bound)
            .count()
    }

    fn is_bound(&self) -> bool {
        self.0.iter().any(|&held| held >= BOUND)
    }
}

/// The published ledger.
pub struct Published<P = Native> {
    cpus: AVec<CachePadded<Cpu>>,
    tasks: AVec<Task>,
    buckets: AVec<AtomicU64>,
    keys: CachePadded<AtomicU64>,
    unbound_tasks: CachePadded<Histogram>,
    pinned_cpus: CachePadded<Histogram>,
    semaphore: AtomicU32,
    writer: AtomicU32,
    platform: PhantomData<fn() -> P>,
}

impl<P: Platform> Published<P> {
    fn read_locked<R>(&self, thread: usize, work: impl FnOnce() -> R) -> R {
        let reading = &self.cpus[thread].reading;
        P::store(reading, 1, Relaxed);
        P::light_barrier();
        if P::load(&self.semaphore, Acquire) != FAST {
            P::fence(SeqCst);
            if P::load(&self.semaphore, Acquire) == BLOCKED {
                P::store(reading, 0, Relaxed);
                P::lock(&self.writer);
                P::store(reading, 1, Relaxed);
                P::unlock(&self.writer);
            }
        }
        let result = work();
        P::store(reading, 0, Release);
        result
    }

    fn write_locked<R>(&self, work: impl FnOnce() -> R) -> R {
        P::lock(&self.writer);
        let before = P::load(&self.semaphore, Relaxed);
        P::store(&self.semaphore, BLOCKED, Relaxed);
        match before {
            FAST => P::heavy_barrier(),
            _ => P::fence(SeqCst),
        }
        for cpu in self.cpus.iter() {
            while P::load(&cpu.reading, Acquire) != 0 {
                P::relax();
            }
        }
        let result = work();
        P::store(&self.semaphore, SLOW, Release);
        P::unlock(&self.writer);
        result
    }

    fn task_locked<R>(&self, thread: usize, task: usize, work: impl FnOnce() -> R) -> R {
        P::lock(&self.tasks[task].mutex);
        let result = self.read_locked(thread, work);
        P::unlock(&self.tasks[task].mutex);
        result
    }

    fn bucket(&self, task: usize) -> &AtomicU64 {
        let hash = (task as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
        &self.buckets[hash as usize & (self.buckets.len() - 1)]
    }

    /// The link that leads to the task, if it is in the table.
    fn find(&self, task: usize) -> Option<&AtomicU64> {
        let mut link = self.bucket(task);
        loop {
            let found = (P::load(link, Acquire) as usize / 2).checked_sub(1)?;
            if found == task {
                return Some(link);
            }
            link = &self.tasks[found].next;
        }
    }

    fn lookup(&self, task: usize) -> Held {
        let breakpoints = self.tasks[task].breakpoints.each_ref();
        Held(self.find(task).map_or([FREE; SLOTS], |_| {
            breakpoints.map(|held| P::load(held, Relaxed))
        }))
    }

    /// Adds a breakpoint to the table or takes one out, under its bucket's lock.
    fn record(&self, task: usize, index: usize, value: u32, last: bool) {
        let (bucket, entry) = (self.bucket(task), &self.tasks[task]);
        let mut head = P::load(bucket, Relaxed) & !1;
        while let Err(found) = P::compare_exchange(bucket, head, head | 1, Acquire) {
            head = found & !1;
            P::relax();
        }
        P::store(&entry.breakpoints[index], value, Relaxed);
        match self.find(task) {
            None => {
                P::store(&entry.next, head, Release);
                head = 2 * (task as u64 + 1);
                P::fetch_add(&self.keys, 1, Relaxed);
            }
            Some(link) if last => {
                let next = P::load(&entry.next, Relaxed);
                match std::ptr::eq(link, bucket) {
                    true => head = next,
                    false => P::store(link, next, Release),
                }
                P::fetch_add(&self.keys, u64::MAX, Relaxed);
            }
            Some(_) => {}
        }
        P::store(bucket, head, Release);
    }

    fn pinned(&self, cpu: usize) -> usize {
        P::load(&self.cpus[cpu].pinned, Relaxed) as usize
    }

    fn task_fits(&self, task: usize, cpu: Option<usize>) -> bool {
        let held = self.lookup(task);
        let fits_on = |cpu| self.pinned(cpu) + held.on(Some(cpu)) < SLOTS;
        match cpu {
            Some(cpu) => fits_on(cpu),
            None if held.is_bound() => (0..self.cpus.len()).all(fits_on),
            None => self.pinned_cpus.max::<P>() + held.on(None) < SLOTS,
        }
    }

    /// A task is in the shared histogram until it has a bound breakpoint, and then in each CPU's.
    fn set(&self, task: usize, breakpoint: Breakpoint, value: u32) {
        let before = self.lookup(task);
        let mut after = Held(before.0);
        after.0[breakpoint.index] = value;
        self.record(task, breakpoint.index, value, after.0 == [FREE; SLOTS]);

        let shared = |held: &Held| if held.is_bound() { 0 } else { held.on(None) };
        let own = |held: &Held, cpu| {
            if held.is_bound() {
                held.on(Some(cpu))
            } else {
                0
            }
        };
        self.unbound_tasks
            .shift::<P>(shared(&before), shared(&after));
        let cpus = match breakpoint.cpu {
            None if !before.is_bound() => 0..0,
            Some(cpu) if shared(&before) == shared(&after) => cpu..cpu + 1,
            _ => 0..self.cpus.len(),
        };
        for cpu in cpus {
            self.cpus[cpu]
                .tasks
                .shift::<P>(own(&before, cpu), own(&after, cpu));
        }
    }

    fn pin(&self, cpu: usize, weight: usize) {
        self.pinned_cpus.shift::<P>(self.pinned(cpu), weight);
        P::store(&self.cpus[cpu].pinned, weight as u32, Relaxed);
    }
}

impl<P: Platform> Baseline for Published<P> {
    fn new(cpus: usize, tasks: usize, held: usize) -> Self {
        fn many<T: Default>(count: usize) -> AVec<T> {
            AVec::from_iter(CACHELINE_ALIGN, (0..count).map(|_| T::default()))
        }
        // Makes the light barrier light.
        P::heavy_barrier();
        let ledger = Self {
            cpus: many(cpus),
            tasks: many(tasks),
            buckets: many((2 * tasks).next_power_of_two()),
            keys: Default::default(),
            unbound_tasks: Default::default(),
            pinned_cpus: Default::default(),
            semaphore: FAST.into(),
            writer: 0.into(),
            platform: PhantomData,
        };
        for number in 0..tasks * held {
            let (task, index) = (Some(number / held), number % held);
            assert!(ledger.reserve(
                0,
                Breakpoint {
                    task,
                    cpu: None,
                    index
                }
            ));
        }
        ledger
    }

    fn reserve(&self, thread: usize, new: Breakpoint) -> bool {
        let admitted = match (new.task, new.cpu) {
            (Some(task), cpu) => self.task_locked(thread, task, || {
                let value = cpu.map_or(UNBOUND, |cpu| BOUND + cpu as u32);
                self.task_fits(task, cpu)
                    .then(|| self.set(task, new, value))
            }),
            (None, cpu) => self.write_locked(|| {
                let cpu = cpu?;
                let tasks = self.cpus[cpu]
                    .tasks
                    .max::<P>()
                    .max(self.unbound_tasks.max::<P>());
                (self.pinned(cpu) + tasks < SLOTS).then(|| self.pin(cpu, self.pinned(cpu) + 1))
            }),
        };
        admitted.is_some()
    }

    fn release(&self, thread: usize, old: Breakpoint) {
        if let Some(task) = old.task {
            self.task_locked(thread, task, || self.set(task, old, FREE));
        } else if let Some(cpu) = old.cpu {
            self.write_locked(|| self.pin(cpu, self.pinned(cpu) - 1));
        }
    }
}
