//! An index that is out, and its way back.

use core::marker::PhantomData;
use core::ptr::{self, NonNull};

use super::Shards;
use super::cell::Cell;
use super::shard::Shard;
use super::stack::Links;
use super::tagged::Tagged;
use crate::platform::{Platform, cold_path};

/// The sole right to one index (owner). Dropping it keeps the index out for good.
///
/// Invariant: if the ticket is free, `home` is a cell that this loan owns, and the ticket is what
/// to store there. Otherwise `home` is a shard, to whose stacks the ticket's index goes.
pub(crate) struct Loan<'a, P> {
    home: NonNull<()>,
    /// Carrying it spares the put a load from a word just locked, which on AMD Zen 3 costs as much
    /// as the get.
    ticket: Tagged,
    shard: PhantomData<&'a Shard<P>>,
}

// SAFETY: a loan stands for a shared reference to a shard, which is all atomics and constants.
unsafe impl<P> Send for Loan<'_, P> {}
// SAFETY: as for `Send`.
unsafe impl<P> Sync for Loan<'_, P> {}

enum Home<'a, P> {
    Cell(&'a Cell<P>),
    Stacks(&'a Shard<P>),
}

impl<'a, P: Platform> Loan<'a, P> {
    const TOKEN_SHIFT: u32 = 32;

    /// `ticket` is free.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn of_cell(cell: &'a Cell<P>, ticket: Tagged) -> Self {
        debug_assert!(ticket.is_free());
        Self {
            home: NonNull::from(cell).cast(),
            ticket,
            shard: PhantomData,
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn of_stack(shard: &'a Shard<P>, index: usize) -> Self {
        Self {
            home: NonNull::from(shard).cast(),
            ticket: Tagged::bare(index),
            shard: PhantomData,
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn index(&self) -> usize {
        self.ticket.index()
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn home(&self) -> Home<'a, P> {
        // SAFETY: by the invariant the ticket tells which of the two it is, borrowed for `'a`.
        unsafe {
            match self.ticket.is_free() {
                true => Home::Cell(self.home.cast().as_ref()),
                false => Home::Stacks(self.home.cast().as_ref()),
            }
        }
    }

    /// Frees the index. It never waits, and never revokes.
    ///
    /// # Safety
    ///
    /// These are the links of the loan's shards, and the loan is not used again.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) unsafe fn put(&self, links: Links<'_, P>) {
        match self.home() {
            Home::Cell(cell) => cell.put(self.ticket),
            // SAFETY: this loan holds the index (owner), and the links are the shard's.
            Home::Stacks(shard) => unsafe {
                cold_path();
                shard.push(self.index() as u32, links);
            },
        }
    }

    /// Packs the loan into a token for [`Shards::unpark`]. It is never 0, and may be kept in the
    /// index's link: it names index 0, and has `MARKED` to tell it from a real link.
    #[inline]
    pub(crate) fn park(&self) -> u64 {
        let flags = self.ticket.flags().0 | Tagged(0).marked().0;
        // All the shards together are far smaller than 4 GiB, so the address's low half will do.
        (self.home.addr().get() as u64) << Self::TOKEN_SHIFT | flags
    }
}

impl<'a, P: Platform> Shards<'a, P> {
    /// # Safety
    ///
    /// `token` is from a loan of `index` from these shards, which have not moved since, and that
    /// loan ended with it. This is the only call with that token.
    #[inline]
    pub(crate) unsafe fn unpark(self, token: u64, index: usize) -> Loan<'a, P> {
        let address = (token >> Loan::<P>::TOKEN_SHIFT) as u32;
        let offset = address.wrapping_sub(self.all().as_ptr().addr() as u32);
        // SAFETY: the loan's home is in these shards, at this offset.
        let home = unsafe {
            NonNull::from(self.all())
                .cast::<()>()
                .byte_add(offset as usize)
        };
        let flags = Tagged(token).flags();
        let ticket = if flags.is_free() {
            // SAFETY: a free ticket goes with a cell.
            let out = unsafe { home.cast::<Cell<P>>().as_ref() }.read();
            Tagged(out.0 | flags.0).naming(index)
        } else {
            Tagged::bare(index)
        };
        Loan {
            home,
            ticket,
            shard: PhantomData,
        }
    }
}

/// Puts loans back, with one push for each run of them that goes to one shard's stacks.
pub(crate) struct Batch<'a, P: Platform> {
    /// Invariant: the batch holds `indices[..len]`, by loans from the stacks of this shard.
    run: Option<(&'a Shard<P>, Links<'a, P>)>,
    indices: [u32; 32],
    len: usize,
}

impl<'a, P: Platform> Batch<'a, P> {
    #[inline]
    pub(crate) fn new() -> Self {
        Self {
            run: None,
            indices: [0; 32],
            len: 0,
        }
    }

    /// Frees the index, now or by the next `flush`. Returns how many indices it has just freed.
    ///
    /// # Safety
    ///
    /// As for [`Loan::put`].
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) unsafe fn put(&mut self, loan: &Loan<'a, P>, links: Links<'a, P>) -> usize {
        let shard = match loan.home() {
            Home::Cell(cell) => {
                cell.put(loan.ticket);
                return 1;
            }
            Home::Stacks(shard) => shard,
        };
        let mut freed = 0;
        if self.len >= self.indices.len() || self.run.is_none_or(|run| !ptr::eq(run.0, shard)) {
            freed = self.flush();
            self.run = Some((shard, links));
        }
        self.indices[self.len % 32] = loan.index() as u32;
        self.len += 1;
        freed
    }

    /// Frees what the batch holds, and returns how many that was.
    #[inline]
    pub(crate) fn flush(&mut self) -> usize {
        let len = core::mem::take(&mut self.len);
        if let (Some((shard, links)), Some(indices @ [_, ..])) = (self.run, self.indices.get(..len))
        {
            // SAFETY: the batch held these by the invariant, and no longer counts them.
            unsafe { shard.push_routed(indices, links) };
        }
        len
    }
}
