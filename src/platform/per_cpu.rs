//! Per-CPU data whose size is known only at run time, in one allocation.
//!
//! ```text
//! | header | item 0 | item 1 | ... | padding | header | item 0 | item 1 | ... | padding |
//! '------------------ CPU 0 ----------------'------------------ CPU 1 ----------------'
//! ```
//!
//! No two CPUs' parts share a cache line. A `CachePadded` header shares none with its items.

use core::marker::PhantomData;
use core::num::NonZeroUsize;
use core::ops::{Index, IndexMut};
use core::ptr::{self, NonNull};

use crossbeam_utils::CachePadded;

use super::{Block, Platform};
use crate::{Error, MAX_CPUS};

/// One CPU's part of a [`PerCpu`].
#[repr(C)]
pub(crate) struct Part<H, T> {
    pub(crate) header: H,
    pub(crate) items: [T],
}

/// For each CPU, an `H` and then a slice of `T`. It never moves them.
///
/// Invariant (parts): for each `cpu < cpus`, `block` has an initialized `Part` of `len` items at
/// `cpu * stride`, which this owns.
pub(crate) struct PerCpu<H, T, P: Platform> {
    block: Block<P>,
    cpus: NonZeroUsize,
    len: usize,
    stride: usize,
    owns: PhantomData<(H, T)>,
}

impl<H, P: Platform> PerCpu<H, (), P> {
    /// With no items.
    pub(crate) fn headers(cpus: usize, header: impl FnMut(usize) -> H) -> Result<Self, Error> {
        Self::new(cpus, 0, header, |_, _| ())
    }

    /// The headers, if they are padded to whole lines already.
    #[inline(always)]
    pub(crate) fn as_slice(&self) -> &[H] {
        const { assert!(size_of::<H>().is_multiple_of(Self::ALIGN)) };
        // SAFETY: each part is then exactly its header, so they form an array (parts).
        unsafe { NonNull::slice_from_raw_parts(self.block.start().cast(), self.cpus()).as_ref() }
    }
}

impl<H, T, P: Platform> PerCpu<H, T, P> {
    const ALIGN: usize = align_of::<(CachePadded<H>, T)>();
    const ITEMS_AT: usize = size_of::<H>().next_multiple_of(align_of::<T>());

    /// Calls `header(cpu)` and then `item(cpu, 0..len)`, for each CPU in turn. If one of them
    /// panics, the memory is freed and the values made so far are leaked.
    pub(crate) fn new(
        cpus: usize,
        len: usize,
        mut header: impl FnMut(usize) -> H,
        mut item: impl FnMut(usize, usize) -> T,
    ) -> Result<Self, Error> {
        Error::check_range("CPU count", cpus, 1, MAX_CPUS)?;
        let stride = Self::stride_for(len).ok_or(Error::SizeOverflow)?;
        let size = stride.checked_mul(cpus).ok_or(Error::SizeOverflow)?;
        let block = Block::new(size, Self::ALIGN)?;
        for cpu in 0..cpus {
            // SAFETY: these `stride` bytes are in the new block, which nothing else can see. They
            // are aligned for `H` and `T`, and hold a header and then `len` items from `ITEMS_AT`.
            unsafe {
                let start = block.start().add(cpu * stride);
                start.cast().write(header(cpu));
                let items = start.add(Self::ITEMS_AT).cast::<T>();
                (0..len).for_each(|index| items.add(index).write(item(cpu, index)));
            }
        }
        Ok(Self {
            block,
            cpus: NonZeroUsize::new(cpus).expect("the range starts at 1"),
            len,
            stride,
            owns: PhantomData,
        })
    }

    fn stride_for(len: usize) -> Option<usize> {
        len.checked_mul(size_of::<T>())?
            .checked_add(Self::ITEMS_AT)?
            .checked_next_multiple_of(Self::ALIGN)
    }

    /// How many parts there are: at least 1.
    #[inline(always)]
    pub(crate) fn cpus(&self) -> usize {
        self.cpus.get()
    }

    /// The index that serves a CPU number, which may be past the count.
    #[inline(always)]
    pub(crate) fn fold(&self, cpu: usize) -> usize {
        #[cold]
        #[inline(never)]
        fn wrap(cpu: usize, cpus: NonZeroUsize) -> usize {
            cpu % cpus
        }
        match cpu < self.cpus() {
            true => cpu,
            false => wrap(cpu, self.cpus),
        }
    }

    /// The part that serves a CPU number, which may be past the count. It never panics.
    #[inline(always)]
    pub(crate) fn for_cpu(&self, cpu: usize) -> &Part<H, T> {
        // SAFETY: `fold` gives an index below `cpus`, so a part is there (parts).
        unsafe { &*self.place(self.fold(cpu)) }
    }

    /// The part at `index`, if that is below the count. Indexing panics instead.
    #[inline(always)]
    pub(crate) fn get(&self, index: usize) -> Option<&Part<H, T>> {
        (index < self.cpus()).then(|| self.for_cpu(index))
    }

    /// The parts, in order.
    #[inline]
    pub(crate) fn iter(
        &self,
    ) -> impl DoubleEndedIterator<Item = &Part<H, T>> + ExactSizeIterator + Clone {
        (0..self.cpus()).map(|index| self.for_cpu(index))
    }

    /// # Safety
    ///
    /// `index` is below `cpus`.
    #[inline(always)]
    unsafe fn place(&self, index: usize) -> *mut Part<H, T> {
        // With no items the stride is a constant, which spares a load and a multiplication.
        let stride = match size_of::<T>() {
            0 => Self::ITEMS_AT.next_multiple_of(Self::ALIGN),
            _ => self.stride,
        };
        // SAFETY: the index is below `cpus`, so the offset is within the block (parts).
        let start = unsafe { self.block.start().add(index * stride) };
        ptr::slice_from_raw_parts_mut(start.as_ptr(), self.len) as *mut Part<H, T>
    }
}

impl<H, T, P: Platform> Index<usize> for PerCpu<H, T, P> {
    type Output = Part<H, T>;

    #[inline(always)]
    fn index(&self, index: usize) -> &Part<H, T> {
        self.get(index).expect("a CPU index is below the count")
    }
}

impl<H, T, P: Platform> IndexMut<usize> for PerCpu<H, T, P> {
    #[inline]
    fn index_mut(&mut self, index: usize) -> &mut Part<H, T> {
        assert!(index < self.cpus(), "a CPU index is below the count");
        // SAFETY: a part is at that index (parts), and `&mut self` excludes other borrows of it.
        unsafe { &mut *self.place(index) }
    }
}

impl<H, T, P: Platform> Drop for PerCpu<H, T, P> {
    fn drop(&mut self) {
        for index in 0..self.cpus() {
            // SAFETY: this owns the part at that index (parts), and drops it only here.
            unsafe { self.place(index).drop_in_place() }
        }
    }
}

#[cfg(test)]
mod tests {
    use alloc::rc::Rc;

    use super::*;
    use crate::platform::Native;

    const LINE: usize = align_of::<CachePadded<u8>>();

    #[test]
    fn each_cpu_has_its_own_values_on_its_own_lines() {
        for len in [0, 1, LINE / 8 - 1, LINE / 8, 100] {
            let item = |cpu, index| (cpu * 1000 + index) as u64;
            let mut all = PerCpu::<_, _, Native>::new(3, len, |cpu| cpu as u8, item).unwrap();
            all[1].header += 10;
            assert!(all.iter().map(|part| part.header).eq([0, 11, 2]));
            let mut end = 0;
            for (cpu, part) in all.iter().enumerate() {
                let expected = (0..len).map(|index| item(cpu, index));
                assert!(part.items.iter().copied().eq(expected));
                let start = ptr::from_ref(part).addr();
                assert!(start >= end && start.is_multiple_of(LINE));
                end = start + size_of_val(part);
            }
        }
    }

    #[test]
    fn an_item_may_need_more_alignment_than_a_line() {
        #[repr(align(1024))]
        struct Wide(usize);
        let all = PerCpu::<_, _, Native>::new(2, 2, |_| 0u8, |cpu, _| Wide(cpu)).unwrap();
        assert!(all[1].items.as_ptr().is_aligned());
        assert_eq!(all[1].items[1].0, 1);
    }

    #[test]
    fn a_cpu_number_is_folded_and_an_index_is_checked() {
        let all = PerCpu::<_, _, Native>::headers(3, |cpu| cpu).unwrap();
        for cpu in [0, 2, 3, 7, usize::MAX] {
            assert_eq!(all.for_cpu(cpu).header, cpu % 3);
            assert_eq!(all.get(cpu).is_some(), cpu < 3);
        }
    }

    #[test]
    fn every_value_is_dropped_once() {
        let count = Rc::new(());
        let all = PerCpu::<_, _, Native>::new(3, 4, |_| count.clone(), |_, _| count.clone());
        assert_eq!(Rc::strong_count(&count), 1 + 3 * 5);
        drop(all);
        assert_eq!(Rc::strong_count(&count), 1);
    }

    #[test]
    fn impossible_sizes_are_errors() {
        let error = |cpus, len| PerCpu::<u8, u64, Native>::new(cpus, len, |_| 0, |_, _| 0).err();
        assert!(matches!(error(0, 1), Some(Error::OutOfRange { .. })));
        assert_eq!(error(1, usize::MAX / 8), Some(Error::SizeOverflow));
        assert_eq!(error(16, usize::MAX / 64), Some(Error::SizeOverflow));
    }
}
