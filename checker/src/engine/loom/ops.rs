//! The primitives' requests, answered with loom.

use super::steps::{draining_step, exploring};
use super::{access, parking};
use crate::data::program::FIXED;
use crate::data::{Access, Effect, FailureKind, Op, Order, Piece, Site, Transfer};
use crate::kernel::{fences, limits, liveness};
use crate::state::{EngineOps, fail, with};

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
        limits::give_up(access.site, what, FIXED);
    }
}

impl EngineOps for Loom {
    fn before_access(&self, access: &Access) {
        if is_step(access) {
            count(access);
            if exploring().is_none() {
                draining_step();
            }
        }
    }

    fn access(&self, access: &Access) -> Effect {
        let &Access { place, site, .. } = access;
        // Loom takes `SeqCst` for acquire and release, so each such access gets fences. That orders
        // too much, and the C11 engine finds what it hides.
        if access.order == Order::Full && matches!(access.op, Op::Load) {
            access::fence(Order::Full);
        }
        if !is_step(access) || exploring().is_none() {
            return place.apply(access.op);
        }
        let effect = access::access(access);
        // Another thread may have freed it while this one waited for its turn.
        liveness::check(place.address(), place.size(), site);
        effect
    }

    fn plain(&self, piece: Piece, transfer: Transfer<'_>, site: Site) -> Option<u32> {
        if exploring().is_some() {
            access::plain(piece.location, transfer.writes(), site);
        }
        None
    }

    fn c11_fence(&self, order: Order) {
        match order {
            Order::Light => fences::light(),
            Order::Heavy => fences::heavy(|| access::fence(Order::Full)),
            _ => access::fence(order),
        }
    }

    fn start(&self, _: usize) {
        let message = "loom does not check a thread that another starts: use Engine::C11";
        fail(FailureKind::Build, message.into());
    }

    fn stall(&self) -> bool {
        parking::stall();
        true
    }
}
