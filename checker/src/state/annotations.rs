//! What KCSAN's annotations say of the accesses that some code is making.

/// `enum shim_annotation`.
#[derive(Clone, Copy)]
#[repr(u64)]
pub(crate) enum Annotation {
    /// `data_race()`, and `kcsan_disable_current()`.
    BeginIgnored,
    EndIgnored,
    /// A region that nests, such as a seqlock's writer.
    BeginAtomic,
    EndAtomic,
    /// The count says whether a region that does not nest is open.
    #[expect(dead_code, reason = "the C constructs it")]
    Flat,
    /// The count says how many plain accesses to come are atomic, as a seqlock's reader's are.
    #[expect(dead_code, reason = "the C constructs it")]
    Next,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Annotations {
    ignored: u32,
    atomic: u32,
    is_flat: bool,
    next: u32,
}

impl Annotations {
    pub(crate) fn apply(&mut self, annotation: Annotation, count: u32) {
        match annotation {
            Annotation::BeginIgnored => self.ignored += 1,
            Annotation::EndIgnored => self.ignored = self.ignored.saturating_sub(1),
            Annotation::BeginAtomic => self.atomic += 1,
            Annotation::EndAtomic => self.atomic = self.atomic.saturating_sub(1),
            Annotation::Flat => self.is_flat = count != 0,
            Annotation::Next => self.next = count,
        }
    }

    /// A plain access has been made, other than to a local.
    #[inline]
    pub(crate) fn count_access(&mut self) {
        self.next = self.next.saturating_sub(1);
    }

    /// Whether a plain access counts as `READ_ONCE()` or `WRITE_ONCE()`.
    #[inline]
    pub(crate) fn marks(self) -> bool {
        self.ignored > 0 || self.atomic > 0 || self.is_flat || self.next > 0
    }

    /// Whether a read may race even with a plain write.
    #[inline]
    pub(crate) fn ignores(self) -> bool {
        self.ignored > 0
    }
}
