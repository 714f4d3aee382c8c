//! Interrupts, masking, migration and the CPU number.
//!
//! A handler is a call made on the interrupted thread's own stack, so the interrupted code cannot
//! go on until it returns.

use std::mem;
use std::rc::Rc;

use super::{Execution, fail, is_on, note, sync, when_on, with};
use crate::FailureKind;
use crate::model::Effect;
use crate::plan::Points;
use crate::step::{Action, Site, Step};

/// In the order of the shim's `enum shim_context`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Context {
    #[default]
    Task,
    Softirq,
    Irq,
    Nmi,
    /// A user-space signal: it nests in anything, and leaves the masks as they are.
    Signal,
}

/// In the order of the shim's `enum shim_mask`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mask {
    Preemption,
    Softirqs,
    Irqs,
    Migration,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Masks {
    pub(crate) context: Context,
    depths: [u32; 4],
}

impl Masks {
    pub(crate) fn has(self, mask: Mask) -> bool {
        self.depths[mask as usize] > 0
    }

    /// Whether nothing else can be scheduled on the thread's CPU.
    fn holds_cpu(self) -> bool {
        self.context != Context::Task
            || [Mask::Preemption, Mask::Softirqs, Mask::Irqs]
                .iter()
                .any(|&mask| self.has(mask))
    }

    fn admits(self, interrupt: Context) -> bool {
        match interrupt {
            Context::Softirq => {
                self.context == Context::Task && !self.has(Mask::Softirqs) && !self.has(Mask::Irqs)
            }
            Context::Irq => self.context < Context::Irq && !self.has(Mask::Irqs),
            Context::Nmi => self.context < Context::Nmi,
            Context::Task | Context::Signal => true,
        }
    }

    fn entering(mut self, interrupt: Context) -> Self {
        if interrupt != Context::Signal {
            self.context = interrupt;
            self.depths[Mask::Irqs as usize] = (interrupt >= Context::Irq).into();
        }
        self
    }
}

/// How far an event is from striking.
#[derive(Clone, Copy, Default)]
pub(crate) struct Strike {
    /// The points that it has let pass: of those that the plan counts, and of all.
    counted: u32,
    pub(crate) passed: u32,
    done: bool,
}

impl Execution {
    /// Offers a point to the current thread's events that `wanted` picks. Returns one that strikes.
    #[inline]
    fn offer(&mut self, counts: bool, wanted: impl Fn(&Effect) -> bool) -> Option<usize> {
        if !self.is_racing() {
            return None;
        }
        for (index, (event, strike)) in self
            .program
            .events
            .iter()
            .zip(&mut self.strikes)
            .enumerate()
        {
            if event.thread != self.current || strike.done || !wanted(&event.effect) {
                continue;
            }
            if counts && strike.counted == self.plan.strikes[index] {
                strike.done = true;
                self.struck |= 1 << index;
                return Some(index);
            }
            strike.counted += u32::from(counts);
            strike.passed += 1;
        }
        None
    }
}

/// A point at which an interrupt may strike. `distinct` and `compared` are as for [`Points`].
#[inline]
pub(super) fn point(distinct: bool, compared: bool) {
    // After one handler the point is offered again, so that two can come in either order.
    while let Some(Some(event)) = when_on(|x| {
        let counts = match x.plan.points {
            Points::Distinct => distinct,
            Points::All => true,
            Points::Compared => compared,
        };
        let masks = x.thread().masks;
        (!x.thread().is_probing()).then_some(())?;
        x.offer(
            counts,
            |effect| matches!(effect, Effect::Interrupt(kind, _) if masks.admits(*kind)),
        )
    }) {
        interrupt(event);
    }
}

fn interrupt(event: usize) {
    let (program, state, masks) = with(|x| (Rc::clone(&x.program), x.state, x.thread().masks));
    let Effect::Interrupt(kind, handler) = &program.events[event].effect else {
        return;
    };
    // The handler is no part of the call, the promise or the loop that it interrupts.
    let outer = with(|x| {
        let t = x.thread();
        let spin = (mem::take(&mut t.recent), t.spun_at.take());
        (
            t.handler.replace(event),
            mem::take(&mut t.invoked),
            t.promise.take(),
            spin,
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
        (t.handler, t.invoked, t.promise, (t.recent, t.spun_at)) = outer;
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

impl Execution {
    /// How many of the current thread's events have struck.
    pub(super) fn events_struck(&self) -> usize {
        let events = self.program.events.iter().zip(&self.strikes);
        let ours = events.filter(|(event, strike)| event.thread == self.current && strike.done);
        ours.count()
    }

    /// An interrupt that could strike `thread` now, and has not struck yet.
    pub(super) fn pending(&self, thread: usize) -> Option<usize> {
        self.program.events.iter().zip(&self.strikes).position(|(event, strike)| {
            let admitted = matches!(event.effect, Effect::Interrupt(kind, _) if self.threads[thread].masks.admits(kind));
            event.thread == thread && !strike.done && admitted
        })
    }
}

/// Runs a pending interrupt whose planned point will never come. False if there is none.
pub(super) fn strike_overdue() -> bool {
    let event = with(|x| {
        x.pending(x.current)
            .inspect(|&event| x.strikes[event].done = true)
    });
    event.map(interrupt).is_some()
}

fn set_masks(masks: Masks) {
    let held = with(|x| mem::replace(&mut x.thread().masks, masks)).holds_cpu();
    match (held, masks.holds_cpu()) {
        (false, true) => sync::take_cpu(),
        (true, false) => sync::release_cpu(),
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
        if let Some(event) = x.offer(true, |effect| matches!(effect, Effect::Migration(_)))
            && let Effect::Migration(destination) = x.program.events[event].effect
        {
            x.thread().destination = Some(destination);
        }
    });
    migrate_if_due();
    cpu
}

pub(super) fn refuses_allocation(site: Site) -> bool {
    let event = when_on(|x| x.offer(true, |effect| matches!(effect, Effect::AllocationFailure)));
    event
        .flatten()
        .inspect(|_| note("allocation fails", site))
        .is_some()
}
