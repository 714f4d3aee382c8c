//! Where each stride and each object lies.
//!
//! A stride is a header, its links and its objects, padded to whole cache lines. Object `i` is in
//! stride `i % cpus`, at slot `i / cpus`. So the first `capacity % cpus` strides are *wide*, with
//! one object more than the others.

#[derive(Clone, Copy)]
pub(crate) struct Geometry {
    pub(crate) capacity: usize,
    pub(crate) cpus: usize,
    /// The most objects in one stride.
    pub(crate) slots: usize,
    /// How many strides are wide. If all are of one size, all count as wide: that path is shorter.
    pub(crate) wide: usize,
    /// The bytes in a wide stride.
    wide_size: usize,
    /// The bytes in a stride that is not wide.
    narrow_size: usize,
    /// What the wide strides together have beyond that.
    extra: usize,
    /// From the start of a stride to its objects.
    pub(crate) objects_offset: usize,
}

impl Geometry {
    /// For `cpus` strides of `size` bytes, each with `slots` objects from `objects_offset` on.
    pub(crate) const fn even(
        cpus: usize,
        slots: usize,
        size: usize,
        objects_offset: usize,
    ) -> Self {
        Self {
            capacity: cpus * slots,
            cpus,
            slots,
            wide: cpus,
            wide_size: size,
            narrow_size: size,
            extra: 0,
            objects_offset,
        }
    }

    /// The geometry and its size in bytes, unless that overflows. `cpus` is not 0.
    #[cfg(feature = "alloc")]
    pub(crate) fn new(
        capacity: usize,
        cpus: usize,
        header: core::alloc::Layout,
        object: core::alloc::Layout,
    ) -> Option<(Self, usize)> {
        let align = header.align().max(object.align());
        let links = capacity.div_ceil(cpus) * size_of::<u64>();
        let objects_offset = (header.size() + links).checked_next_multiple_of(object.align())?;
        let size_with = |slots: usize| {
            let end = objects_offset.checked_add(slots.checked_mul(object.size())?)?;
            end.checked_next_multiple_of(align)
        };
        let narrow_size = size_with(capacity / cpus)?;
        let wide_size = size_with(capacity.div_ceil(cpus))?;
        let wide = if wide_size == narrow_size {
            cpus
        } else {
            capacity % cpus
        };
        let extra = (wide_size - narrow_size).checked_mul(wide)?;
        let size = narrow_size.checked_mul(cpus)?.checked_add(extra)?;
        Some((
            Self {
                capacity,
                cpus,
                slots: capacity.div_ceil(cpus),
                wide,
                wide_size,
                narrow_size,
                extra,
                objects_offset,
            },
            size,
        ))
    }

    /// How many strides have objects: the first ones.
    #[inline]
    pub(crate) fn stocked(&self) -> usize {
        self.cpus.min(self.capacity)
    }

    /// The stride and slot of object `index`.
    #[inline]
    pub(crate) fn place(&self, index: usize) -> (usize, usize) {
        (index % self.cpus, index / self.cpus)
    }

    #[inline]
    pub(crate) fn stride_offset(&self, cpu: usize) -> usize {
        if cpu < self.wide {
            self.wide_offset(cpu)
        } else {
            self.narrow_offset(cpu)
        }
    }

    #[inline(always)]
    pub(crate) fn wide_offset(&self, cpu: usize) -> usize {
        cpu * self.wide_size
    }

    #[inline(always)]
    pub(crate) fn narrow_offset(&self, cpu: usize) -> usize {
        cpu * self.narrow_size + self.extra
    }

    /// The stride that holds the byte at `offset`.
    #[inline]
    pub(crate) fn stride_at(&self, offset: usize) -> usize {
        match offset.checked_sub(self.stride_offset(self.wide)) {
            Some(past_wide) => self.wide + past_wide / self.narrow_size,
            None => offset / self.wide_size,
        }
    }
}
