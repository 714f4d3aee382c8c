//! Where a shard's own gets look first, and where its puts go. Any route is correct.
//!
//! | when | then |
//! |---|---|
//! | a get finds another cell free than the route's | later gets try that one |
//! | a get finds every cell out, and a deep stack | it notes its CPU; later gets *skip* the cells |
//! | that CPU puts to a stack | the burst is over: back to the cells and the first stack |
//! | another CPU does | the index goes to the stack that gets are not using |
//! | that stack runs out | the two change places; if both are empty, back to the cells |
//!
//! So while one CPU gets and another puts, each has a line to itself.

/// One of a shard's two stacks.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stack {
    /// It may be reserved.
    First,
    /// It never is, so a put can always go here.
    Second,
}

impl Stack {
    #[inline(always)]
    pub(super) fn other(self) -> Self {
        match self {
            Self::First => Self::Second,
            Self::Second => Self::First,
        }
    }
}

/// A cell's position; or `SKIPS`, a stack and a CPU.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Route(pub(super) u64);

impl Route {
    const SKIPS: u64 = 16;
    const SECOND: u64 = 32;
    const CPU_SHIFT: u32 = 6;

    #[inline(always)]
    pub(super) const fn to_cell(position: usize) -> Self {
        Self(position as u64)
    }

    #[inline(always)]
    pub(super) fn to_stack(stack: Stack, cpu: usize) -> Self {
        let second = u64::from(stack == Stack::Second) * Self::SECOND;
        Self((cpu as u64) << Self::CPU_SHIFT | second | Self::SKIPS)
    }

    /// The position of the cell to try. It is past any cell's if the route skips them.
    #[inline(always)]
    pub(super) fn cell(self) -> usize {
        self.0 as usize
    }

    #[inline(always)]
    pub(super) fn skips_cells(self) -> bool {
        self.0 & Self::SKIPS != 0
    }

    #[inline(always)]
    pub(super) fn skips_to(self, stack: Stack) -> bool {
        self.0 & (Self::SKIPS | Self::SECOND) == Self::to_stack(stack, 0).0
    }

    /// The stack that gets pop from.
    #[inline(always)]
    pub(super) fn stack(self) -> Stack {
        match self.0 & Self::SECOND {
            0 => Stack::First,
            _ => Stack::Second,
        }
    }
}
