//! What each of the kernel's primitives does, by its name.

use super::program::Action;
use super::value::Operator;
use crate::lkmm::{Fence, Order};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Parameter {
    /// The location itself, as in `READ_ONCE(*x)`.
    Place,
    Pointer,
    Operand,
    Comparand,
}

use Parameter::{Comparand, Operand, Place, Pointer};

#[derive(Clone, Copy)]
pub(super) enum Sequel {
    None,
    Fence(Fence),
    /// The call returns how the operation's result compares with 0.
    Test(Operator),
}

pub(super) enum Primitive {
    Fence(Fence),
    SyncSrcu,
    /// With no [`Operand`], an arithmetic action's operand is 1.
    Memory {
        action: Action,
        order: Order,
        parameters: &'static [Parameter],
        sequel: Sequel,
    },
}

impl Primitive {
    pub(super) fn named(name: &str) -> Option<Self> {
        let fence = fence(name).map(Self::Fence);
        fence.or_else(|| access(name)).or_else(|| update(name))
    }

    pub(super) fn parameters(&self) -> &'static [Parameter] {
        match self {
            Self::Fence(_) => &[],
            Self::SyncSrcu => &[Pointer],
            Self::Memory { parameters, .. } => parameters,
        }
    }

    pub(super) fn has_result(&self) -> bool {
        matches!(*self, Self::Memory { action, order, .. }
            if action.reads() && action != Action::Lock && order != Order::NoReturn)
    }
}

fn fence(name: &str) -> Option<Fence> {
    Some(match name {
        "smp_mb" => Fence::Mb,
        "smp_rmb" => Fence::Rmb,
        "smp_wmb" => Fence::Wmb,
        "smp_mb__before_atomic" => Fence::BeforeAtomic,
        "smp_mb__after_atomic" => Fence::AfterAtomic,
        "smp_mb__after_spinlock" => Fence::AfterSpinlock,
        "smp_mb__after_unlock_lock" => Fence::AfterUnlockLock,
        "smp_mb__after_srcu_read_unlock" => Fence::AfterSrcuReadUnlock,
        "barrier" => Fence::Barrier,
        "rcu_read_lock" => Fence::RcuLock,
        "rcu_read_unlock" => Fence::RcuUnlock,
        "synchronize_rcu" | "synchronize_rcu_expedited" => Fence::SyncRcu,
        _ => return None,
    })
}

fn access(name: &str) -> Option<Primitive> {
    use Order::{Acquire, Full, Relaxed, Release};
    let (action, order, parameters): (_, _, &[_]) = match name {
        "READ_ONCE" | "rcu_dereference" => (Action::Load, Relaxed, &[Place]),
        "WRITE_ONCE" | "smp_store_mb" => (Action::Store, Relaxed, &[Place, Operand]),
        "rcu_assign_pointer" => (Action::Store, Release, &[Place, Operand]),
        "atomic_read" => (Action::Load, Relaxed, &[Pointer]),
        "atomic_set" => (Action::Store, Relaxed, &[Pointer, Operand]),
        "smp_load_acquire" | "atomic_read_acquire" => (Action::Load, Acquire, &[Pointer]),
        "smp_store_release" | "atomic_set_release" => (Action::Store, Release, &[Pointer, Operand]),
        "atomic_add_unless" => (Action::AddUnless, Full, &[Pointer, Operand, Comparand]),
        "spin_lock" => (Action::Lock, Acquire, &[Pointer]),
        "spin_trylock" => (Action::TryLock, Acquire, &[Pointer]),
        "spin_unlock" => (Action::Unlock, Release, &[Pointer]),
        "spin_is_locked" => (Action::IsLocked, Relaxed, &[Pointer]),
        "srcu_read_lock" | "srcu_down_read" => (Action::SrcuLock, Relaxed, &[Pointer]),
        "srcu_read_unlock" | "srcu_up_read" => (Action::SrcuUnlock, Relaxed, &[Pointer, Operand]),
        "synchronize_srcu" | "synchronize_srcu_expedited" => return Some(Primitive::SyncSrcu),
        _ => return None,
    };
    let sequel = match name {
        "smp_store_mb" => Sequel::Fence(Fence::Mb),
        _ => Sequel::None,
    };
    Some(Primitive::Memory {
        action,
        order,
        parameters,
        sequel,
    })
}

/// A read-modify-write, whose name is made of its arithmetic, its result and its order.
fn update(name: &str) -> Option<Primitive> {
    let (stem, suffix) = match name.rsplit_once('_') {
        Some((stem, "relaxed")) => (stem, Some(Order::Relaxed)),
        Some((stem, "acquire")) => (stem, Some(Order::Acquire)),
        Some((stem, "release")) => (stem, Some(Order::Release)),
        _ => (name, None),
    };
    let (mut order, mut sequel) = (suffix.unwrap_or(Order::Full), Sequel::None);
    let (action, parameters): (_, &[_]) = match stem.split('_').collect::<Vec<_>>()[..] {
        ["xchg"] | ["atomic", "xchg"] => (Action::Exchange, &[Pointer, Operand]),
        ["cmpxchg"] | ["atomic", "cmpxchg"] => {
            (Action::CompareExchange, &[Pointer, Comparand, Operand])
        }
        ["atomic", "fetch", word] => {
            let (operator, parameters) = arithmetic(word)?;
            (Action::FetchModify(operator), parameters)
        }
        ["atomic", word, ref result @ ..] => {
            match (word, result, suffix) {
                (_, [], None) => order = Order::NoReturn,
                ("add" | "sub" | "inc" | "dec", ["return"], _) => {}
                ("sub" | "inc" | "dec", ["and", "test"], None) => {
                    sequel = Sequel::Test(Operator::Eq);
                }
                ("add", ["negative"], _) => sequel = Sequel::Test(Operator::Lt),
                _ => return None,
            }
            let (operator, parameters) = arithmetic(word)?;
            (Action::Modify(operator), parameters)
        }
        _ => return None,
    };
    Some(Primitive::Memory {
        action,
        order,
        parameters,
        sequel,
    })
}

fn arithmetic(word: &str) -> Option<(Operator, &'static [Parameter])> {
    let operator = match word {
        "inc" => return Some((Operator::Add, &[Pointer])),
        "dec" => return Some((Operator::Sub, &[Pointer])),
        "add" => Operator::Add,
        "sub" => Operator::Sub,
        "and" => Operator::And,
        "andnot" => Operator::AndNot,
        "or" => Operator::Or,
        "xor" => Operator::Xor,
        _ => return None,
    };
    Some((operator, &[Operand, Pointer]))
}
