//! Hashes that stand for states.

/// A 128-bit hash. Two states with equal digests are taken to be the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Digest(u128);

impl Digest {
    #[inline]
    pub(crate) fn add(&mut self, value: u128) {
        let mut bytes = [0; 32];
        bytes[..16].copy_from_slice(&self.0.to_le_bytes());
        bytes[16..].copy_from_slice(&value.to_le_bytes());
        self.0 = xxhash_rust::xxh3::xxh3_128(&bytes);
    }

    pub(crate) fn join(&mut self, other: Self) {
        self.add(other.0);
    }

    /// Adds `member` to a set, or takes it out again.
    #[inline]
    pub(crate) fn toggle(&mut self, member: u64) {
        if member != 0 {
            self.0 ^= xxhash_rust::xxh3::xxh3_128(&member.to_le_bytes());
        }
    }
}
