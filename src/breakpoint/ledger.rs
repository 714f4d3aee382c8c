//! The ledger's calls.

use alloc::vec::Vec;
use core::{fmt, ptr};

use super::gate::{Frozen, Gate};
use super::plain::{Blocking, Unavailable};
use super::request::TargetKind;
use super::reservation::inherit;
use super::usage::Usage;
use super::{Builder, Kind, Registers, RequestError, Reservation, Target, Task, TaskRef};
use crate::Error;
use crate::platform::{Native, Platform};

/// Decides which hardware breakpoints fit. The [module](super) has an example.
#[repr(C)]
pub struct Ledger<P: Platform = Native> {
    // A CPU's request writes the gate and the start of `usage`, which so move as one line.
    pub(super) gate: Gate<P>,
    pub(super) usage: Usage<P>,
}

impl Ledger {
    /// An empty ledger for every CPU that this machine can have, online or not.
    ///
    /// # Errors
    ///
    /// If a class is past [`MAX_SLOTS`](super::MAX_SLOTS), or memory runs out.
    pub fn new(registers: Registers) -> Result<Self, Error> {
        Builder::new().build(registers)
    }
}

impl<P: Platform> Ledger<P> {
    pub(super) fn build(registers: Registers, cpus: usize) -> Result<Self, Error> {
        Ok(Self {
            usage: Usage::new(registers, cpus)?,
            gate: Gate::new(),
        })
    }

    /// How many CPUs it counts registers for.
    #[must_use]
    pub fn cpus(&self) -> usize {
        self.usage.cpus()
    }

    /// The registers that each has.
    #[must_use]
    pub fn registers(&self) -> Registers {
        self.usage.registers
    }

    /// A new task, with no breakpoints. This neither allocates nor touches the ledger.
    #[inline]
    pub fn task(&self) -> Task<'_, P> {
        Task::new(self)
    }

    /// Takes `weight` registers for `target`, if they fit. For a task on one CPU it allocates.
    ///
    /// # Errors
    ///
    /// [`NoSpace`](RequestError::NoSpace) if they do not. Otherwise a CPU out of range, a weight of
    /// 0, a class with no registers, a task that has exited or is another ledger's, or no memory.
    #[inline]
    pub fn reserve<'a>(
        &'a self,
        target: Target<'a, P>,
        kind: Kind,
        weight: usize,
    ) -> Result<Reservation<'a, P>, RequestError> {
        Reservation::new(self, target, kind, weight, Blocking::Yes)
    }

    /// [`reserve`](Self::reserve), without waiting.
    ///
    /// # Errors
    ///
    /// Also [`Busy`](RequestError::Busy).
    pub fn try_reserve<'a>(
        &'a self,
        target: Target<'a, P>,
        kind: Kind,
        weight: usize,
    ) -> Result<Reservation<'a, P>, RequestError> {
        Reservation::new(self, target, kind, weight, Blocking::No)
    }

    /// Gives `child` a copy of each of `parents`, in one step, and appends them to `into`.
    /// A parent whose task has exited is copied as it last stood.
    ///
    /// ```
    /// # use kslots::breakpoint::{Kind, Ledger, Registers, Target};
    /// let ledger = Ledger::new(Registers::Shared(4))?;
    /// let (parent, child) = (ledger.task(), ledger.task());
    /// let held = [ledger.reserve(Target::task(&parent), Kind::Data, 3)?];
    /// let mut copies = Vec::new();
    /// ledger.inherit(&child, &held, &mut copies)?;
    /// assert_eq!(ledger.room(Target::task(&child), Kind::Data)?, 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`reserve`](Self::reserve), or if a parent is a CPU's or another ledger's. Then the
    /// child gets none. A new child always has room for what one live task holds.
    #[inline]
    pub fn inherit<'a, 'p, 'q: 'p>(
        &'a self,
        child: impl Into<TaskRef<'a, P>>,
        parents: impl IntoIterator<Item = &'p Reservation<'q, P>>,
        into: &mut Vec<Reservation<'a, P>>,
    ) -> Result<(), RequestError> {
        inherit(self, &child.into(), parents, into, Blocking::Yes)
    }

    /// [`inherit`](Self::inherit), without waiting.
    ///
    /// # Errors
    ///
    /// Also [`Busy`](RequestError::Busy).
    pub fn try_inherit<'a, 'p, 'q: 'p>(
        &'a self,
        child: impl Into<TaskRef<'a, P>>,
        parents: impl IntoIterator<Item = &'p Reservation<'q, P>>,
        into: &mut Vec<Reservation<'a, P>>,
    ) -> Result<(), RequestError> {
        inherit(self, &child.into(), parents, into, Blocking::No)
    }

    /// How much more weight would fit for `target`.
    ///
    /// # Errors
    ///
    /// If [`reserve`](Self::reserve) would call the target or the kind wrong.
    pub fn room(&self, target: Target<'_, P>, kind: Kind) -> Result<usize, RequestError> {
        self.room_with(&target, kind, Blocking::Yes)
    }

    /// [`room`](Self::room), without waiting.
    ///
    /// # Errors
    ///
    /// Also [`Busy`](RequestError::Busy).
    pub fn try_room(&self, target: Target<'_, P>, kind: Kind) -> Result<usize, RequestError> {
        self.room_with(&target, kind, Blocking::No)
    }

    fn room_with(
        &self,
        target: &Target<'_, P>,
        kind: Kind,
        blocking: Blocking,
    ) -> Result<usize, RequestError> {
        self.check(target)?;
        let class = self.usage.class(kind)?;
        let load = match &target.0 {
            TargetKind::Cpu(cpu) => self.freeze(blocking)?.load(*cpu, class),
            TargetKind::Task(task, cpu) => {
                task.with_account(blocking, |account| Ok(account.load(*cpu, class)))?
            }
        };
        Ok(self.usage.slots(class) - load.total())
    }

    /// Whether any breakpoint is held. It waits as a CPU's request does, and reads every CPU's counts.
    #[must_use]
    pub fn in_use(&self) -> bool {
        // What a fork tore can never be given back.
        self.freeze(Blocking::Yes).map_or(true, |all| all.in_use())
    }

    /// [`in_use`](Self::in_use), without waiting.
    ///
    /// # Errors
    ///
    /// [`Busy`](RequestError::Busy).
    pub fn try_in_use(&self) -> Result<bool, RequestError> {
        Ok(self.freeze(Blocking::No)?.in_use())
    }

    pub(super) fn freeze(&self, blocking: Blocking) -> Result<Frozen<'_, P>, Unavailable> {
        self.gate.freeze(&self.usage, blocking)
    }

    #[inline]
    pub(super) fn check_same(&self, owner: &Self) -> Result<(), RequestError> {
        match ptr::eq(self, owner) {
            true => Ok(()),
            false => Err(RequestError::OtherLedger),
        }
    }

    #[inline]
    pub(super) fn check(&self, target: &Target<'_, P>) -> Result<(), RequestError> {
        if let TargetKind::Task(task, _) = &target.0 {
            self.check_same(task.ledger)?;
        }
        match (target.bound_cpu(), self.cpus()) {
            (Some(cpu), cpus) if cpu >= cpus => Err(RequestError::NoSuchCpu { cpu, cpus }),
            _ => Ok(()),
        }
    }
}

impl<P: Platform> fmt::Debug for Ledger<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ledger")
            .field("cpus", &self.cpus())
            .field("registers", &self.registers())
            .finish_non_exhaustive()
    }
}
