//! The hook for marked accesses.

use super::{Tag, bounds, calls};
use crate::data::{Op, Order, Site};
use crate::kernel::{atomics, flow, frames};
use crate::state::flow::Deps;
use crate::state::labels::Label;

/// `enum shim_op`.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C)]
#[expect(dead_code, reason = "the C constructs these")]
pub(super) enum Access {
    Load,
    Store,
    Cmpxchg,
    Xchg,
    Add,
    And,
    Or,
    Xor,
    SetIfClear,
}

/// By `enum shim_order`, whose last is `SHIM_LOCAL`.
const ORDERS: [Order; 7] = [
    Order::Relaxed,
    Order::Acquire,
    Order::Release,
    Order::Full,
    Order::NoReturn,
    Order::Dependent,
    Order::Relaxed,
];
const LOCAL: u32 = 6;

pub(super) extern "C-unwind" fn atomic(
    &site: &Site,
    access: Access,
    size: u32,
    order: u32,
    address: usize,
    operand: u64,
    new: u64,
    address_by: Tag,
    operand_by: Tag,
    new_by: Tag,
) -> u64 {
    let op = match access {
        Access::Load => Op::Load,
        Access::Store => Op::Store(operand),
        Access::Cmpxchg => Op::Cas { old: operand, new },
        Access::Xchg => Op::swap(operand),
        Access::Add => Op::add(operand),
        Access::And => Op::and(operand),
        Access::Or | Access::SetIfClear => Op::or(operand),
        Access::Xor => Op::xor(operand),
    };
    let (size, local) = (size as usize, order == LOCAL);
    let order = ORDERS[order as usize];
    let place = bounds::place(address, size, access != Access::Load, site);
    let deps = Deps {
        address: address_by.label(),
        data: flow::union(operand_by.label(), new_by.label()),
        control: Label::NONE,
    };
    let (value, loaded) = flow::depending(deps, || match access {
        Access::SetIfClear => atomics::set_if_clear(place, operand, order, site),
        _ => atomics::atomic(place, op, order, local, site),
    });
    frames::note_load(address, loaded);
    // A read that is no event of the engine's passes labels on, as a plain one does.
    let read = match loaded {
        Label::NONE => flow::union(deps.address, flow::stored(address, size)),
        event => event,
    };
    if op.result(place, value).is_some() {
        let written = match access {
            Access::Store | Access::Xchg => deps.data,
            Access::Cmpxchg => new_by.label(),
            _ => flow::union(read, deps.data),
        };
        flow::store(address, size, written);
    }
    calls::set_result(read);
    value
}
