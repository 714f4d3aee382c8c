//! One CPU's share of the objects: a few home cells, and a stack for the rest.
//!
//! Objects are numbered by *slot*, and never leave their stride. The first `HOME_CELLS` slots
//! have a cell each. A borrower owns the cell that it claimed, so it puts back with one store.
//! The other slots are chained through their links, from the head.

use core::marker::PhantomData;
use core::ptr::NonNull;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use crossbeam_utils::CachePadded;

use crate::platform::{Platform, Word};

pub(crate) const MAX_HOME_CELLS: usize = 8;

/// Moves the caller's branch out of the straight line of code.
#[cold]
#[inline(always)]
fn off_line() {}

/// A 40-bit count above a 24-bit slot. Slot 0 has a home cell, so here it means "none".
///
/// | word | count | slot |
/// |---|---|---|
/// | cell | gets and puts: even while the object is free | none |
/// | head | pops | the top of the stack |
/// | link | the objects from here down | the next one down |
#[derive(Clone, Copy)]
struct Counted(u64);

impl Counted {
    const SLOT_BITS: u32 = 24;
    /// A cell whose object is not added yet: the wrap comes with its first put.
    const FIRST_CELL: Self = Self::new(3u64.wrapping_neg(), 0);
    /// An empty stack: the wrap comes with its first pop.
    const FIRST_HEAD: Self = Self::new(1u64.wrapping_neg(), 0);
    /// The link of an object that is out.
    const LENT: Self = Self::new(0, 0);

    #[inline(always)]
    const fn new(count: u64, slot: usize) -> Self {
        Self(count << Self::SLOT_BITS | slot as u64)
    }

    #[inline(always)]
    const fn count(self) -> u64 {
        self.0 >> Self::SLOT_BITS
    }

    #[inline(always)]
    const fn slot(self) -> usize {
        (self.0 & ((1 << Self::SLOT_BITS) - 1)) as usize
    }

    #[inline(always)]
    const fn bumped(self) -> Self {
        Self(self.0.wrapping_add(1 << Self::SLOT_BITS))
    }

    #[inline(always)]
    const fn is_even(self) -> bool {
        self.count() & 1 == 0
    }
}

/// The start of a stride. Its links follow it directly.
#[repr(C)]
pub(crate) struct Header<P> {
    stock: CachePadded<Stock<P>>,
    pub(crate) notes: CachePadded<Notes<P>>,
}

/// What any CPU may scan.
#[repr(C)]
struct Stock<P> {
    cells: [Word<P>; MAX_HOME_CELLS],
    head: Word<P>,
}

/// What a CPU writes while it finds nothing, kept off the line that the others are scanning.
pub(crate) struct Notes<P> {
    /// The stride that this CPU last stole from.
    pub(crate) lucky: Word<P>,
    pub(crate) misses: Word<P>,
}

impl<P: Platform> Header<P> {
    /// The header of `cpu`'s stride, with slots `0..free` free if their links are `first_link`s.
    pub(crate) const fn new(cpu: usize, free: usize) -> Self {
        const { assert!(1 <= P::HOME_CELLS && P::HOME_CELLS <= MAX_HOME_CELLS) };
        let mut cells = [const { Word::new(Counted::FIRST_CELL.0) }; MAX_HOME_CELLS];
        let mut slot = 0;
        while slot < free && slot < P::HOME_CELLS {
            cells[slot] = Word::new(Counted::FIRST_CELL.bumped().0);
            slot += 1;
        }
        let top = if free > P::HOME_CELLS { free - 1 } else { 0 };
        let head = Word::new(Counted::new(Counted::FIRST_HEAD.count(), top).0);
        // Starting at the next CPU spreads the thieves out.
        let notes = Notes {
            lucky: Word::new(cpu as u64 + 1),
            misses: Word::new(0),
        };
        Self {
            stock: CachePadded::new(Stock { cells, head }),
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
    fn cells(self) -> &'a [Word<P>] {
        &self.header().stock.cells[..P::HOME_CELLS]
    }

    #[inline(always)]
    fn head(self) -> &'a Word<P> {
        &self.header().stock.head
    }

    /// # Safety
    ///
    /// The stride has this slot. One that was read from the head will do, however stale.
    #[inline(always)]
    unsafe fn link(self, slot: usize) -> &'a Word<P> {
        // SAFETY: (layout), and the caller's promise.
        unsafe { self.0.add(1).cast::<Word<P>>().add(slot).as_ref() }
    }

    /// Takes a free object. With none, returns the sum of the counts that said so.
    ///
    /// No closures here: one that is left out of line forces all that it captures into memory.
    #[inline(always)]
    pub(crate) fn take(self) -> Result<Loan<'a, P>, u64> {
        let mut seen = 0u64;
        for (slot, cell) in self.cells().iter().enumerate() {
            let value = Counted(cell.load(Relaxed));
            if value.is_even() {
                if slot != 0 {
                    // So that passing over cells that are out takes no jumps.
                    off_line();
                }
                let found = match self.claim(slot, value) {
                    Ok(loan) => return Ok(loan),
                    Err(found) => found,
                };
                return match self.take_contended(slot, found) {
                    Ok(loan) => Ok(loan.unpack()),
                    Err(rest) => Err(seen.wrapping_add(rest)),
                };
            }
            seen = seen.wrapping_add(value.0);
        }
        self.pop(seen)
    }

    /// Goes on with a `take` whose claim of `slot` lost and found `value`. With the retries out
    /// here, the scan that is inlined has no loop.
    #[cold]
    #[inline(never)]
    fn take_contended(self, mut slot: usize, mut value: Counted) -> Result<PackedLoan<'a, P>, u64> {
        let mut seen = 0u64;
        loop {
            while value.is_even() {
                match self.claim(slot, value) {
                    Ok(loan) => return Ok(loan.pack()),
                    Err(found) => value = found,
                }
            }
            seen = seen.wrapping_add(value.0);
            slot += 1;
            match self.cells().get(slot) {
                Some(cell) => value = Counted(cell.load(Relaxed)),
                None => return self.pop(seen).map(Loan::pack),
            }
        }
    }

    /// One try at the object of this home cell. A failure proves nothing.
    #[cfg(feature = "alloc")]
    #[inline(always)]
    pub(crate) fn take_cell(self, slot: usize) -> Option<Loan<'a, P>> {
        let value = Counted(self.cells().get(slot)?.load(Relaxed));
        if value.is_even() {
            self.claim(slot, value).ok()
        } else {
            None
        }
    }

    /// Claims the cell of `slot` if it still holds the even `value`, or returns what it holds.
    #[inline(always)]
    fn claim(self, slot: usize, value: Counted) -> Result<Loan<'a, P>, Counted> {
        let out = value.bumped();
        // ORDER claim: acquires `handoff`, and releases for `second-pass`, so that whoever sees
        // this object out also sees the puts that came before this get.
        match self.cells()[slot].compare_exchange(value.0, out.0, AcqRel) {
            Ok(()) => Ok(Loan::home(self, slot, out)),
            Err(found) => {
                P::reached("freelist: claim lost");
                Err(Counted(found))
            }
        }
    }

    /// Ends a `take` whose cells summed to `seen`.
    #[inline(always)]
    fn pop(self, seen: u64) -> Result<Loan<'a, P>, u64> {
        loop {
            // ORDER top: acquires `push`, for the top's link and its object.
            let head = Counted(self.head().load(Acquire));
            if head.slot() == 0 {
                return Err(seen.wrapping_add(head.0));
            }
            // SAFETY: the slot came from the head.
            let link = unsafe { self.link(head.slot()) };
            let rest = Counted::new(head.count(), Counted(link.load(Relaxed)).slot()).bumped();
            // ORDER pop: releases for `second-pass`, as `claim` does.
            if self
                .head()
                .compare_exchange(head.0, rest.0, Release)
                .is_ok()
            {
                link.store(Counted::LENT.0, Relaxed);
                P::reached("freelist: pop");
                return Ok(Loan::stacked(self, head.slot()));
            }
            off_line();
            P::reached("freelist: pop lost");
        }
    }

    /// # Safety
    ///
    /// The caller holds `slot`, which has no home cell.
    #[inline(always)]
    unsafe fn push(self, slot: usize) {
        loop {
            let (head, depth) = self.top();
            // SAFETY: the caller holds the slot, so the stride has it.
            unsafe { self.link(slot) }.store(Counted::new(depth + 1, head.slot()).0, Relaxed);
            let top = Counted::new(head.count(), slot);
            // ORDER push: releases the link and the object, for `top` and `depth`.
            if self.head().compare_exchange(head.0, top.0, Release).is_ok() {
                return;
            }
            off_line();
            P::reached("freelist: push lost");
        }
    }

    /// The head, and the depth of the stack, which is right if the head has not changed since.
    #[inline(always)]
    fn top(self) -> (Counted, u64) {
        // ORDER depth: acquires `push`, for the depth in the top's link.
        let head = Counted(self.head().load(Acquire));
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
    pub(crate) fn sum(self) -> u64 {
        let cells = self
            .cells()
            .iter()
            .fold(0, |sum: u64, c| sum.wrapping_add(c.load(Relaxed)));
        cells.wrapping_add(self.head().load(Relaxed))
    }

    pub(crate) fn free_estimate(self) -> usize {
        let home = self
            .cells()
            .iter()
            .filter(|cell| Counted(cell.load(Relaxed)).is_even());
        home.count() + self.top().1 as usize
    }

    /// # Safety
    ///
    /// The stride has `slot`, its object is out, and no `Loan` of it exists.
    #[inline]
    pub(crate) unsafe fn loan_of(self, slot: usize) -> Loan<'a, P> {
        match self.cells().get(slot) {
            Some(cell) => Loan::home(self, slot, Counted(cell.load(Relaxed))),
            None => Loan::stacked(self, slot),
        }
    }
}

/// The sole right to one slot (owner).
pub(crate) struct Loan<'a, P> {
    stride: Stride<'a, P>,
    /// Not packed into the ticket, so that the put's address does not wait for the cell's value.
    slot: usize,
    /// What frees the slot's cell, if it has one. Carrying it spares the put a load from a word
    /// just locked, which on AMD Zen 3 costs as much as the get.
    ticket: Counted,
}

impl<'a, P: Platform> Loan<'a, P> {
    #[inline(always)]
    fn home(stride: Stride<'a, P>, slot: usize, out: Counted) -> Self {
        Self {
            stride,
            slot,
            ticket: out.bumped(),
        }
    }

    #[inline(always)]
    fn stacked(stride: Stride<'a, P>, slot: usize) -> Self {
        Self {
            stride,
            slot,
            ticket: Counted::LENT,
        }
    }

    #[inline(always)]
    pub(crate) fn pack(self) -> PackedLoan<'a, P> {
        PackedLoan(self.stride, Counted::new(self.ticket.count(), self.slot))
    }

    #[inline(always)]
    pub(crate) fn stride(&self) -> Stride<'a, P> {
        self.stride
    }

    #[inline(always)]
    pub(crate) fn slot(&self) -> usize {
        self.slot
    }

    /// Frees the slot, and touches the list no more once it has.
    ///
    /// # Safety
    ///
    /// The slot's object is initialized, and neither it nor this loan is used again.
    #[inline(always)]
    pub(crate) unsafe fn put(&self) {
        match self.stride.cells().get(self.slot()) {
            // ORDER handoff: the next borrower sees what this one wrote; pairs with `claim`.
            Some(cell) => cell.store(self.ticket.0, Release),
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
            ticket: Counted::new(self.1.count(), 0),
        }
    }
}
