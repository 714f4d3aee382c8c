//! What a freelist is, if calls never overlap.

use kslots_check::Spec;

#[derive(Debug)]
pub enum Call {
    Get(Option<u8>),
    Put(u8),
    /// `None` if it was refused.
    Add(Option<u8>),
}

/// The set of free objects.
#[derive(Clone)]
pub struct Objects(u64);

impl Objects {
    pub fn free(count: usize) -> Self {
        Self((1 << count) - 1)
    }
}

impl Spec for Objects {
    type Call = Call;

    fn apply(&mut self, call: &Call) -> bool {
        let (number, must_be_free) = match *call {
            Call::Get(None) => return self.0 == 0,
            Call::Add(None) => return true,
            Call::Get(Some(number)) => (number, true),
            Call::Put(number) | Call::Add(Some(number)) => (number, false),
        };
        let bit = 1u64.checked_shl(number.into()).unwrap_or(0);
        self.0 ^= bit;
        bit != 0 && (self.0 & bit == 0) == must_be_free
    }
}
