//! Where a stride's own gets look first, and where its puts go. Any route is correct.
//!
//! Gets pop from the *front* stack. One that finds every home cell out and that stack deep notes
//! its CPU, and later gets pass the cells over. A put to a stack from that CPU ends this: the burst
//! is over. A put from any other goes to the *back* stack, whose head is on another line. When the
//! front runs out, the two change places. So while one CPU gets and another puts, each has a line
//! to itself.

/// One of a stride's two stacks.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stack {
    First,
    Second,
}

/// The front stack in bit 0. While the cells are passed over, bit 1 is set, below the CPU's number.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Route(pub(super) u64);

impl Route {
    const SECOND: u64 = 1;
    const SKIPS: u64 = 2;
    const CPU_SHIFT: u32 = 2;
    pub(super) const FIRST: Self = Self(0);

    #[inline(always)]
    pub(super) fn front(self) -> Stack {
        match self.0 & Self::SECOND {
            0 => Stack::First,
            _ => Stack::Second,
        }
    }

    #[inline(always)]
    pub(super) fn turned(self) -> Self {
        Self(self.0 ^ Self::SECOND)
    }

    #[inline(always)]
    pub(super) fn skips_cells(self) -> bool {
        self.0 & Self::SKIPS != 0
    }

    #[inline(always)]
    pub(super) fn with_cells(self) -> Self {
        Self(self.0 & Self::SECOND)
    }

    #[inline(always)]
    pub(super) fn without_cells(self, cpu: usize) -> Self {
        Self(self.with_cells().0 | Self::SKIPS | (cpu as u64) << Self::CPU_SHIFT)
    }
}
