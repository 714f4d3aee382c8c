//! Reserving a word for its shard's CPU, and revoking that.
//!
//! That CPU changes a reserved word in a restartable sequence: check the CPU, compare, store. The
//! kernel abandons a sequence that is preempted, migrated or signalled, so it is atomic towards all
//! else on that CPU. It is not towards other CPUs, which have to revoke first:
//!
//! ```text
//!             a local take that ends a calm period
//!   shared ----------------------------------------> reserved <---------------.
//!      ^                                                | mark                | a sequence that had
//!      |      unreserve, after a restart barrier        v                     | already compared
//!      '-------------------------------------------- marked ------------------'
//! ```
//!
//! After the barrier, each sequence that compared before the mark has stored or been abandoned, and
//! a later one sees the mark. So a word that is still as it was marked can no longer be overwritten.
//!
//! A stalled revoker's barrier cannot vouch for a later mark, because a word never holds the same
//! reserved value twice. Only a take reserves, and it raises the count. A push does not, but it
//! changes the top, and only a take brings an earlier top back.

use core::sync::atomic::Ordering::{self, Relaxed};

use super::cell::Cell;
use super::shard::{MAX_CELLS, Shard};
use super::tagged::Tagged;
use crate::platform::{Platform, RseqArea, Word, cold_path};

/// Whether a shard's words may be reserved. It is a hint.
pub(super) struct Policy<P>(Word<P>);

impl<P: Platform> Policy<P> {
    const NEVER: u64 = 0;
    /// Another CPU has taken from the shard since a period last ended.
    const DISTURBED: u64 = 1;
    const CALM: u64 = 2;

    pub(super) const fn new() -> Self {
        Self(Word::new(Self::NEVER))
    }
}

/// The CPU for which a shard's words may be reserved, and what a sequence there needs.
#[derive(Clone, Copy)]
pub(super) struct Owner {
    pub(super) cpu: usize,
    pub(super) area: RseqArea,
}

impl<P: Platform> Word<P> {
    /// Replaces `old`, which is not marked: in a sequence if it is reserved, and otherwise by
    /// compare-and-swap.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    pub(super) fn replace(&self, owner: Owner, old: Tagged, new: Tagged, order: Ordering) -> bool {
        if P::reserves() && old.is_reserved() {
            P::replace_on(owner.area, owner.cpu, self.raw(), old.0, new.0, order)
        } else {
            // A jump costs little beside a locked instruction, and much beside a sequence.
            cold_path();
            self.compare_exchange(old.0, new.0, order).is_ok()
        }
    }
}

impl<P: Platform> Shard<P> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn owner(&self) -> Owner {
        Owner {
            cpu: self.local.number,
            area: P::rseq_area(),
        }
    }

    /// From now on the shard's words may be reserved. `Sequences::prepare` has succeeded.
    pub(crate) fn allow_reserving(&self) {
        self.shared.policy.0.store(Policy::<P>::DISTURBED, Relaxed);
    }

    /// `value`, which a local take will leave in a word; reserved if that take ends a calm period.
    ///
    /// So a word is reserved at most once in a period, which bounds what revoking can cost.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn reserve_if_due(&self, value: Tagged) -> Tagged {
        if P::reserves() && value.ends_period(P::RESERVE_PERIOD) {
            cold_path();
            if self.end_period() {
                return value.reserved();
            }
        }
        value
    }

    #[cold]
    #[inline(never)]
    fn end_period(&self) -> bool {
        let policy = &self.shared.policy.0;
        let state = policy.load(Relaxed);
        if state == Policy::<P>::DISTURBED {
            policy.store(Policy::<P>::CALM, Relaxed);
        }
        let due = state == Policy::<P>::CALM && P::may_reserve_for(self.local.number);
        if due {
            P::reached("shards: reserve");
        }
        due
    }

    /// Another CPU has taken from this shard.
    #[inline]
    pub(super) fn note_theft(&self) {
        let policy = &self.shared.policy.0;
        if P::reserves() && policy.load(Relaxed) == Policy::<P>::CALM {
            policy.store(Policy::<P>::DISTURBED, Relaxed);
        }
    }

    /// Gives up the first stack, so that other CPUs can put there.
    #[inline]
    pub(super) fn open_first_stack(&self) {
        if P::reserves() {
            self.revoke_among(&[]);
        }
    }

    /// Tries to unreserve each word, with one barrier for all. False if the system refuses: the
    /// marks then stay until the shard's own CPU revokes them.
    #[inline]
    pub(super) fn revoke(&self) -> bool {
        self.revoke_among(self.cells_and_spare())
    }

    /// The same, for the first stack and these cells.
    #[cold]
    #[inline(never)]
    fn revoke_among(&self, cells: &[Cell<P>]) -> bool {
        let words = cells.iter().map(|cell| &cell.0);
        let words = words.chain([&self.shared.first.0]);
        let mut marks = [None; MAX_CELLS + 2];
        for (word, mark) in words.clone().zip(&mut marks) {
            let value = Tagged(word.load(Relaxed));
            let mark_it = || word.compare_exchange(value.0, value.marked().0, Relaxed);
            if value.is_marked() || value.is_reserved() && mark_it().is_ok() {
                *mark = Some(value.marked());
            }
        }
        if marks.iter().all(Option::is_none) {
            return true;
        }
        // ORDER revoke: ends each sequence that compared before a mark, and shows the marks to
        // each later one; pairs with the sequences of `reserved-claim`, `pop` and `push`.
        if !P::restart_barrier(self.local.number) {
            return false;
        }
        for (word, mark) in words.zip(marks) {
            let Some(mark) = mark else { continue };
            match word.compare_exchange(mark.0, mark.unreserved().0, Relaxed) {
                Ok(()) => P::reached("shards: revoke"),
                Err(_) => P::reached("shards: mark overwritten"),
            }
        }
        true
    }
}
