//! What a thread asks for, and the events that this becomes.

use std::ops::Range;

/// An event's place in the order in which the events were added.
pub(crate) type EventId = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Order {
    Plain,
    Relaxed,
    /// A read-modify-write that returns nothing, whose read `smp_rmb()` does not order.
    NoReturn,
    Acquire,
    Release,
    AcqRel,
    /// A read-modify-write with `smp_mb()` on each side.
    Full,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Data,
    /// An update takes the lock, a store releases it, and a load tests it.
    Lock,
    /// A load enters a section of this location's SRCU, and a store that depends on it leaves.
    Srcu,
    /// It stands for something that is no access in the kernel, so only its own order and full
    /// barriers apply to it.
    Hidden,
}

/// An SRCU fence names its `srcu_struct` by address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fence {
    Mb,
    Rmb,
    /// Its address dependencies are those of earlier plain stores that have no event.
    Wmb,
    BeforeAtomic,
    AfterAtomic,
    AfterSpinlock,
    AfterUnlockLock,
    AfterSrcuReadUnlock,
    /// `smp_rmb()`, and from here on its control dependencies are acquires.
    AcquireAfterCtrl,
    Barrier,
    RcuLock,
    RcuUnlock,
    SyncRcu,
    /// What a [`Role::Srcu`] load does, with no counter to read.
    SrcuLock(u64),
    /// Its data dependency is its `SrcuLock`.
    SrcuUnlock(u64),
    SyncSrcu(u64),
}

#[derive(Clone, Copy)]
pub(crate) enum Op<'a> {
    Load,
    Store(u64),
    /// Stores what the function makes of the value read. With `None` it fails, and orders nothing.
    Update(&'a dyn Fn(u64) -> Option<u64>),
    /// An update that waits until it can succeed.
    Await(&'a dyn Fn(u64) -> Option<u64>),
}

impl Op<'_> {
    /// What it stores, having read `value`.
    pub(super) fn result(self, value: u64) -> Option<u64> {
        match self {
            Self::Load => None,
            Self::Store(new) => Some(new),
            Self::Update(update) | Self::Await(update) => update(value),
        }
    }
}

/// The loads, of the same thread, that an event depends on.
#[derive(Clone, Copy, Default)]
pub(crate) struct Deps<'a> {
    pub(crate) address: &'a [EventId],
    pub(crate) data: &'a [EventId],
    pub(crate) control: &'a [EventId],
}

#[derive(Clone, Copy)]
pub(crate) struct Access<'a> {
    /// Two accesses overlap only if their addresses are equal.
    pub(crate) address: u64,
    /// The location's first value. Only the first access to it need know that.
    pub(crate) initial: u64,
    pub(crate) op: Op<'a>,
    pub(crate) order: Order,
    pub(crate) role: Role,
    pub(crate) deps: Deps<'a>,
    /// Whether an update can fail, as `cmpxchg()` can.
    pub(crate) may_fail: bool,
    /// Values to promise to a load although no execution has shown a store of them, for executions
    /// that justify themselves.
    pub(crate) guesses: &'a [u64],
}

impl<'a> Access<'a> {
    /// An access to data that starts at 0, with no dependencies.
    pub(crate) fn new(address: u64, op: Op<'a>, order: Order) -> Self {
        Self {
            address,
            initial: 0,
            op,
            order,
            role: Role::Data,
            deps: Deps::default(),
            may_fail: false,
            guesses: &[],
        }
    }
}

/// The store that a load reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Source {
    Initial,
    Write(EventId),
    /// One that has yet to be made.
    Promised,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Read(Source),
    Write,
    Fence(Fence),
}

/// A read-modify-write that succeeds is a read, and a write with the next number.
#[derive(Clone, Debug)]
pub(crate) struct Event {
    pub(crate) thread: usize,
    pub(crate) kind: Kind,
    /// An index in the graph's locations. A fence has none, and holds 0.
    pub(crate) location: usize,
    /// What it reads or writes.
    pub(crate) value: u64,
    /// As written, which is more than a failed update has.
    pub(crate) order: Order,
    pub(crate) role: Role,
    /// Whether it is part of an update, failed or not.
    pub(crate) is_update: bool,
    /// Whether it is half of an update that succeeded.
    pub(crate) is_paired: bool,
    pub(super) may_fail: bool,
    /// Its address, data and control dependencies, in the graph's list.
    pub(super) deps: [Range<u32>; 3],
}

impl Event {
    pub(crate) fn is_read(&self) -> bool {
        matches!(self.kind, Kind::Read(_))
    }

    pub(super) fn reads(&self, source: Source) -> bool {
        self.kind == Kind::Read(source)
    }

    pub(crate) fn is_write(&self) -> bool {
        self.kind == Kind::Write
    }

    pub(crate) fn is_plain(&self) -> bool {
        self.order == Order::Plain
    }

    /// The event that it reads, unless that is the initial value or a promise.
    pub(crate) fn source(&self) -> Option<usize> {
        match self.kind {
            Kind::Read(Source::Write(write)) => Some(write as usize),
            _ => None,
        }
    }

    fn has_failed(&self) -> bool {
        self.is_update && !self.is_paired
    }

    pub(crate) fn is_acquire(&self) -> bool {
        self.is_read() && !self.has_failed() && matches!(self.order, Order::Acquire | Order::AcqRel)
    }

    pub(crate) fn is_release(&self) -> bool {
        self.is_write() && matches!(self.order, Order::Release | Order::AcqRel)
    }

    pub(crate) fn is_full(&self) -> bool {
        self.is_paired && self.order == Order::Full
    }

    pub(crate) fn is_unlock(&self) -> bool {
        self.role == Role::Lock && self.is_write() && !self.is_paired
    }

    pub(crate) fn is_grace_period(&self) -> bool {
        matches!(self.kind, Kind::Fence(Fence::SyncRcu | Fence::SyncSrcu(_)))
    }

    pub(crate) fn is_srcu_lock(&self) -> bool {
        matches!(self.kind, Kind::Fence(Fence::SrcuLock(_)))
            || self.role == Role::Srcu && self.is_read()
    }

    pub(crate) fn is_srcu_unlock(&self) -> bool {
        matches!(self.kind, Kind::Fence(Fence::SrcuUnlock(_)))
            || self.role == Role::Srcu && self.is_write()
    }
}
