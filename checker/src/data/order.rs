//! The orderings of accesses, and fences.

use std::fmt;
use std::sync::atomic::Ordering;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Order {
    Relaxed,
    /// `atomic_inc()` and its kin: relaxed, and `smp_rmb()` does not order its read.
    NoReturn,
    /// `rcu_dereference()`: relaxed in the kernel's model, and an acquire in C11's.
    Dependent,
    Acquire,
    Release,
    AcqRel,
    Full,
    /// A compiler barrier, which acts as a full fence towards a heavy one.
    Light,
    /// A full fence on every CPU.
    Heavy,
}

impl Order {
    pub(crate) fn acquires(self) -> bool {
        self.promises() & Self::Acquire.promises() != 0
    }

    pub(crate) fn releases(self) -> bool {
        self.promises() & Self::Release.promises() != 0
    }

    /// What it promises, as a set: one order is as strong as another if it has all its bits.
    pub(crate) fn promises(self) -> u8 {
        match self {
            Self::Relaxed | Self::NoReturn => 0,
            Self::Acquire | Self::Dependent => 0b0_0001,
            Self::Release => 0b0_0010,
            Self::AcqRel => 0b0_0011,
            Self::Light => 0b0_0100,
            Self::Full => 0b0_1111,
            Self::Heavy => 0b1_1111,
        }
    }
}

impl From<Ordering> for Order {
    fn from(order: Ordering) -> Self {
        match order {
            Ordering::Relaxed => Self::Relaxed,
            Ordering::Acquire => Self::Acquire,
            Ordering::Release => Self::Release,
            Ordering::AcqRel => Self::AcqRel,
            _ => Self::Full,
        }
    }
}

impl fmt::Display for Order {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Relaxed | Self::NoReturn => "relaxed",
            Self::Dependent => "dependent",
            Self::Acquire => "acquire",
            Self::Release => "release",
            Self::AcqRel => "acq-rel",
            Self::Full => "full",
            Self::Light => "light",
            Self::Heavy => "heavy",
        })
    }
}

/// A fence, as it was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Fence {
    Full,
    Acquire,
    Release,
    AcqRel,
    Rmb,
    Wmb,
    BeforeAtomic,
    AfterAtomic,
    AfterSpinlock,
    AfterUnlockLock,
    AfterSrcuReadUnlock,
    AcquireAfterCtrl,
    Light,
    Heavy,
}

impl Fence {
    /// The fence of this strength. A relaxed one is none.
    pub(crate) fn of(order: Order) -> Option<Self> {
        Some(match order {
            Order::Relaxed | Order::NoReturn | Order::Dependent => return None,
            Order::Acquire => Self::Acquire,
            Order::Release => Self::Release,
            Order::AcqRel => Self::AcqRel,
            Order::Full => Self::Full,
            Order::Light => Self::Light,
            Order::Heavy => Self::Heavy,
        })
    }

    /// Its strength in C11's terms, where it takes effect.
    pub(crate) fn order(self) -> Order {
        match self {
            Self::Acquire | Self::Rmb | Self::AcquireAfterCtrl => Order::Acquire,
            Self::Release | Self::Wmb => Order::Release,
            Self::AcqRel => Order::AcqRel,
            Self::Full
            | Self::BeforeAtomic
            | Self::AfterAtomic
            | Self::AfterSpinlock
            | Self::AfterUnlockLock
            | Self::AfterSrcuReadUnlock => Order::Full,
            Self::Light => Order::Light,
            Self::Heavy => Order::Heavy,
        }
    }
}

impl fmt::Display for Fence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Rmb => "rmb",
            Self::Wmb => "wmb",
            Self::BeforeAtomic => "before-atomic",
            Self::AfterAtomic => "after-atomic",
            Self::AfterSpinlock => "after-spinlock",
            Self::AfterUnlockLock => "after-unlock-lock",
            Self::AfterSrcuReadUnlock => "after-srcu-read-unlock",
            Self::AcquireAfterCtrl => "acquire-after-ctrl",
            _ => return self.order().fmt(f),
        })
    }
}
