//! The gets that name a shard, and the puts to its stacks: all that follows its route.

use core::sync::atomic::Ordering::Relaxed;

use super::cell::Cell;
use super::loan::Loan;
use super::reserve::Owner;
use super::route::{Route, Stack};
use super::shard::Shard;
use super::stack::{Links, Run};
use super::tagged::Tagged;
use crate::platform::{Platform, cold_path};

/// One pop in this many looks for a vacant cell for its index, so that a CPU that was robbed of
/// its cells, or whose cells are all held for long, gets its one-store put back.
const REFILL_PERIOD: u64 = 32;

impl<P: Platform> Shard<P> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn route(&self) -> Route {
        Route(self.local.route.load(Relaxed))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn set_route(&self, route: Route) {
        self.local.route.store(route.0, Relaxed);
    }

    /// One try at the word that the route leads to.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn take_routed<'a>(
        &'a self,
        owner: Owner,
        links: impl FnOnce() -> Links<'a, P>,
    ) -> Option<Loan<'a, P>> {
        let route = self.route();
        // The usual case has a branch of its own, so that the cell's load need not wait for this one.
        if route == Route::to_cell(0) {
            return self.take_from(&self.shared.cells[0], 0, owner);
        }
        cold_path();
        if route.skips_to(Stack::First) {
            let head = self.shared.first.read();
            let run = self.pop_locally(Stack::First, head, 1, (owner, links()))?;
            return Some(Loan::of_stack(self, run.top));
        }
        if let Some(cell) = self.cells_and_spare().get(route.cell()) {
            return self.take_from(cell, route.cell(), owner);
        }
        let head = self.shared.second.read();
        let run = self.pop_locally(Stack::Second, head, 1, (owner, links()))?;
        Some(Loan::of_stack(self, run.top))
    }

    /// The same, but from a stack it takes up to `most` indices. Returns how many it took.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn take_run<'a>(
        &'a self,
        links: Links<'a, P>,
        most: usize,
        each: impl FnMut(Loan<'a, P>),
    ) -> usize {
        let (route, owner) = (self.route(), self.owner());
        if let Some(cell) = self.cells_and_spare().get(route.cell()) {
            return self
                .take_from(cell, route.cell(), owner)
                .map(each)
                .is_some()
                .into();
        }
        let head = self.head(route.stack()).read();
        let run = self.pop_locally(route.stack(), head, most, (owner, links));
        run.map_or(0, |run| {
            let len = run.len;
            run.map(|index| Loan::of_stack(self, index)).for_each(each);
            len
        })
    }

    /// One try at the first cell that is free, from `cell` on, which is at `position`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn take_from<'a>(
        &'a self,
        mut cell: &'a Cell<P>,
        mut position: usize,
        owner: Owner,
    ) -> Option<Loan<'a, P>> {
        let mut value = cell.read();
        // A reserved cell is free, and asking only that first spares it a branch.
        if P::reserves() && value.is_reserved() {
            return cell.take_locally(value, self, owner);
        }
        cold_path();
        if P::reserves() && value.is_claimable() {
            return cell.claim_locally(value, self);
        }
        while !value.is_free() {
            position += 1;
            cell = self.cells().get(position)?;
            value = cell.read();
        }
        cell.take_locally(value, self, owner)
    }

    /// Tries each word, after `take_routed` has failed, and a better route.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn take_rerouted(&self, links: Links<'_, P>) -> Option<Loan<'_, P>> {
        let route = self.route();
        if !route.skips_cells()
            && let Some(loan) = self.take_any_cell(route)
        {
            return Some(loan);
        }
        if let Some((head, run)) = self.pop_one(route.stack(), links) {
            if !route.skips_cells() {
                if let Some(loan) = self.refill(head, run.top) {
                    return Some(loan);
                }
                // Skip the cells only if the stack is deep: a shallow one would empty at once.
                if run.depth > P::HOME_CELLS as u64 + 1 {
                    self.set_route(Route::to_stack(Stack::First, P::cpu()));
                }
            }
            return Some(Loan::of_stack(self, run.top));
        }
        let other = route.stack().other();
        if let Some((_, run)) = self.pop_one(other, links) {
            P::reached("shards: turn");
            if other == Stack::Second {
                self.open_first_stack();
            }
            self.set_route(Route::to_stack(other, P::cpu()));
            return Some(Loan::of_stack(self, run.top));
        }
        if !route.skips_cells() {
            return None;
        }
        P::reached("shards: back to the cells");
        self.set_route(Route::to_cell(0));
        self.take_any_cell(Route::to_cell(0))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn take_any_cell(&self, route: Route) -> Option<Loan<'_, P>> {
        let mut cells = self.cells_and_spare().iter().enumerate();
        loop {
            let (position, cell, value) = cells.find_map(|(position, cell)| {
                Some((position, cell, cell.read())).filter(|found| found.2.is_free())
            })?;
            // A thief that was refused its barrier leaves its marks for this CPU to clear.
            let value = match P::reserves() && value.is_marked() && self.revoke() {
                true => cell.read(),
                false => value,
            };
            if value.is_free()
                && let Some(loan) = cell.take_locally(value, self, self.owner())
            {
                if position != route.cell() {
                    self.set_route(Route::to_cell(position));
                }
                return Some(loan);
            }
        }
    }

    /// Pops an index, unless the stack is empty or a sequence fails.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn pop_one<'a>(&self, stack: Stack, links: Links<'a, P>) -> Option<(Tagged, Run<'a, P>)> {
        loop {
            let head = self.head(stack).read();
            match self.pop_locally(stack, head, 1, (self.owner(), links)) {
                None if head.is_claimable() => {}
                None if P::reserves() && head.is_marked() && self.revoke() => {}
                run => return Some((head, run?)),
            }
        }
    }

    /// Now and then finds a cell for `index`, which was popped from `head`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn refill(&self, head: Tagged, index: usize) -> Option<Loan<'_, P>> {
        if head.takes() % REFILL_PERIOD != REFILL_PERIOD / 2 {
            return None;
        }
        cold_path();
        let mut cells = self.cells_and_spare().iter();
        let loan = cells.find_map(|cell| cell.adopt(index))?;
        P::reached("shards: refill");
        Some(loan)
    }

    /// One try, by a get that named this shard and has read `head`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn pop_locally<'a>(
        &self,
        stack: Stack,
        head: Tagged,
        most: usize,
        home: (Owner, Links<'a, P>),
    ) -> Option<Run<'a, P>> {
        if !(P::reserves() && head.is_reserved() && head.is_free()) {
            cold_path(); // As in `replace`.
            if !head.is_claimable() {
                return None;
            }
        }
        let settle = |rest| match stack {
            Stack::First => self.reserve_if_due(rest),
            Stack::Second => rest,
        };
        // Saying that the second is never reserved spares each call site a sequence.
        let head = if stack == Stack::First {
            head
        } else {
            head.unreserved()
        };
        self.head(stack).pop(head, most, home, settle)
    }

    /// Out of line, or a lease's destructor would be too large to be inlined.
    ///
    /// # Safety
    ///
    /// The caller holds this index, by a loan from this shard's stacks, and these are their links.
    #[inline(never)]
    pub(super) unsafe fn push(&self, index: u32, links: Links<'_, P>) {
        #[cold]
        #[inline(never)]
        unsafe fn push_one<P: Platform>(shard: &Shard<P>, index: u32, links: Links<'_, P>) {
            // SAFETY: `push` passes its own conditions on.
            unsafe { shard.push_routed(&[index], links) }
        }
        let home = (self.owner(), links);
        // SAFETY: the caller holds the index, and a push that fails leaves it so.
        unsafe {
            if self.route().skips_cells() || !self.shared.first.push(&[index], home) {
                push_one(self, index, links);
            }
        }
    }

    /// # Safety
    ///
    /// As for `push`, for each index.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) unsafe fn push_routed(&self, indices: &[u32], links: Links<'_, P>) {
        let (route, mut stack) = (self.route(), Stack::First);
        if route.skips_cells() {
            if route == Route::to_stack(route.stack(), P::cpu()) {
                self.set_route(Route::to_cell(0));
            } else {
                P::reached("shards: push from elsewhere");
                stack = route.stack().other();
            }
        }
        // SAFETY: the caller holds the indices, and a push that fails leaves them so.
        while !unsafe { self.head(stack).push(indices, (self.owner(), links)) } {
            stack = Stack::Second;
        }
    }
}
