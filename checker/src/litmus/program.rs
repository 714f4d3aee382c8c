//! A test's threads, as instructions on registers. Every jump goes forwards.

use super::value::{Operator, Value};
use crate::lkmm::{Fence, Order};

/// An index in a thread's registers, which also hold its constants and temporaries.
pub(super) type Register = usize;

/// A set of one thread's loads, each by its [`Operation::number`].
pub(super) type Loads = u128;

pub(super) fn members(mut loads: Loads) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let first = (loads != 0).then(|| loads.trailing_zeros())?;
        loads &= loads - 1;
        Some(first as usize)
    })
}

#[derive(Default)]
pub(super) struct Program {
    /// Each location's name, and its first value.
    pub(super) locations: Vec<String>,
    pub(super) memory: Vec<Value>,
    pub(super) threads: Vec<Thread>,
}

#[derive(Default)]
pub(super) struct Thread {
    /// Each instruction, with its line.
    pub(super) code: Vec<(Instruction, usize)>,
    /// Each register's first value.
    pub(super) registers: Vec<Value>,
}

pub(super) enum Instruction {
    Copy {
        to: Register,
        from: Register,
    },
    Compute {
        to: Register,
        operator: Operator,
        operands: [Register; 2],
    },
    /// Goes on if `condition` is not zero, and else to `otherwise`. The two ways join at `end`.
    Branch {
        condition: Register,
        /// Each register that the condition's expression names, even as an address.
        inputs: Vec<Register>,
        otherwise: usize,
        end: usize,
    },
    Jump(usize),
    Fence(Fence),
    SyncSrcu(Register),
    Memory(Operation),
}

/// Its registers hold 0 where its action has no use for them.
#[derive(Clone, Copy)]
pub(super) struct Operation {
    pub(super) action: Action,
    pub(super) order: Order,
    /// Its place among the thread's operations.
    pub(super) number: usize,
    pub(super) address: Register,
    pub(super) operand: Register,
    /// What it compares the old value with.
    pub(super) comparand: Register,
    pub(super) result: Register,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Action {
    Load,
    Store,
    Exchange,
    CompareExchange,
    /// Returns the old value.
    FetchModify(Operator),
    /// Returns the new one.
    Modify(Operator),
    AddUnless,
    Lock,
    TryLock,
    Unlock,
    IsLocked,
    SrcuLock,
    SrcuUnlock,
}

impl Action {
    pub(super) fn reads(self) -> bool {
        !matches!(self, Self::Store | Self::Unlock | Self::SrcuUnlock)
    }

    pub(super) fn writes(self) -> bool {
        !matches!(self, Self::Load | Self::IsLocked | Self::SrcuLock)
    }

    pub(super) fn is_on_lock(self) -> bool {
        matches!(
            self,
            Self::Lock | Self::TryLock | Self::Unlock | Self::IsLocked
        )
    }

    pub(super) fn may_fail(self) -> bool {
        matches!(
            self,
            Self::CompareExchange | Self::AddUnless | Self::TryLock
        )
    }

    /// The arithmetic by which the new value comes from the old.
    pub(super) fn operator(self) -> Option<Operator> {
        match self {
            Self::FetchModify(operator) | Self::Modify(operator) => Some(operator),
            Self::AddUnless => Some(Operator::Add),
            _ => None,
        }
    }

    pub(super) fn succeeds(self, old: Value, comparand: Value) -> bool {
        match self {
            Self::CompareExchange | Self::Lock | Self::TryLock => old == comparand,
            Self::AddUnless => old != comparand,
            _ => true,
        }
    }

    /// What it stores if it succeeds. `None` if that is not defined.
    pub(super) fn stored(self, old: Value, operand: Value) -> Option<Value> {
        match (self, self.operator()) {
            (Self::Lock | Self::TryLock, _) => Some(Value::ONE),
            (_, Some(operator)) => operator.apply(old, operand),
            (_, None) => Some(operand),
        }
    }
}
