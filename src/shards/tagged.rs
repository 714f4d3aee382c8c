//! The word that cells and heads are made of.

/// How many indices a word can name: twice the most objects, so that a client may leave gaps.
pub(crate) const INDICES: usize = 1 << 25;

/// ```text
///   63           28 27           3    2         1        0
///  | count of takes |    index    | MARKED | RESERVED | FREE |
/// ```
///
/// | flags | a cell | a head | who may change it, and how |
/// |---|---|---|---|
/// | `FREE` | has this index | has it on top | anyone, by compare-and-swap |
/// | `FREE`, `RESERVED` | the same | the same | its CPU, in a sequence; anyone may mark it |
/// | `FREE`, `MARKED` | the same | the same | anyone who has since restarted that CPU's sequences |
/// | `RESERVED` or `MARKED` | | is empty | as above |
/// | none | is out | is empty | a cell: its borrower. A head: anyone |
///
/// A cell that is not free has no index, and uses two of those bits: it is `VACANT` if it has no
/// borrower either, and also `UNUSED` if it has never had one.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Tagged(pub(super) u64);

impl Tagged {
    const FREE: u64 = 1;
    const RESERVED: u64 = 2;
    const MARKED: u64 = 4;
    const FLAGS: u64 = 7;
    const VACANT: u64 = 8;
    const UNUSED: u64 = 16;
    const INDEX_SHIFT: u32 = 3;
    const COUNT_SHIFT: u32 = Self::INDEX_SHIFT + INDICES.ilog2();
    const ONE: u64 = 1 << Self::COUNT_SHIFT;
    const COUNT: u64 = Self::ONE.wrapping_neg();

    /// The count of either wraps with its first take.
    pub(super) const NEW_HEAD: Self = Self(Self::COUNT);
    pub(super) const NEW_CELL: Self = Self(Self::COUNT | Self::VACANT | Self::UNUSED);

    /// An index with no count or flags.
    #[inline(always)]
    pub(super) const fn bare(index: usize) -> Self {
        Self((index as u64) << Self::INDEX_SHIFT)
    }

    /// Its index, [`bare`](Self::bare).
    #[inline(always)]
    pub(super) const fn stripped(self) -> Self {
        Self(self.0 & !(Self::COUNT | Self::FLAGS))
    }

    #[inline(always)]
    pub(super) const fn index(self) -> usize {
        (self.0 >> Self::INDEX_SHIFT) as usize % INDICES
    }

    /// How many takes the word has seen, modulo 2<sup>36</sup>.
    #[inline(always)]
    pub(super) const fn takes(self) -> u64 {
        self.bumped().0 >> Self::COUNT_SHIFT
    }

    /// Whether the count is a multiple of `period`, which is a power of two.
    #[inline(always)]
    pub(super) const fn ends_period(self, period: u64) -> bool {
        self.0 & (period.wrapping_sub(1) << Self::COUNT_SHIFT) == 0
    }

    #[inline(always)]
    pub(super) const fn flags(self) -> Self {
        Self(self.0 & Self::FLAGS)
    }

    #[inline(always)]
    pub(super) const fn is_free(self) -> bool {
        self.0 & Self::FREE != 0
    }

    #[inline(always)]
    pub(super) const fn is_reserved(self) -> bool {
        self.0 & Self::RESERVED != 0
    }

    #[inline(always)]
    pub(super) const fn is_marked(self) -> bool {
        self.0 & Self::MARKED != 0
    }

    /// Whether a compare-and-swap may take its index.
    #[inline(always)]
    pub(super) const fn is_claimable(self) -> bool {
        self.0 & Self::FLAGS == Self::FREE
    }

    #[inline(always)]
    pub(super) const fn is_vacant(self) -> bool {
        self.0 & (Self::FREE | Self::VACANT) == Self::VACANT
    }

    #[inline(always)]
    pub(super) const fn is_unused(self) -> bool {
        self.0 & (Self::FREE | Self::UNUSED) == Self::UNUSED
    }

    /// Whether it is a cell that is simply out: neither free nor unused.
    #[inline(always)]
    pub(super) const fn is_taken(self) -> bool {
        self.0 & (Self::FREE | Self::UNUSED) == 0
    }

    /// After one more take.
    #[inline(always)]
    pub(super) const fn bumped(self) -> Self {
        self.bumped_by(1)
    }

    #[inline(always)]
    pub(super) const fn bumped_by(self, takes: usize) -> Self {
        Self(self.0.wrapping_add(takes as u64 * Self::ONE))
    }

    /// With its count alone: a cell that is out.
    #[inline(always)]
    pub(super) const fn out(self) -> Self {
        Self(self.0 & Self::COUNT)
    }

    #[inline(always)]
    pub(super) const fn vacant(self) -> Self {
        Self(self.out().0 | Self::VACANT)
    }

    /// With its count and its reservation, and `index` free.
    #[inline(always)]
    pub(super) const fn naming(self, index: usize) -> Self {
        self.with_top(Self(Self::bare(index).0 | Self::FREE))
    }

    /// The index and `FREE` alone, which is how a link names the next index down.
    #[inline(always)]
    pub(super) const fn top(self) -> Self {
        Self(self.0 & !(Self::COUNT | Self::RESERVED | Self::MARKED))
    }

    /// With its count and its reservation, and this [`top`](Self::top).
    #[inline(always)]
    pub(super) const fn with_top(self, top: Self) -> Self {
        Self(self.0 & (Self::COUNT | Self::RESERVED) | top.0)
    }

    #[inline(always)]
    pub(super) const fn reserved(self) -> Self {
        Self(self.0 | Self::RESERVED)
    }

    #[inline(always)]
    pub(super) const fn marked(self) -> Self {
        Self(self.unreserved().0 | Self::MARKED)
    }

    #[inline(always)]
    pub(super) const fn unreserved(self) -> Self {
        Self(self.0 & !(Self::RESERVED | Self::MARKED))
    }
}
