//! Interrupts, masking, migration and the CPU number.
//!
//! A handler is a call made on the interrupted thread's own stack, so the interrupted code cannot
//! go on until it returns.

use std::mem;
use std::rc::Rc;

use super::sections;
use crate::data::plan::Points;
use crate::data::program::EventKind;
use crate::data::{Action, FailureKind, Site, Step};
use crate::state::masks::{Mask, Masks};
use crate::state::thread::Activity;
use crate::state::{fail, is_on, note, when_on, with};

/// A point at which an interrupt may strike. `distinct` and `compared` are as for [`Points`].
#[inline]
pub(super) fn point(distinct: bool, compared: bool) {
    // After one handler the point is offered again, so that two can come in either order.
    while let Some(Some(event)) = when_on(|x| {
        let counts = match x.events.plan.points {
            Points::Distinct => distinct,
            Points::All => true,
            Points::Compared => compared,
        };
        let masks = x.thread().masks;
        (!x.thread().is_probing()).then_some(())?;
        x.offer(
            counts,
            |event| matches!(event, EventKind::Interrupt(kind, _) if masks.admits(*kind)),
        )
    }) {
        interrupt(event);
    }
}

fn interrupt(event: usize) {
    let (program, state, masks) = with(|x| (Rc::clone(&x.program), x.state, x.thread().masks));
    let EventKind::Interrupt(kind, handler) = &program.events[event].kind else {
        return;
    };
    let outer = with(|x| {
        let t = x.thread();
        let own = Activity {
            handler: Some(event),
            interrupted_frames: t.frames.top(),
            ..Activity::default()
        };
        (
            mem::replace(&mut t.activity, own),
            mem::take(&mut t.deps),
            mem::take(&mut t.loaded),
        )
    });
    set_masks(masks.entering(*kind));
    note("enters", Site::Unknown);
    handler(state);
    if with(|x| x.thread().masks) != masks.entering(*kind) {
        fail(
            FailureKind::Misuse,
            format!("{} returns with its masks changed", with(|x| x.who())),
        );
    }
    note("leaves", Site::Unknown);
    set_masks(masks);
    with(|x| {
        let t = x.thread();
        t.turns.effect();
        (t.activity, t.deps, t.loaded) = outer;
    });
}

/// The end of a thread: its last point, and then whatever interrupt has still not struck.
pub(super) fn finish() {
    if with(|x| x.thread().masks) != Masks::default() {
        let who = with(|x| x.who());
        fail(
            FailureKind::Misuse,
            format!("{who} ends with preemption, migration or interrupts off"),
        );
    }
    point(true, true);
    while strike_overdue() {}
}

/// Runs a pending interrupt whose planned point will never come. False if there is none.
pub(super) fn strike_overdue() -> bool {
    let event = with(|x| x.pending(x.current).inspect(|&event| x.events.force(event)));
    event.map(interrupt).is_some()
}

fn set_masks(masks: Masks) {
    let held = with(|x| mem::replace(&mut x.thread().masks, masks)).holds_cpu();
    match (held, masks.holds_cpu()) {
        (false, true) => sections::take_cpu(strike_overdue),
        (true, false) => sections::release_cpu(),
        _ => {}
    }
    migrate_if_due();
}

fn migrate_if_due() {
    with(|x| {
        let thread = x.thread();
        let free = !thread.masks.holds_cpu() && !thread.masks.has(Mask::Migration);
        if let Some(cpu) = thread.destination.take_if(|_| free) {
            thread.cpu = cpu;
            x.record(Step {
                wrote: Some(cpu as u64),
                ..Step::new(Action::Note("migrates"), Site::Unknown)
            });
        }
    });
}

/// Returns whether the mask was set already.
pub(crate) fn mask(mask: Mask, site: Site) -> bool {
    point(true, false);
    let Some(mut masks) = when_on(|x| x.thread().masks) else {
        return false;
    };
    let was_set = masks.has(mask);
    let depth = &mut masks.depths[mask as usize];
    *depth = if mask == Mask::Irqs { 1 } else { *depth + 1 };
    set_masks(masks);
    if !was_set {
        note(
            [
                "preemption off",
                "softirqs off",
                "IRQs off",
                "migration off",
            ][mask as usize],
            site,
        );
    }
    was_set
}

pub(crate) fn unmask(mask: Mask, site: Site) {
    // An NMI may come after the region's last access, and still find the mask set.
    point(true, false);
    let Some(mut masks) = when_on(|x| x.thread().masks) else {
        return;
    };
    if !masks.has(mask) && mask != Mask::Irqs {
        fail(
            FailureKind::Misuse,
            format!(
                "{} enables at {site} what is not disabled",
                with(|x| x.who())
            ),
        );
    }
    masks.depths[mask as usize] = masks.depths[mask as usize].saturating_sub(1);
    if !masks.has(mask) {
        note(
            ["preemption on", "softirqs on", "IRQs on", "migration on"][mask as usize],
            site,
        );
    }
    set_masks(masks);
}

pub(crate) fn might_sleep(site: Site) {
    if is_on() && with(|x| x.thread().masks.holds_cpu() || x.thread().rcu_depth > 0) {
        fail(
            FailureKind::Misuse,
            format!(
                "{} may sleep in atomic context, at {site}",
                with(|x| x.who())
            ),
        );
    }
}

pub(crate) fn cpu(site: Site) -> usize {
    let cpu = with(|x| x.thread().cpu);
    when_on(|x| {
        x.record(Step {
            read: Some(cpu as u64),
            ..Step::new(Action::Note("CPU number"), site)
        });
        if let Some(event) = x.offer(true, |event| matches!(event, EventKind::Migration(_)))
            && let EventKind::Migration(destination) = x.program.events[event].kind
        {
            x.thread().destination = Some(destination);
            x.thread().turns.effect();
        }
    });
    migrate_if_due();
    cpu
}

pub(super) fn refuses_allocation(site: Site) -> bool {
    let event = when_on(|x| x.offer(true, |event| matches!(event, EventKind::AllocationFailure)));
    event
        .flatten()
        .inspect(|_| note("allocation fails", site))
        .is_some()
}
