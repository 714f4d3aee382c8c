//! The primitives' requests, answered from the graph.

use super::races::Deed;
use super::run::{Fault, Mode, Run, on};
use crate::data::{Access, Effect, Order, Piece, Site, Transfer};
use crate::kernel::{fences, liveness};
use crate::state::{EngineOps, Execution, fail, fiber};

pub(super) struct C11;

/// `None` if the execution drains.
#[inline]
fn exploring<R>(act: impl FnOnce(&mut Run, &mut Execution) -> Result<R, Fault>) -> Option<R> {
    let result = on(|run, x| run.goes_on(x).then(|| act(run, x)))?;
    Some(result.unwrap_or_else(|(kind, message)| fail(kind, message)))
}

fn add_fence(order: Order) {
    exploring(Run::audit);
    exploring(|run, x| {
        run.graph.fence(x.current, order);
        Ok(())
    });
}

fn contended(access: &Access) -> Option<Effect> {
    exploring(Run::audit);
    loop {
        if let Some(effect) = exploring(|run, x| run.access(x, access))? {
            return Some(effect);
        }
        fiber::suspend();
        // Another thread may have freed it meanwhile.
        liveness::check(access.place.address(), access.place.size(), access.site);
    }
}

impl EngineOps for C11 {
    fn access(&self, access: &Access) -> Effect {
        let effect = access.contended.then(|| contended(access)).flatten();
        on(|run, x| {
            let effect = effect.unwrap_or_else(|| access.place.apply(access.op));
            if run.sample.is_some() && !access.contended && run.mode == Mode::Exploring {
                let deed = effect.wrote.map_or(Deed::Load, |_| Deed::Store);
                let epoch = run.graph.tick(x.current);
                run.show_sample(x, access, deed, epoch);
            }
            if effect.wrote.is_some() {
                run.copies.accept(&x.arena, access.place);
            }
            effect
        })
    }

    fn before_free(&self) {
        exploring(Run::audit);
    }

    fn plain(&self, piece: Piece, transfer: Transfer<'_>, site: Site) -> Option<u32> {
        let deed = match transfer {
            Transfer::Read(_) | Transfer::AnnouncedRead => Deed::Read,
            Transfer::Write(_) | Transfer::AnnouncedWrite => Deed::Write,
            Transfer::Allocate(_) => Deed::Allocate,
            Transfer::Free => Deed::Free,
        };
        exploring(|run, x| run.plain(x, piece.location, deed, site));
        None
    }

    fn c11_fence(&self, order: Order) {
        match order {
            Order::Light => fences::light(),
            Order::Heavy => fences::heavy(|| add_fence(Order::Full)),
            _ => add_fence(order),
        }
    }

    fn stall(&self) -> bool {
        on(|run, x| {
            // The execution in which it read the newest store shows all that the others do next.
            let is_over = x
                .thread()
                .stall
                .as_ref()
                .is_some_and(|stall| stall.is_over());
            if run.was_stale && is_over || run.mode == Mode::Probing {
                run.mode = Mode::Draining;
            }
        });
        fiber::suspend();
        true
    }

    fn start(&self, thread: usize) {
        on(|run, x| run.graph.start(x.current, thread));
    }

    fn may_stay_stale(&self) -> bool {
        on(|run, x| run.goes_on(x))
    }

    fn wakes_spuriously(&self) -> bool {
        true
    }
}
