//! Interrupts, masking, migration and the CPU number.
//!
//! A handler is a call made on the interrupted thread's own stack, so the interrupted code cannot
//! go on until it returns.

use std::mem;
use std::rc::Rc;

use super::{lockdep, sections};
use crate::data::extra::ExtraKind;
use crate::data::plan::Points;
use crate::data::program::{Context, Event, EventKind};
use crate::data::{Action, FailureKind, Site, Step};
use crate::state::events::IRQ_WORK;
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
        let declared = x.offer(
            counts,
            |event| matches!(event, EventKind::Interrupt(kind, _) if masks.admits(*kind)),
        );
        declared.or_else(|| {
            let (is_raised, nth) = (!x.thread().irq_work.is_empty(), x.thread().irq_work_runs);
            let strikes = is_raised
                && masks.admits(Context::Irq)
                && (!x.is_racing() || x.offer_extra(ExtraKind::IrqWork, nth, counts));
            strikes.then_some(IRQ_WORK)
        })
    }) {
        interrupt(event);
    }
}

/// Lets a callback strike before an access, where the thread has only preemption off.
#[inline]
pub(super) fn admit_callbacks() {
    sections::admit_callbacks(strike_overdue);
}

fn interrupt(event: usize) {
    let (program, state) = with(|x| (Rc::clone(&x.program), x.state));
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
    let run = |context, handler: &dyn Fn()| {
        run_in(context, || {
            note("enters", Site::Unknown);
            handler();
            note("leaves", Site::Unknown);
        });
    };
    match program.events.get(event).map(|event| &event.kind) {
        Some(EventKind::Interrupt(context, handler)) => run(*context, &|| handler(state)),
        _ => run(Context::Irq, &|| {
            with(|x| x.thread().irq_work_runs += 1);
            let queued = with(|x| mem::take(&mut x.thread().irq_work));
            queued.into_iter().for_each(|work| work());
        }),
    }
    with(|x| {
        let t = x.thread();
        t.turns.effect();
        (t.activity, t.deps, t.loaded) = outer;
    });
}

/// Runs a handler or a callback, which must leave its thread as it found it.
pub(super) fn run_in(context: Context, handler: impl FnOnce()) {
    let outer = with(|x| x.thread().masks);
    set_masks(outer.entering(context));
    let holdings = || with(|x| (x.thread().masks, x.thread().rcu_depth));
    let (masks, rcu_depth) = holdings();
    handler();
    let what = match holdings() {
        (now, _) if now != masks => "its masks changed",
        (_, now) if now != rcu_depth => "the RCU read lock changed",
        _ => return set_masks(outer),
    };
    let message = format!("{} returns with {what}", with(|x| x.who()));
    fail(FailureKind::Misuse, message);
}

/// The end of a thread: its last point, and then whatever interrupt has still not struck.
pub(super) fn finish() {
    let left = with(|x| match &x.threads[x.current] {
        t if t.masks != Masks::default() => Some("preemption, migration or interrupts off".into()),
        t if t.rcu_depth > 0 => Some("the RCU read lock held".into()),
        // Rust may forget a guard.
        t if x.program.globals.is_some() && !t.held.is_empty() => {
            Some(format!("{} locked", x.describe(t.held[0])))
        }
        t => (t.queued_at).map(|site| format!("no finish_wait() for its wait at {site}")),
    });
    if let Some(left) = left {
        let message = format!("{} ends with {left}", with(|x| x.who()));
        fail(FailureKind::Misuse, message);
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
    match mask {
        Mask::Irqs if masks.context >= Context::Irq => misuse("enables IRQs in a handler", site),
        Mask::Softirqs if masks.has(Mask::Irqs) => misuse("enables softirqs with IRQs off", site),
        _ => {}
    }
    masks.depths[mask as usize] = masks.depths[mask as usize].saturating_sub(1);
    if !masks.has(mask) {
        note(
            ["preemption on", "softirqs on", "IRQs on", "migration on"][mask as usize],
            site,
        );
    }
    set_masks(masks);
    lockdep::holds(site);
}

/// The current thread does `what`, against a primitive's rules.
pub(crate) fn misuse(what: &str, site: Site) {
    if is_on() {
        let message = format!("{} {what}, at {site}", with(|x| x.who()));
        fail(FailureKind::Misuse, message);
    }
}

/// The thread may give up its CPU here.
pub(crate) fn might_schedule(site: Site) {
    if with(|x| x.thread().masks.holds_cpu() || x.thread().rcu_depth > 0) {
        misuse("may sleep in atomic context", site);
    }
}

/// The same, in a call that sets the task's state for a sleep of its own.
pub(crate) fn might_sleep(site: Site) {
    might_schedule(site);
    if with(|x| x.thread().is_drowsy) {
        misuse("may sleep between prepare_to_wait() and schedule()", site);
    }
}

/// Whether the thread could be on another CPU by its next step. One with no migration is pinned.
pub(crate) fn may_migrate() -> bool {
    with(|x| {
        let masks = x.thread().masks;
        let moves = |event: &Event| {
            event.thread == x.current && matches!(event.kind, EventKind::Migration(_))
        };
        !masks.holds_cpu() && !masks.has(Mask::Migration) && x.program.events.iter().any(moves)
    })
}

pub(crate) fn cpu(site: Site) -> usize {
    let cpu = with(|x| {
        x.note_seen();
        let cpu = x.thread().cpu;
        // Until it asks which CPU it is on, a callback may as well have one to itself.
        if x.spawned().contains(&x.current) && x.hidden.share(cpu) {
            (x.survey.grew, x.survey.found_writes) = (true, true);
        }
        if x.thread().is_callback && x.program.globals.is_some() {
            x.survey.grew |= x.hidden.add_callbacks(cpu);
        }
        cpu
    });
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
    when_on(|x| x.note_seen());
    let event = when_on(|x| x.offer(true, |event| matches!(event, EventKind::AllocationFailure)));
    event
        .flatten()
        .inspect(|_| note("allocation fails", site))
        .is_some()
}
