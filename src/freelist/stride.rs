//! One CPU's share of the objects: a few home cells, and two stacks for the rest.
//!
//! Objects are numbered by *slot*, and never leave their stride. The first `HOME_CELLS` slots
//! have a cell each. A borrower owns the cell that it claimed, so it puts back with one store.
//! The other slots are chained through their links, from either head; the `Route` chooses which.

use core::marker::PhantomData;
use core::ptr::NonNull;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crossbeam_utils::CachePadded;

use super::cell::{HomeCell, Ticket};
use super::counted::Counted;
use super::route::{Route, Stack};
use crate::platform::{Platform, Word, cold_path};

pub(crate) const MAX_HOME_CELLS: usize = 8;

/// The start of a stride. Its links follow it directly.
#[repr(C)]
pub(crate) struct Header<P> {
    stock: CachePadded<Stock<P>>,
    pub(crate) notes: CachePadded<Notes<P>>,
}

/// What any CPU may scan. The cells keep the heads apart, where lines are 64 bytes.
#[repr(C)]
struct Stock<P> {
    first: Word<P>,
    cells: [HomeCell<P>; MAX_HOME_CELLS],
    second: Word<P>,
}

/// Hints and counts that the stride's own CPU writes, kept off the lines that the others scan.
pub(crate) struct Notes<P> {
    route: Word<P>,
    /// The stride that this CPU last stole from.
    pub(crate) lucky: Word<P>,
    pub(crate) misses: Word<P>,
}

impl<P: Platform> Header<P> {
    /// The header of `cpu`'s stride, with slots `0..free` free if their links are `first_link`s.
    pub(crate) const fn new(cpu: usize, free: usize) -> Self {
        const { assert!(1 <= P::HOME_CELLS && P::HOME_CELLS <= MAX_HOME_CELLS) };
        let mut cells = [const { HomeCell::new(Counted::FIRST_CELL) }; MAX_HOME_CELLS];
        let mut slot = 0;
        while slot < free && slot < P::HOME_CELLS {
            cells[slot] = HomeCell::new(Counted::FIRST_CELL.bumped());
            slot += 1;
        }
        let top = if free > P::HOME_CELLS { free - 1 } else { 0 };
        let stock = Stock {
            first: Word::new(Counted::new(Counted::FIRST_HEAD.count(), top).0),
            cells,
            second: Word::new(Counted::FIRST_HEAD.0),
        };
        let notes = Notes {
            route: Word::new(Route::FIRST.0),
            // Starting at the next CPU spreads the thieves out.
            lucky: Word::new(cpu as u64 + 1),
            misses: Word::new(0),
        };
        Self {
            stock: CachePadded::new(stock),
            notes: CachePadded::new(notes),
        }
    }

    /// The link of `slot` in a stack that was filled in order.
    pub(crate) const fn first_link(slot: usize) -> Word<P> {
        let depth = (slot + 1).saturating_sub(P::HOME_CELLS);
        Word::new(Counted::new(depth as u64, if depth > 1 { slot - 1 } else { 0 }).0)
    }
}

/// A stride, borrowed for `'a`.
///
/// Invariant (layout): it points at an initialized header, then an initialized link for each slot.
pub(crate) struct Stride<'a, P>(NonNull<Header<P>>, PhantomData<&'a Header<P>>);

impl<P> Clone for Stride<'_, P> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<P> Copy for Stride<'_, P> {}

impl<'a, P: Platform> Stride<'a, P> {
    /// # Safety
    ///
    /// `start` meets the invariant (layout) for `'a`.
    #[inline(always)]
    pub(crate) unsafe fn new(start: NonNull<u8>) -> Self {
        Self(start.cast(), PhantomData)
    }

    #[inline(always)]
    pub(crate) fn start(self) -> NonNull<u8> {
        self.0.cast()
    }

    #[inline(always)]
    pub(crate) fn header(self) -> &'a Header<P> {
        // SAFETY: (layout).
        unsafe { self.0.as_ref() }
    }

    #[inline(always)]
    pub(crate) fn cells(self) -> &'a [HomeCell<P>] {
        &self.header().stock.cells[..P::HOME_CELLS]
    }

    #[inline(always)]
    fn head(self, stack: Stack) -> &'a Word<P> {
        match stack {
            Stack::First => &self.header().stock.first,
            Stack::Second => &self.header().stock.second,
        }
    }

    #[inline(always)]
    fn route(self) -> Route {
        Route(self.header().notes.route.load(Relaxed))
    }

    #[inline(always)]
    fn set_route(self, route: Route) {
        self.header().notes.route.store(route.0, Relaxed);
    }

    /// # Safety
    ///
    /// The stride has this slot. One that was read from the head will do, however stale.
    #[inline(always)]
    unsafe fn link(self, slot: usize) -> &'a Word<P> {
        // SAFETY: (layout), and the caller's promise.
        unsafe { self.0.add(1).cast::<Word<P>>().add(slot).as_ref() }
    }

    /// Takes the object that the route leads to. A failure proves nothing.
    ///
    /// No closures here: one that is left out of line forces all that it captures into memory.
    #[inline(always)]
    pub(super) fn take_routed(self) -> Option<Loan<'a, P>> {
        let route = self.route();
        if route.skips_cells() {
            return Some(self.pop(route.front()).ok()?.0);
        }
        for (slot, cell) in self.cells().iter().enumerate() {
            let mut value = cell.read();
            while value.is_even() {
                if slot > 0 {
                    // So that passing over cells that are out takes no jumps.
                    cold_path();
                }
                match cell.claim(value) {
                    Ok(ticket) => return Some(Loan::new(self, slot, ticket)),
                    Err(found) => value = found,
                }
            }
        }
        let (loan, depth) = self.pop(route.front()).ok()?;
        // With no more left than there are cells, the route would soon lead back to those.
        if depth > P::HOME_CELLS as u64 + 1 {
            self.set_route(route.without_cells(P::cpu()));
        }
        Some(loan)
    }

    /// Looks where a failed `take_routed` did not.
    #[inline(always)]
    pub(super) fn turn(self) -> Option<Loan<'a, P>> {
        let route = self.route();
        let turned = route.turned();
        if let Ok((loan, _)) = self.pop(turned.front()) {
            P::reached("freelist: turn");
            self.set_route(turned.without_cells(P::cpu()));
            return Some(loan);
        }
        if !route.skips_cells() {
            return None;
        }
        P::reached("freelist: back to the cells");
        self.set_route(route.with_cells());
        self.take_among(self.cells()).ok()
    }

    /// Takes a free object, whatever the route. With none, returns the sum of the counts that
    /// said so. It reads only the words that a stride of this many `slots` can use.
    #[inline(always)]
    pub(crate) fn take(self, slots: usize) -> Result<Loan<'a, P>, u64> {
        if let Some(cells) = self.cells().get(..slots) {
            return self.take_among(cells);
        }
        let mut seen = match self.take_among(self.cells()) {
            Ok(loan) => return Ok(loan),
            Err(seen) => seen,
        };
        for stack in [Stack::First, Stack::Second] {
            match self.pop(stack) {
                Ok((loan, _)) => return Ok(loan),
                Err(head) => seen = seen.wrapping_add(head.0),
            }
        }
        Err(seen)
    }

    /// Likewise, from the first few of our cells.
    #[inline(always)]
    fn take_among(self, cells: &[HomeCell<P>]) -> Result<Loan<'a, P>, u64> {
        let mut seen = 0u64;
        for (slot, cell) in cells.iter().enumerate() {
            let mut value = cell.read();
            while value.is_even() {
                cold_path();
                match cell.claim(value) {
                    Ok(ticket) => return Ok(Loan::new(self, slot, ticket)),
                    Err(found) => value = found,
                }
            }
            seen = seen.wrapping_add(value.0);
        }
        Err(seen)
    }

    /// One try at the object of this home cell. A failure proves nothing.
    #[cfg(feature = "alloc")]
    #[inline(always)]
    pub(crate) fn take_cell(self, slot: usize) -> Option<Loan<'a, P>> {
        Some(Loan::new(self, slot, self.cells().get(slot)?.take()?))
    }

    /// Also gives the depth that the stack had. Fails with the head that said that it is empty.
    ///
    /// It leaves the link as it is: that line may be one to which another CPU's puts are writing.
    #[inline(always)]
    fn pop(self, stack: Stack) -> Result<(Loan<'a, P>, u64), Counted> {
        let word = self.head(stack);
        loop {
            // ORDER top: acquires `push`, for the top's link and its object.
            let head = Counted(word.load(Acquire));
            if head.slot() == 0 {
                return Err(head);
            }
            // SAFETY: the slot came from the head.
            let link = Counted(unsafe { self.link(head.slot()) }.load(Relaxed));
            let rest = Counted::new(head.count(), link.slot()).bumped();
            // ORDER pop: releases for `second-pass`, as `claim` does.
            if word.compare_exchange(head.0, rest.0, Release).is_ok() {
                P::reached("freelist: pop");
                return Ok((Loan::new(self, head.slot(), Ticket::NONE), link.count()));
            }
            cold_path();
            P::reached("freelist: pop lost");
        }
    }

    /// The stack for a put from this CPU.
    #[inline(always)]
    fn destination(self) -> Stack {
        let route = self.route();
        if route.skips_cells() {
            if route != route.without_cells(P::cpu()) {
                P::reached("freelist: push to the back");
                return route.turned().front();
            }
            self.set_route(route.with_cells());
        }
        route.front()
    }

    /// # Safety
    ///
    /// The caller holds `slot`, which has no home cell.
    #[inline(always)]
    unsafe fn push(self, slot: usize) {
        let word = self.head(self.destination());
        loop {
            let (head, depth) = self.top(word);
            // SAFETY: the caller holds the slot, so the stride has it.
            unsafe { self.link(slot) }.store(Counted::new(depth + 1, head.slot()).0, Relaxed);
            let top = Counted::new(head.count(), slot);
            // ORDER push: releases the link and the object, for `top` and `depth`.
            if word.compare_exchange(head.0, top.0, Release).is_ok() {
                return;
            }
            cold_path();
            P::reached("freelist: push lost");
        }
    }

    /// What one of our heads holds, and its stack's depth, which is right if that has not changed.
    #[inline(always)]
    fn top(self, word: &Word<P>) -> (Counted, u64) {
        // ORDER depth: acquires `push`, for the depth in the top's link.
        let head = Counted(word.load(Acquire));
        if head.slot() == 0 {
            return (head, 0);
        }
        // SAFETY: the slot came from the head.
        (
            head,
            Counted(unsafe { self.link(head.slot()) }.load(Relaxed)).count(),
        )
    }

    /// What a failed `take` would return. Counts only rise, so an equal sum means no change.
    #[inline]
    pub(crate) fn sum(self, slots: usize) -> u64 {
        let sum = |cells: &[HomeCell<P>]| {
            let counts = cells.iter().map(|cell| cell.read().0);
            counts.fold(0, u64::wrapping_add)
        };
        if let Some(cells) = self.cells().get(..slots) {
            return sum(cells);
        }
        sum(self.cells())
            .wrapping_add(self.head(Stack::First).load(Relaxed))
            .wrapping_add(self.head(Stack::Second).load(Relaxed))
    }

    pub(crate) fn free_estimate(self) -> usize {
        let home = self.cells().iter().filter(|cell| cell.read().is_even());
        let depth = |stack| self.top(self.head(stack)).1 as usize;
        home.count() + depth(Stack::First) + depth(Stack::Second)
    }

    /// # Safety
    ///
    /// The stride has `slot`, its object is out, and no `Loan` of it exists.
    #[inline]
    pub(crate) unsafe fn loan_of(self, slot: usize) -> Loan<'a, P> {
        let ticket = match self.cells().get(slot) {
            Some(cell) => Ticket(cell.read().bumped()),
            None => Ticket::NONE,
        };
        Loan::new(self, slot, ticket)
    }
}

/// The sole right to one slot (owner).
pub(crate) struct Loan<'a, P> {
    stride: Stride<'a, P>,
    /// Not packed into the ticket, so that the put's address does not wait for the cell's value.
    slot: usize,
    ticket: Ticket,
}

impl<'a, P: Platform> Loan<'a, P> {
    #[inline(always)]
    fn new(stride: Stride<'a, P>, slot: usize, ticket: Ticket) -> Self {
        Self {
            stride,
            slot,
            ticket,
        }
    }

    #[inline(always)]
    pub(crate) fn pack(self) -> PackedLoan<'a, P> {
        PackedLoan(self.stride, Counted::new(self.ticket.0.count(), self.slot))
    }

    #[inline(always)]
    pub(crate) fn stride(&self) -> Stride<'a, P> {
        self.stride
    }

    #[inline(always)]
    pub(crate) fn slot(&self) -> usize {
        self.slot
    }

    /// What frees the slot's cell, if it has one.
    #[cfg(feature = "alloc")]
    #[inline(always)]
    pub(crate) fn ticket(&self) -> Ticket {
        self.ticket
    }

    /// Frees the slot, and touches the list no more once it has.
    ///
    /// # Safety
    ///
    /// The slot's object is initialized, and neither it nor this loan is used again.
    #[inline(always)]
    pub(crate) unsafe fn put(&self) {
        match self.stride.cells().get(self.slot()) {
            // SAFETY: the caller's promise, and the ticket is this cell's.
            Some(cell) => unsafe { cell.put(self.ticket) },
            // SAFETY: this loan holds the slot (owner).
            None => unsafe { self.stride.push(self.slot()) },
        }
    }
}

/// A loan in two words, for returning from a call. Three would come back through memory, and the
/// compiler would then send the inlined paths' loans through that memory too.
pub(crate) struct PackedLoan<'a, P>(Stride<'a, P>, Counted);

impl<'a, P> PackedLoan<'a, P> {
    #[inline(always)]
    pub(crate) fn unpack(self) -> Loan<'a, P> {
        Loan {
            stride: self.0,
            slot: self.1.slot(),
            ticket: Ticket(Counted::new(self.1.count(), 0)),
        }
    }
}
