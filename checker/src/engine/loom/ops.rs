//! The primitives' requests, answered with loom.

use super::steps::{draining_step, exploring};
use super::{access, delay, parking};
use crate::data::{Access, Effect, Op, Order, Piece, Place, Site, Transfer};
use crate::kernel::access::hidden;
use crate::kernel::{limits, liveness};
use crate::state::hidden::Word;
use crate::state::{EngineOps, with};

pub(super) struct Loom;

/// A full barrier orders other memory, even if its own is private.
fn is_step(access: &Access) -> bool {
    access.contended || access.order == Order::Full
}

/// The most steps of one thread. Loom's clocks have 16 bits.
pub(super) const STEP_LIMIT: u32 = 1000;

fn count(access: &Access) {
    let steps = with(|x| {
        x.thread().contended += u32::from(!access.contended);
        x.thread().contended
    });
    if steps > STEP_LIMIT {
        let what = format_args!("{STEP_LIMIT} of loom's steps");
        limits::give_up(
            access.site,
            what,
            "That limit is fixed: make the model smaller.",
        );
    }
}

impl EngineOps for Loom {
    fn before_access(&self, access: &Access) {
        if is_step(access) {
            count(access);
        }
        delay::before(access, is_step(access));
        // Landing a held store may have begun to drain the execution.
        if is_step(access) && exploring().is_none() {
            draining_step();
        }
    }

    fn access(&self, access: &Access) -> Effect {
        let &Access {
            place,
            op,
            order,
            site,
            ..
        } = access;
        if !is_step(access) || exploring().is_none() {
            return place.apply(op);
        }
        let effect = access::access(place, op, order, site);
        // Another thread may have freed it while this one waited for its turn.
        liveness::check(place.address(), place.size(), site);
        effect
    }

    fn holds_store(&self, place: Place, value: u64, site: Site) -> bool {
        delay::holds(place, value, site)
    }

    fn land_stores(&self) {
        delay::release();
    }

    fn before_plain(&self, address: usize, len: usize) {
        delay::touch(address, len);
    }

    fn plain(&self, piece: Piece, transfer: Transfer<'_>, site: Site) -> Option<u32> {
        if exploring().is_some() {
            access::plain(piece.location, transfer.writes(), site);
        }
        None
    }

    fn c11_fence(&self, order: Order) {
        if order.releases() {
            delay::release();
        }
        // A light barrier and a heavy one are ordered one way or the other. Two light ones are not.
        let meet = |thread| _ = hidden(Word::Barrier(thread), Op::add(0), Order::AcqRel);
        match order {
            Order::Light => meet(with(|x| x.current)),
            Order::Heavy => {
                access::fence(Order::Full);
                with(|x| x.others()).for_each(meet);
                access::fence(Order::Full);
            }
            _ => access::fence(order),
        }
    }

    fn stall(&self) -> bool {
        parking::stall();
        true
    }
}
