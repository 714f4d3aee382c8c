//! An instruction in three words, so that comparing a short one takes no loop.

/// The longest instruction that its key describes in full.
pub(super) const SHORT: usize = 16;

/// An instruction's length, and its first and last bytes, which may overlap.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Key {
    head: u64,
    tail: u64,
    len: usize,
}

impl Key {
    /// That of no instruction that can be acquired.
    pub(super) const NONE: Self = Self {
        head: 0,
        tail: 0,
        len: 0,
    };

    #[inline(always)]
    pub(super) fn new(bytes: &[u8]) -> Self {
        let len = bytes.len();
        let (head, tail) =
            if let (Some(head), Some(tail)) = (bytes.first_chunk(), bytes.last_chunk()) {
                (u64::from_le_bytes(*head), u64::from_le_bytes(*tail))
            } else if let (Some(head), Some(tail)) = (bytes.first_chunk(), bytes.last_chunk()) {
                (
                    u32::from_le_bytes(*head).into(),
                    u32::from_le_bytes(*tail).into(),
                )
            } else if let (Some(&head), Some(&tail)) = (bytes.first(), bytes.last()) {
                (
                    u64::from(head) | u64::from(bytes[len / 2]) << 8,
                    tail.into(),
                )
            } else {
                (0, 0)
            };
        Self { head, tail, len }
    }

    /// A hash of all of `bytes`, whose key this is. Its top bits are its best.
    #[inline(always)]
    pub(super) fn hint(self, bytes: &[u8]) -> u64 {
        let mut hash = mix(self.len as u64, self.head);
        if bytes.len() > SHORT {
            hash = mix_middle(hash, bytes);
        }
        mix(hash, self.tail)
    }
}

#[inline(always)]
fn mix(hash: u64, word: u64) -> u64 {
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    (hash.rotate_left(29) ^ word).wrapping_mul(GOLDEN_RATIO)
}

#[cold]
fn mix_middle(hash: u64, bytes: &[u8]) -> u64 {
    let (words, _) = bytes.as_chunks();
    let words = words.iter().skip(1).map(|word| u64::from_le_bytes(*word));
    words.fold(hash, mix)
}
