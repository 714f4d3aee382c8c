//! The search of every shard, and the proof that all indices are out.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::Shards;
use super::cell::Leave;
use super::loan::Loan;
use super::shard::Shard;
use super::stack::Links;
use super::tagged::Tagged;
use crate::platform::{Platform, cold_path};

/// A loan, and the shard that it came from if that is not the searcher's own.
type Found<'a, P> = (Loan<'a, P>, Option<&'a Shard<P>>);

impl<'a, P: Platform> Shards<'a, P> {
    /// Gives a loan and, unless it is of `own`, its shard.
    ///
    /// One pass cannot prove that all are out: an index may turn up behind it as the one ahead is
    /// taken. But each take raises a count, so two passes with equal sums saw no change between
    /// them. The earlier of the two may be this CPU's last miss.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn search(self, own: &'a Shard<P>) -> Option<Found<'a, P>> {
        let last_miss = &own.local.last_miss;
        // ORDER recall: acquires `remember`, so this pass sees no count older than that miss did.
        // An older one could hide a newer one in the sum.
        let remembered = last_miss.load(Acquire);
        let mut previous = remembered;
        loop {
            let sum = match self.pass(own) {
                Ok(found) => {
                    if previous != remembered {
                        P::reached("shards: found by a later pass");
                    }
                    return Some(found);
                }
                Err(sum) => sum,
            };
            if sum == previous {
                if sum == remembered {
                    P::reached("shards: empty in one pass");
                } else {
                    // ORDER remember: releases the counts that this miss saw, for `recall`.
                    last_miss.store(sum, Release);
                }
                P::reached("shards: empty");
                return None;
            }
            if previous != remembered {
                P::reached("shards: passes differ");
            }
            previous = sum;
            // ORDER second-pass: acquires the `claim` or `pop` of each index seen out, so that the
            // next pass cannot miss a put that came before one of them.
            P::fence(Acquire);
        }
    }

    /// Scans `own`, and then the others from its next victim on. Fails with the sum of the counts.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn pass(self, own: &'a Shard<P>) -> Result<Found<'a, P>, u64> {
        let mut sum = match own.scan(self.links, Leave::Out) {
            Ok(loan) => return Ok((loan, None)),
            Err(sum) => sum,
        };
        let count = self.all.len();
        let start = own.local.next_victim.load(Relaxed) as usize;
        let mut number = if start < count {
            start
        } else {
            start % count.max(1)
        };
        for _ in 0..count {
            let shard = self.of(number);
            if !core::ptr::eq(shard, own) {
                match shard.scan(self.links, Leave::Vacant) {
                    Ok(loan) => {
                        // Indices are taken from each shard in turn. Otherwise busy CPUs could
                        // rob each other for ever, while an idle one kept its spares.
                        own.local.next_victim.store(number as u64 + 1, Relaxed);
                        P::reached("shards: steal");
                        return Ok((loan, Some(shard)));
                    }
                    Err(counts) => sum = sum.wrapping_add(counts),
                }
            }
            number = if number + 1 < count { number + 1 } else { 0 };
        }
        Err(sum)
    }
}

impl<P: Platform> Shard<P> {
    /// Takes any free index, from any CPU. With none, gives the sum of the counts that said so.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn scan(&self, links: Links<'_, P>, leave: Leave) -> Result<Loan<'_, P>, u64> {
        loop {
            let mut seen = Seen::default();
            if let Some(loan) = self.scan_unreserved(links, leave, &mut seen) {
                return Ok(loan);
            }
            if !(P::reserves() && seen.reserved && self.revoke()) {
                return Err(seen.takes.out().0);
            }
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn scan_unreserved(
        &self,
        links: Links<'_, P>,
        leave: Leave,
        seen: &mut Seen,
    ) -> Option<Loan<'_, P>> {
        for (position, cell) in self.cells_and_spare().iter().enumerate() {
            let mut value = cell.read();
            if !value.is_taken() {
                cold_path();
                while value.is_claimable() {
                    if let Some(loan) = cell.claim(value, leave) {
                        return Some(loan);
                    }
                    value = cell.read();
                }
                if value.is_unused() && position < P::HOME_CELLS {
                    return None;
                }
                seen.reserved |= value.is_free();
                value = value.out();
            }
            seen.add(value);
        }
        for word in [&self.shared.first, &self.shared.second] {
            let mut head = word.read();
            while head.is_claimable() {
                cold_path();
                if let Some(run) = word.pop(head, 1, (self.owner(), links), |rest| rest) {
                    return Some(Loan::of_stack(self, run.top));
                }
                head = word.read();
            }
            seen.reserved |= head.is_free();
            seen.add(head.out());
        }
        None
    }
}

/// What a scan that took nothing saw.
#[derive(Default)]
struct Seen {
    /// In its count. The flags of words that are not free add up harmlessly below that.
    takes: Tagged,
    /// Some index is free, in a word that is reserved or marked.
    reserved: bool,
}

impl Seen {
    /// A count starts at -1, and a word that was never used must add nothing.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn add(&mut self, word: Tagged) {
        self.takes.0 = self.takes.0.wrapping_add(word.bumped().0);
    }
}
