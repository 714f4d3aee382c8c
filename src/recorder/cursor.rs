//! What one reader of a buffer leaves for the next.

use super::shape::Position;
use super::words::Tail;

/// The counters start just before their wrap.
pub(super) const FIRST_COUNT: u64 = u64::MAX;

#[derive(Clone, Copy)]
pub(super) struct Cursor {
    /// The tail as the reader last saw or left it.
    pub(super) tail: Tail,
    /// Up to here there is no need to look at the head.
    pub(super) head: Position,
    /// Whether any position before that may have a descriptor.
    pub(super) has_descriptors: bool,
    /// The length of the record at the tail, if that has been fetched.
    pub(super) front: Option<u32>,
    /// The buffer's counts, as far as they have gone into `lost`.
    pub(super) drops: u64,
    pub(super) overwritten: u64,
    /// The losses yet to be told.
    pub(super) lost: u64,
}

impl Cursor {
    pub(super) fn new(first: Position) -> Self {
        Self {
            tail: Tail::new(first, FIRST_COUNT),
            head: first,
            has_descriptors: false,
            front: None,
            drops: FIRST_COUNT,
            overwritten: FIRST_COUNT,
            lost: 0,
        }
    }

    /// Forgets what it knows of the ring.
    #[inline(always)]
    pub(super) fn look_again(&mut self) {
        (self.head, self.front) = (self.tail.position(), None);
    }
}
