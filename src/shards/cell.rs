//! A cell: a word that holds one index. Its borrower owns it, and so puts back with one store.

use core::sync::atomic::Ordering::{AcqRel, Relaxed, Release};

use super::loan::Loan;
use super::reserve::Owner;
use super::shard::Shard;
use super::tagged::Tagged;
use crate::platform::{Platform, Word, cold_path};

/// What a take leaves in the cell.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Leave {
    /// The index will come back here.
    Out,
    /// The index is moving to another shard.
    Vacant,
}

#[repr(transparent)]
pub(super) struct Cell<P>(pub(super) Word<P>);

impl<P: Platform> Cell<P> {
    pub(super) const fn new(value: Tagged) -> Self {
        Self(Word::new(value.0))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn read(&self) -> Tagged {
        Tagged(self.0.load(Relaxed))
    }

    /// Takes the index if the cell still holds `free`, which is claimable. After `Leave::Vacant`
    /// the loan has no cell, and only its index may be used.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn claim(&self, free: Tagged, leave: Leave) -> Option<Loan<'_, P>> {
        let ticket = free.bumped();
        let left = match leave {
            Leave::Out => ticket.out(),
            Leave::Vacant => ticket.vacant(),
        };
        // ORDER claim: acquires `handoff`, and releases for `second-pass`, so that whoever sees
        // this index out also sees the puts that came before this get.
        if self.0.compare_exchange(free.0, left.0, AcqRel).is_err() {
            cold_path();
            P::reached("shards: claim lost");
            return None;
        }
        Some(Loan::of_cell(self, ticket))
    }

    /// One try at `value`, which is free and was read from here, by a get that named the cell's own shard.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn take_locally(
        &self,
        value: Tagged,
        shard: &Shard<P>,
        owner: Owner,
    ) -> Option<Loan<'_, P>> {
        if P::reserves() && value.is_reserved() {
            let ticket = value.bumped();
            // ORDER reserved-claim: as `claim`. The put may have come from another CPU.
            if !self.0.replace(owner, value, ticket.out(), AcqRel) {
                cold_path();
                return None;
            }
            P::reached("shards: reserved claim");
            return Some(Loan::of_cell(self, ticket));
        }
        cold_path(); // As in `replace`.
        if P::reserves() && value.is_marked() {
            return None;
        }
        self.claim_locally(value, shard)
    }

    /// The same, for a value that is claimable.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn claim_locally(&self, value: Tagged, shard: &Shard<P>) -> Option<Loan<'_, P>> {
        self.claim(value, Leave::Out)?;
        Some(Loan::of_cell(self, shard.reserve_if_due(value.bumped())))
    }

    /// Makes a vacant cell the home of `index`, which is out.
    #[inline]
    pub(super) fn adopt(&self, index: usize) -> Option<Loan<'_, P>> {
        let value = self.read();
        let adopted =
            value.is_vacant() && (self.0.compare_exchange(value.0, value.out().0, Relaxed)).is_ok();
        adopted.then(|| Loan::of_cell(self, value.naming(index)))
    }

    /// For the cell's borrower alone.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn put(&self, ticket: Tagged) {
        // ORDER handoff: the next borrower sees what this one wrote; pairs with `claim`.
        self.0.store(ticket.0, Release);
    }
}
