//! The registers in use, as the ledger counts them for each CPU.
//!
//! | part | holds | written |
//! |---|---|---|
//! | shard | changes to the histogram of tasks by their unbound weight | by requests made on the CPU |
//! | bound | a histogram of the tasks that have a breakpoint bound to the CPU, by their whole weight there | by those tasks' requests |
//! | pinned | the weight bound to the CPU alone | only while the ledger is frozen |
//!
//! A task may enter a level in one shard and leave it in another, so a shard's counts mean nothing
//! until a freezer has collected them all into the totals.

use core::cmp::{self, Reverse};
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU32, AtomicU64};

use super::histogram::Level;
use super::plain::Plain;
use super::request::{Claim, Load};
use super::{Class, Kind, MAX_SLOTS, Refusal, Registers, RequestError};
use crate::Error;
use crate::platform::{PerCpu, Platform, Word};

pub(super) const CLASSES: usize = 2;

type Count<P> = Plain<P, AtomicU64>;

#[repr(C)]
pub(super) struct ShardHeader<P> {
    /// An Intel core's prefetcher takes the line of a shard that is only 128 bytes away, which
    /// nearly doubles a request's time.
    _gap: [u8; 256],
    pub(super) lock: AtomicU32,
    /// Whether a request has come since a freezer last passed. The lock guards it.
    pub(super) active: Plain<P>,
}

pub(super) struct Shard<'a, P> {
    pub(super) cpu: usize,
    pub(super) header: &'a ShardHeader<P>,
    /// The levels of the first class, and then of the second.
    pub(super) counts: &'a [Count<P>],
}

#[repr(C)]
pub(super) struct Usage<P: Platform> {
    /// In each class, the lowest CPU with the most pinned weight, and that weight.
    fullest_cpu: [Plain<P>; CLASSES],
    fullest_weight: [Plain<P>; CLASSES],
    shards: PerCpu<ShardHeader<P>, Count<P>, P>,
    /// A copy of each shard's `active`, side by side, so that a freezer reads few lines.
    active: PerCpu<(), Word<P, AtomicU32>, P>,
    bound: PerCpu<(), Level<P>, P>,
    /// A single part with an item for each CPU: dense, because a release may scan them all, and yet
    /// on lines that nothing else writes.
    pinned: PerCpu<(), [Plain<P>; CLASSES], P>,
    slots: [usize; CLASSES],
    pub(super) registers: Registers,
    /// In each class, the pinned weight of all CPUs together.
    all_pinned: [Plain<P>; CLASSES],
    /// What freezers have collected from the shards.
    totals: [Count<P>; CLASSES * MAX_SLOTS],
}

impl<P: Platform> Usage<P> {
    pub(super) fn new(registers: Registers, cpus: usize) -> Result<Self, Error> {
        let slots = match registers {
            Registers::Shared(shared) => [shared, 0],
            Registers::Separate { instruction, data } => [instruction, data],
        };
        for count in slots {
            Error::check_range("register count", count, 0, MAX_SLOTS)?;
        }

        let levels = slots[0] + slots[1];
        let header = |_| ShardHeader {
            _gap: [0; 256],
            lock: AtomicU32::new(0),
            active: Plain::new(0),
        };
        let idle = |_, _| Word::from_atomic(AtomicU32::new(0));
        Ok(Self {
            shards: PerCpu::new(cpus, levels, header, |_, _| Plain::new(0))?,
            active: PerCpu::new(1, cpus, |_| (), idle)?,
            bound: PerCpu::new(cpus, levels, |_| (), |_, _| Level::new())?,
            pinned: PerCpu::new(1, cpus, |_| (), |_, _| [0, 0].map(Plain::new))?,
            slots,
            registers,
            fullest_cpu: [0, 0].map(Plain::new),
            fullest_weight: [0, 0].map(Plain::new),
            all_pinned: [0, 0].map(Plain::new),
            totals: [0; CLASSES * MAX_SLOTS].map(Plain::new),
        })
    }

    #[inline]
    pub(super) fn cpus(&self) -> usize {
        self.shards.cpus()
    }

    #[inline]
    pub(super) fn slots(&self, class: usize) -> usize {
        self.slots[class]
    }

    /// Where a class starts, in a list of both classes' levels.
    #[inline]
    pub(super) fn class_offset(&self, class: usize) -> usize {
        class * self.slots[0]
    }

    /// The part of a list of both classes' levels that is this class's.
    #[inline]
    fn of_class<'a, T>(&self, levels: &'a [T], class: usize) -> &'a [T] {
        &levels[self.class_offset(class)..][..self.slots[class]]
    }

    /// The shard that serves a CPU number, which may be past the count.
    #[inline]
    pub(super) fn shard(&self, cpu: usize) -> Shard<'_, P> {
        let cpu = self.shards.fold(cpu);
        let part = self.shards.for_cpu(cpu);
        Shard {
            cpu,
            header: &part.header,
            counts: &part.items,
        }
    }

    /// The first active shard from `start` on. Alone, the loop stays in registers.
    #[inline(never)]
    pub(super) fn first_active(&self, start: usize) -> Option<usize> {
        let mut flags = self.active[0].items[start..].iter();
        Some(start + flags.position(|active| active.load(Relaxed) != 0)?)
    }

    /// Marks a locked shard active or idle.
    pub(super) fn set_active(&self, cpu: usize, active: bool) {
        self.shards[cpu].header.active.set(active.into());
        self.active[0].items[cpu].store(active.into(), Relaxed);
    }

    /// Moves a locked shard's counts to the totals, for a freezer.
    pub(super) fn collect(&self, shard: &Shard<'_, P>) {
        for (total, count) in self.totals.iter().zip(shard.counts) {
            total.set(total.get().wrapping_add(count.get()));
            count.set(0);
        }
    }

    /// The most that any task holds unbound, once every shard is collected.
    pub(super) fn most_unbound(&self, class: usize) -> usize {
        let levels = self.of_class(&self.totals, class).iter();
        levels.take_while(|tasks| tasks.get() != 0).count()
    }

    #[inline]
    pub(super) fn bound(&self, cpu: usize, class: usize) -> &[Level<P>] {
        self.of_class(&self.bound[cpu].items, class)
    }

    #[inline]
    fn pinned(&self, cpu: usize, class: usize) -> &Plain<P> {
        &self.pinned[0].items[cpu][class]
    }

    #[inline]
    pub(super) fn load(&self, cpu: usize, class: usize, task_weight: usize) -> Load {
        Load {
            cpu,
            cpu_weight: self.pinned(cpu, class).get() as usize,
            task_weight,
        }
    }

    /// The load on the CPU that has the most pinned.
    #[inline]
    pub(super) fn fullest_load(&self, class: usize, task_weight: usize) -> Load {
        Load {
            cpu: self.fullest_cpu[class].get() as usize,
            cpu_weight: self.fullest_weight[class].get() as usize,
            task_weight,
        }
    }

    /// Adds to the weight bound to `cpu` alone, while the ledger is frozen.
    pub(super) fn pin(&self, cpu: usize, class: usize, weight: i32) {
        let pinned = |cpu| self.pinned(cpu, class);
        pinned(cpu).set(pinned(cpu).get().wrapping_add_signed(weight));
        let all = &self.all_pinned[class];
        all.set(all.get().wrapping_add_signed(weight));
        let rank = |&cpu: &usize| (pinned(cpu).get(), Reverse(cpu));
        let last = self.fullest_cpu[class].get() as usize;
        let fullest = match weight < 0 && cpu == last {
            true => self.find_fullest(class),
            false => cmp::max_by_key(cpu, last, rank),
        };
        self.fullest_cpu[class].set(fullest as u32);
        self.fullest_weight[class].set(pinned(fullest).get());
    }

    /// The search ends once the CPUs that are left cannot hold more between them.
    fn find_fullest(&self, class: usize) -> usize {
        let (mut fullest, mut most, mut left) = (0, 0, self.all_pinned[class].get());
        for (cpu, weights) in self.pinned[0].items.iter().enumerate() {
            if left <= most {
                break;
            }
            let weight = weights[class].get();
            left -= weight;
            if weight > most {
                (fullest, most) = (cpu, weight);
            }
        }
        fullest
    }

    fn class_name(&self, class: usize) -> Class {
        match self.registers {
            Registers::Shared(_) => Class::Shared,
            Registers::Separate { .. } => [Class::Instruction, Class::Data][class],
        }
    }

    #[inline]
    pub(super) fn class(&self, kind: Kind) -> Result<usize, RequestError> {
        let separate = matches!(self.registers, Registers::Separate { .. });
        let class = usize::from(separate && kind == Kind::Data);
        match self.slots[class] {
            0 => Err(RequestError::NoRegisters(self.class_name(class))),
            _ => Ok(class),
        }
    }

    #[inline]
    pub(super) fn claim(&self, kind: Kind, weight: usize) -> Result<Claim, RequestError> {
        match (self.class(kind)?, weight) {
            (_, 0) => Err(RequestError::ZeroWeight),
            (class, weight) => Ok(Claim { class, weight }),
        }
    }

    /// Whether `new` fits on top of `load`, once `old` has left it.
    #[inline]
    pub(super) fn fits(&self, load: Load, old: Option<Claim>, new: Claim) -> bool {
        let freed = old.filter(|old| old.class == new.class);
        new.weight <= self.slots[new.class] - load.total() + freed.map_or(0, |old| old.weight)
    }

    #[cold]
    pub(super) fn refusal(&self, load: Load, class: usize) -> RequestError {
        RequestError::NoSpace(Refusal {
            class: self.class_name(class),
            cpu: load.cpu,
            cpu_weight: load.cpu_weight,
            task_weight: load.task_weight,
        })
    }
}
