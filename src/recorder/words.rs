//! The packed words of a buffer. Each has a position in its top 48 bits.

use super::shape::Position;

const SIZE_SHIFT: u32 = 4;

#[inline(always)]
fn size_in(word: u64) -> u64 {
    (word - Position::of(word).0) >> SIZE_SHIFT
}

/// The end of the last finished record, and what is under way there.
///
/// ```text
///           claim            commit
///   Idle ----------> Claimed ------------------------------------> Idle, at the claim's end
///     |                 '--> Overtaken --.
///     '--------------------> Skipping ---'-- describe, move on --> Idle, at the end
/// ```
///
/// Any writer takes the steps after `Claimed` and `Skipping`, so nobody waits for the one who began.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Head(pub(super) u64);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    Idle,
    Claimed,
    /// Another writer has come, so the claim can now be committed only in its descriptor.
    Overtaken,
    /// These granules are a hole, or too few to use before one.
    Skipping,
}

impl Head {
    const STAGE: u64 = 3;
    /// Its CPU changes it in a restartable sequence, and nobody else may.
    const RESERVED: u64 = 4;
    /// Somebody is revoking that.
    const MARKED: u64 = 8;

    #[inline(always)]
    pub(super) fn position(self) -> Position {
        Position::of(self.0)
    }

    #[inline(always)]
    pub(super) fn size(self) -> u64 {
        size_in(self.0)
    }

    #[inline(always)]
    pub(super) fn stage(self) -> Stage {
        [
            Stage::Idle,
            Stage::Claimed,
            Stage::Overtaken,
            Stage::Skipping,
        ][(self.0 & Self::STAGE) as usize]
    }

    /// Whether a claim can follow at once.
    #[inline(always)]
    pub(super) fn is_ready(self) -> bool {
        self.0 & (Self::STAGE | Self::MARKED) == 0
    }

    /// An idle head, with something begun.
    #[inline(always)]
    pub(super) fn begin(self, stage: Stage, size: u64) -> Self {
        Self(self.0 + (size << SIZE_SHIFT | stage as u64))
    }

    pub(super) fn overtaken(self) -> Self {
        Self(self.0 & !Self::STAGE | Stage::Overtaken as u64)
    }

    #[inline(always)]
    pub(super) fn idle_at(self, end: Position) -> Self {
        Self(end.0 | self.0 & Self::RESERVED)
    }

    #[inline(always)]
    pub(super) fn is_reserved(self) -> bool {
        self.0 & Self::RESERVED != 0
    }

    pub(super) fn is_marked(self) -> bool {
        self.0 & Self::MARKED != 0
    }

    #[inline(always)]
    pub(super) fn reserved(self) -> Self {
        Self(self.0 | Self::RESERVED)
    }

    pub(super) fn marked(self) -> Self {
        Self(self.0 | Self::MARKED)
    }

    pub(super) fn unreserved(self) -> Self {
        Self(self.0 & !(Self::RESERVED | Self::MARKED))
    }
}

/// The start of the oldest record, above the low bits of the count of those overwritten.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Tail(pub(super) u64);

impl Tail {
    #[inline(always)]
    pub(super) fn new(position: Position, overwritten: u64) -> Self {
        Self(position.0 | u64::from(overwritten as u16))
    }

    #[inline(always)]
    pub(super) fn position(self) -> Position {
        Position::of(self.0)
    }

    #[inline(always)]
    pub(super) fn moved_to(self, position: Position) -> Self {
        Self::new(position, self.0)
    }

    /// The whole count, given one that is at most a batch behind.
    pub(super) fn overwritten(self, earlier: u64) -> u64 {
        earlier.wrapping_add(u64::from(self.0.wrapping_sub(earlier) as u16))
    }
}

/// What is special about the granules that start at one position.
///
/// ```text
///                       .-- its writer ends --> Committed --.
///   Empty --> Writing --+                                   +-- a lap later --> Empty
///     |                 '-- the tail comes --> Hole         |
///     |                        its writer ends  v           |
///     '-------------------------------------> Padding ------'
/// ```
///
/// The position changes before a state can come again, which guards against ABA. The head gives a
/// hole a new one in each lap.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Descriptor(pub(super) u64);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    Empty,
    Writing,
    Committed,
    /// It is still being written, but has been stepped over, so nobody will read it.
    Hole,
    Padding,
}

impl Descriptor {
    const STATE: u64 = 7;

    pub(super) fn new(position: Position, size: u64, state: State) -> Self {
        Self(position.0 | size << SIZE_SHIFT | state as u64)
    }

    pub(super) fn position(self) -> Position {
        Position::of(self.0)
    }

    pub(super) fn size(self) -> u64 {
        size_in(self.0)
    }

    pub(super) fn state(self) -> State {
        match self.0 & Self::STATE {
            0 => State::Empty,
            1 => State::Writing,
            2 => State::Committed,
            3 => State::Hole,
            _ => State::Padding,
        }
    }

    pub(super) fn describes(self, position: Position) -> bool {
        self.position() == position && self.state() != State::Empty
    }

    pub(super) fn with(self, state: State) -> Self {
        Self(self.0 & !Self::STATE | state as u64)
    }
}
