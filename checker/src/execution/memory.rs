//! Atomic and plain accesses.

use std::ptr;

use super::survey::{Sharing, Survey};
use super::waiting::Seen;
use super::{Execution, Mode, calls, context, delay, fail, heap, is_on, sync, with};
use crate::FailureKind;
use crate::engine::{sequential, weak};
use crate::step::{Action, Order, Site, Step};

/// The most atomic accesses of one thread in one execution, its handlers' included.
pub(crate) const STEP_LIMIT: u32 = 1000;
/// The most plain accesses and branches of one thread, and the most steps of the set-up.
const WORK_LIMIT: u32 = 2_000_000;

/// An aligned integer of 1, 2, 4 or 8 bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Place {
    pub(crate) address: usize,
    pub(crate) size: usize,
}

impl Place {
    /// # Safety
    ///
    /// The place is valid.
    #[inline]
    pub(super) unsafe fn read(self) -> u64 {
        let pointer = ptr::with_exposed_provenance::<u8>(self.address);
        // SAFETY: the caller's promise.
        unsafe {
            match self.size {
                1 => pointer.read().into(),
                2 => pointer.cast::<u16>().read().into(),
                4 => pointer.cast::<u32>().read().into(),
                _ => pointer.cast::<u64>().read(),
            }
        }
    }

    /// # Safety
    ///
    /// The place is valid.
    #[inline]
    unsafe fn write(self, value: u64) {
        let pointer = ptr::with_exposed_provenance_mut::<u8>(self.address);
        // SAFETY: the caller's promise.
        unsafe {
            match self.size {
                1 => pointer.write(value as u8),
                2 => pointer.cast::<u16>().write(value as u16),
                4 => pointer.cast::<u32>().write(value as u32),
                _ => pointer.cast::<u64>().write(value),
            }
        }
    }

    #[inline]
    pub(crate) fn truncate(self, value: u64) -> u64 {
        value & u64::MAX >> (64 - 8 * self.size)
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Op {
    Load,
    Store(u64),
    Cas {
        old: u64,
        new: u64,
    },
    /// Stores `apply(value, operand)`.
    Rmw {
        name: &'static str,
        apply: fn(u64, u64) -> u64,
        operand: u64,
    },
}

impl Op {
    pub(crate) fn swap(operand: u64) -> Self {
        Self::Rmw {
            name: "xchg",
            apply: |_, new| new,
            operand,
        }
    }

    pub(crate) fn add(operand: u64) -> Self {
        Self::Rmw {
            name: "add",
            apply: u64::wrapping_add,
            operand,
        }
    }

    pub(crate) fn and(operand: u64) -> Self {
        Self::Rmw {
            name: "and",
            apply: |value, mask| value & mask,
            operand,
        }
    }

    pub(crate) fn or(operand: u64) -> Self {
        Self::Rmw {
            name: "or",
            apply: |value, mask| value | mask,
            operand,
        }
    }

    pub(crate) fn xor(operand: u64) -> Self {
        Self::Rmw {
            name: "xor",
            apply: |value, mask| value ^ mask,
            operand,
        }
    }

    /// What it stores, having read `value`.
    #[inline]
    pub(crate) fn result(self, place: Place, value: u64) -> Option<u64> {
        match self {
            Self::Load => None,
            Self::Store(new) => Some(new),
            Self::Cas { old, new } => (place.truncate(old) == value).then_some(new),
            Self::Rmw { apply, operand, .. } => Some(apply(value, operand)),
        }
        .map(|new| place.truncate(new))
    }

    fn operand(self) -> u64 {
        match self {
            Self::Load => 0,
            Self::Store(operand) | Self::Cas { old: operand, .. } | Self::Rmw { operand, .. } => {
                operand
            }
        }
    }
}

/// What an access did.
#[derive(Clone, Copy)]
pub(crate) struct Effect {
    pub(crate) read: u64,
    pub(crate) wrote: Option<u64>,
    pub(crate) stale: bool,
}

/// Bytes on which threads conflict.
#[derive(Clone, Copy, Default)]
pub(crate) struct Location {
    /// Names the last write by its thread and its number there; 0 for none.
    last_write: u64,
}

impl Execution {
    /// Folds a read or a write of contended memory into the digests of the state.
    #[inline]
    fn digest(&mut self, address: usize, read: Option<u64>, write: bool) {
        if self.mode != Mode::Sequential {
            return;
        }
        let thread = &mut self.threads[self.current];
        let location = self.locations.entry(address).or_default();
        // A plain read's value is not known, but it follows from the write that it reads.
        thread.seen.add(read.unwrap_or(location.last_write).into());
        if write {
            thread.writes += 1;
            self.contents.toggle(location.last_write);
            location.last_write = u64::from(thread.writes) << 8 | self.current as u64;
            self.contents.toggle(location.last_write);
        }
    }

    #[inline]
    fn note(&mut self, address: usize, len: usize, write: bool, atomic: bool) -> Sharing {
        match self.tracks(address) {
            true => self.survey.note(address, len, self.current, write, atomic),
            false => Sharing::UNKNOWN,
        }
    }

    /// Shows an atomic access to the survey.
    #[inline]
    pub(super) fn sharing(&mut self, place: Place, write: bool) -> Sharing {
        self.note(place.address, place.size, write, true)
    }
}

/// Counts an atomic access or a spin against the limit that ends a loop without end.
pub(super) fn count_step(site: Site) {
    let over = with(|x| {
        let limit = if x.is_racing() {
            STEP_LIMIT
        } else {
            WORK_LIMIT
        };
        x.thread().steps += 1;
        (x.thread().steps > limit).then_some(limit)
    });
    if let Some(limit) = over {
        endless(site, format_args!("{limit} steps"));
    }
}

/// Counts anything else against its limit. `depth` is 1 on entering a function, -1 on leaving one.
pub(crate) fn count_work(site: Site, depth: i32) {
    const DEPTH_LIMIT: u32 = 200;
    let Some((work, depth)) = super::when_on(|x| {
        let thread = x.thread();
        thread.work += 1;
        thread.depth = thread.depth.saturating_add_signed(depth);
        (thread.work, thread.depth)
    }) else {
        return;
    };
    if depth > DEPTH_LIMIT {
        endless(site, format_args!("{DEPTH_LIMIT} nested calls"));
    } else if work > WORK_LIMIT {
        endless(
            site,
            format_args!("{WORK_LIMIT} branches and plain accesses"),
        );
    }
}

fn endless(site: Site, after: std::fmt::Arguments<'_>) -> ! {
    let message = format!(
        "{} is in a loop without end at {site}: it has not finished after {after}. A loop that \
         waits for another thread must read with READ_ONCE() or the like, write nothing, and call \
         cpu_relax() (in Rust, Platform::relax).",
        with(|x| x.who()),
    );
    fail(FailureKind::EndlessLoop, message)
}

/// Does `op` on the latest value.
///
/// # Safety
///
/// The place is valid.
#[inline]
pub(crate) unsafe fn directly(place: Place, op: Op) -> Effect {
    // SAFETY: the caller's promise.
    let read = unsafe { place.read() };
    let wrote = op.result(place, read);
    if let Some(value) = wrote {
        // SAFETY: the caller's promise.
        unsafe { place.write(value) };
    }
    Effect {
        read,
        wrote,
        stale: false,
    }
}

/// One indivisible access, before which other threads may run. It is neither a point for
/// interrupts nor an entry of the trace.
///
/// # Safety
///
/// The place is valid, unless it is in the arena.
pub(super) unsafe fn access(place: Place, op: Op, order: Order, site: Site) -> Effect {
    if is_on() {
        calls::first_step();
        let write = !matches!(op, Op::Load);
        let (mode, contended) =
            with(|x| (x.mode, x.is_racing() && x.sharing(place, write).contended));
        let is_weak = matches!(mode, Mode::Loom | Mode::Draining);
        // A full barrier orders other memory, even if its own is private.
        let contended = contended || order == Order::Full && is_weak;
        if is_weak {
            delay::before(place, op, order, contended, site);
        }
        // Landing a held store may have begun to drain the execution.
        let mode = with(|x| x.mode);
        if contended && mode == Mode::Sequential {
            sequential::before_contended_step();
        } else if contended && mode == Mode::Draining {
            weak::draining_step();
        }
        heap::check(place.address, place.size, site);
        if contended && mode == Mode::Loom {
            // SAFETY: the caller's promise, or the check above.
            let effect = unsafe { weak::access(place, op, order, site) };
            // Another thread may have freed it while this one waited for its turn.
            heap::check(place.address, place.size, site);
            return effect;
        }
        // SAFETY: as above.
        let effect = unsafe { directly(place, op) };
        if contended {
            let read = if matches!(op, Op::Store(_)) {
                0
            } else {
                effect.read
            };
            with(|x| x.digest(place.address, Some(read), effect.wrote.is_some()));
        }
        return effect;
    }
    // SAFETY: the caller's promise; the arena's memory is always valid.
    unsafe { directly(place, op) }
}

/// The point before a step that a port must take too. Returns whether this one is compared.
pub(super) fn before_compared(place: Place, write: bool, site: Site) -> bool {
    if !is_on() {
        return false;
    }
    if !matches!(place.size, 1 | 2 | 4 | 8) || !place.address.is_multiple_of(place.size) {
        let Place { size, .. } = place;
        let message =
            format!("an atomic access of {size} bytes at {site} is not to an aligned integer");
        fail(FailureKind::BadAccess, message);
    }
    let (compared, distinct) = with(|x| {
        let distinct = x.is_racing() && x.sharing(place, write).written;
        (x.compares(site), distinct)
    });
    context::point(distinct, compared);
    sequential::before_followed_step(compared);
    count_step(site);
    calls::count_against_promise(site);
    compared
}

/// An atomic access by the code under test. Returns the value that it read.
///
/// A `local` one is atomic towards interrupts, but other CPUs may come between its read and write.
///
/// # Safety
///
/// The place is valid, unless it is in the arena or near null.
pub(crate) unsafe fn atomic(place: Place, op: Op, order: Order, local: bool, site: Site) -> u64 {
    if !is_on() {
        // SAFETY: the caller's promise. `with` refuses outside a model, so this is the only thread.
        return with(|_| unsafe { directly(place, op) }.read);
    }
    let compared = before_compared(place, !matches!(op, Op::Load), site);
    // SAFETY: `perform` has the same conditions.
    unsafe { perform(place, op, order, local, compared, site) }
}

/// The same, once `before_compared` has given interrupts their chance.
///
/// # Safety
///
/// As for `atomic`.
#[inline]
pub(super) unsafe fn perform(
    place: Place,
    op: Op,
    order: Order,
    local: bool,
    compared: bool,
    site: Site,
) -> u64 {
    let order = with(|x| {
        if x.is_racing() {
            x.barriers.pass(site, order)
        } else {
            order
        }
    });
    let is_rmw = !matches!(op, Op::Load | Op::Store(_));
    if let Some(site) = with(|x| x.thread().before_rmw.take()).filter(|_| is_rmw) {
        sync::fence(Order::Full, site);
    }
    if let (Op::Store(value), Order::Relaxed) = (op, order)
        && delay::holds(place, value, site)
    {
        with(|x| {
            x.thread().saw(
                Seen {
                    place,
                    value,
                    operand: value,
                },
                true,
            )
        });
        return 0;
    }
    // SAFETY: the caller's promise.
    let effect = unsafe {
        if local {
            let load = access(place, Op::Load, order, site);
            let wrote = op.result(place, load.read);
            wrote.map(|value| access(place, Op::Store(value), order, site));
            Effect { wrote, ..load }
        } else {
            access(place, op, order, site)
        }
    };
    let action = match op {
        Op::Load => Action::Load,
        Op::Store(_) => Action::Store,
        Op::Cas { .. } if effect.wrote.is_some() => Action::Cas,
        Op::Cas { .. } => Action::FailedCas,
        Op::Rmw { name, .. } => Action::Rmw(name),
    };
    with(|x| {
        x.thread().after_rmw = is_rmw;
        let changed =
            action == Action::Store || effect.wrote.is_some_and(|value| value != effect.read);
        x.thread().saw(
            Seen {
                place,
                value: effect.read,
                operand: op.operand(),
            },
            changed,
        );
        x.record(Step {
            order: Some(if action == Action::FailedCas {
                Order::Relaxed
            } else {
                order
            }),
            read: (action != Action::Store).then_some(effect.read),
            wrote: effect.wrote,
            stale: effect.stale,
            compared,
            ..Step::at(action, site, place.address)
        });
    });
    effect.read
}

/// Announces a plain access, which the code under test is about to make.
pub(crate) fn plain(address: usize, len: usize, write: bool, site: Site) {
    if len == 0 || !is_on() {
        return;
    }
    count_work(site, 0);
    heap::check(address, len, site);
    let Some(written) = with(|x| {
        (x.is_racing() && x.tracks(address)).then(|| {
            let parts = Survey::split(address, len);
            parts.fold(false, |any, (at, len)| {
                any | x.note(at, len, write, false).written
            })
        })
    }) else {
        return;
    };
    if written {
        context::point(true, false);
        calls::first_step();
        heap::check(address, len, site);
        let action = if write {
            Action::Write(len)
        } else {
            Action::Read(len)
        };
        with(|x| x.record(Step::at(action, site, address)));
        conflict(address, len, write, site);
    } else {
        context::point(false, false);
    }
}

/// Shows a plain access to the engines.
pub(super) fn conflict(address: usize, len: usize, write: bool, site: Site) {
    delay::touch(address, len);
    for (at, len) in Survey::split(address, len) {
        let (mode, sharing) = with(|x| (x.mode, x.note(at, len, write, false)));
        for piece in sharing.pieces(at, len).filter(|_| sharing.contended) {
            if mode == Mode::Loom {
                weak::plain(piece, write, site);
            } else {
                with(|x| x.digest(piece, None, write));
            }
        }
    }
}
