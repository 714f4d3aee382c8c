//! What a recorder can hold, and how that lies in its ring.

use bytemuck::Pod;

pub(super) const WORD: usize = size_of::<u64>();

/// What a [`Recorder`](super::Recorder) holds: any [`Pod`] type, or `[u8]` for records of any length.
pub trait Record: sealed::Layout {}

impl<T: Pod> Record for T {}
impl Record for [u8] {}

pub(super) mod sealed {
    use super::{Pod, WORD};

    /// A record is a prefix of one word and then its bytes, in whole granules.
    pub trait Layout: 'static {
        /// The bytes of each record, if all have the same.
        const FIXED: Option<usize>;
        const ALIGN: usize;
        /// The words in a granule.
        const GRANULE: usize = match Self::FIXED {
            Some(len) => 1 + len.div_ceil(WORD),
            None => 4,
        };

        /// `bytes` has the length and the alignment of a record.
        fn view(bytes: &[u8]) -> &Self;

        /// The granules of a record of `len` bytes.
        #[inline(always)]
        fn granules(len: usize) -> u64 {
            match Self::FIXED {
                Some(_) => 1,
                None => (WORD + len).div_ceil(Self::GRANULE * WORD) as u64,
            }
        }
    }

    impl<T: Pod> Layout for T {
        const FIXED: Option<usize> = Some(size_of::<T>());
        const ALIGN: usize = align_of::<T>();

        #[inline(always)]
        fn view(bytes: &[u8]) -> &T {
            bytemuck::from_bytes(bytes)
        }
    }

    impl Layout for [u8] {
        const FIXED: Option<usize> = None;
        const ALIGN: usize = 1;

        #[inline(always)]
        fn view(bytes: &[u8]) -> &[u8] {
            bytes
        }
    }
}

/// A record's first word: its length, below the buffer's count of drops when it was claimed.
#[derive(Clone, Copy)]
pub(super) struct Prefix(pub(super) u64);

impl Prefix {
    const LEN_BITS: u32 = super::MAX_RECORD_SIZE.ilog2() + 1;

    #[inline(always)]
    pub(super) fn new(drops: u64, len: usize) -> Self {
        Self(drops << Self::LEN_BITS | len as u64)
    }

    #[inline(always)]
    pub(super) fn len(self) -> usize {
        (self.0 % (1 << Self::LEN_BITS)) as usize
    }

    /// How far its count is past `drops`. One that is 2<sup>46</sup> past seems to be before.
    #[inline(always)]
    pub(super) fn drops_since(self, drops: u64) -> i64 {
        self.0.wrapping_sub(drops << Self::LEN_BITS) as i64 >> Self::LEN_BITS
    }
}
