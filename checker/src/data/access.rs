//! Accesses to memory, as the primitives describe them to an engine.

use std::arch::asm;
use std::ptr;

use super::order::Order;
use super::site::Site;

/// Below this, an address is a null pointer with an offset.
pub(crate) const NULL_PAGE: usize = 4096;

/// An integer of 1, 2, 4 or 8 bytes.
///
/// Invariant (valid): unless it is in the null page, it can be read and written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Place {
    address: usize,
    size: usize,
}

impl Place {
    /// # Safety
    ///
    /// The bytes are in the null page, or in the arena, or stay valid for as long as the execution
    /// uses the place. Their provenance is exposed, and no other system thread uses them.
    #[inline]
    pub(crate) unsafe fn new(address: usize, size: usize) -> Self {
        Self { address, size }
    }

    #[inline]
    pub(crate) fn address(self) -> usize {
        self.address
    }

    #[inline]
    pub(crate) fn size(self) -> usize {
        self.size
    }

    #[inline]
    fn pointer(self) -> *mut u8 {
        assert!(
            self.address >= NULL_PAGE,
            "an access through a null pointer"
        );
        ptr::with_exposed_provenance_mut(self.address)
    }

    /// What real memory holds.
    #[inline]
    pub(crate) fn read(self) -> u64 {
        let pointer = self.pointer();
        // SAFETY: `pointer` rules out the null page, so these bytes can be read (valid).
        unsafe {
            match self.size {
                2 => pointer.cast::<u16>().read_unaligned().into(),
                4 => pointer.cast::<u32>().read_unaligned().into(),
                8 => pointer.cast::<u64>().read_unaligned(),
                _ => pointer.read().into(),
            }
        }
    }

    #[inline]
    pub(crate) fn write(self, value: u64) {
        let pointer = self.pointer();
        // SAFETY: `pointer` rules out the null page, so these bytes can be written (valid).
        unsafe {
            match self.size {
                2 => pointer.cast::<u16>().write_unaligned(value as u16),
                4 => pointer.cast::<u32>().write_unaligned(value as u32),
                8 => pointer.cast::<u64>().write_unaligned(value),
                _ => pointer.write(value as u8),
            }
        }
    }

    /// Does `op` on real memory.
    #[inline]
    pub(crate) fn apply(self, op: Op) -> Effect {
        let read = self.read();
        let wrote = op.result(self, read);
        if let Some(value) = wrote {
            self.write(value);
        }
        Effect {
            read,
            wrote,
            stale: false,
            event: None,
        }
    }

    #[inline]
    pub(crate) fn truncate(self, value: u64) -> u64 {
        value & u64::MAX >> (64 - 8 * self.size)
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Op {
    Load,
    Store(u64),
    Cas {
        old: u64,
        new: u64,
    },
    /// Stores `apply(value, operand)`.
    Rmw {
        name: &'static str,
        apply: fn(u64, u64) -> u64,
        operand: u64,
    },
}

impl Op {
    pub(crate) fn swap(operand: u64) -> Self {
        Self::Rmw {
            name: "xchg",
            apply: |_, new| new,
            operand,
        }
    }

    pub(crate) fn add(operand: u64) -> Self {
        Self::Rmw {
            name: "add",
            apply: u64::wrapping_add,
            operand,
        }
    }

    pub(crate) fn and(operand: u64) -> Self {
        Self::Rmw {
            name: "and",
            apply: |value, mask| value & mask,
            operand,
        }
    }

    pub(crate) fn or(operand: u64) -> Self {
        Self::Rmw {
            name: "or",
            apply: |value, mask| value | mask,
            operand,
        }
    }

    pub(crate) fn xor(operand: u64) -> Self {
        Self::Rmw {
            name: "xor",
            apply: |value, mask| value ^ mask,
            operand,
        }
    }

    /// What it stores, having read `value`.
    #[inline]
    pub(crate) fn result(self, place: Place, value: u64) -> Option<u64> {
        match self {
            Self::Load => None,
            Self::Store(new) => Some(new),
            Self::Cas { old, new } => (place.truncate(old) == value).then_some(new),
            Self::Rmw { apply, operand, .. } => Some(apply(value, operand)),
        }
        .map(|new| place.truncate(new))
    }

    pub(crate) fn operand(self) -> u64 {
        match self {
            Self::Load => 0,
            Self::Store(operand) | Self::Cas { old: operand, .. } | Self::Rmw { operand, .. } => {
                operand
            }
        }
    }
}

/// Whose word an access is to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Data,
    /// A spinlock's or a mutex's, in a lock, a trylock or an unlock.
    Lock,
    /// The checker's own, or a wait queue's.
    Hidden,
}

/// One indivisible, marked access.
#[derive(Clone, Copy)]
pub(crate) struct Access {
    pub(crate) place: Place,
    pub(crate) op: Op,
    pub(crate) order: Order,
    /// The ordering of a compare-and-swap that fails.
    pub(crate) on_failure: Order,
    /// It is a conditional update that will be tried until it succeeds, so a failure shows nothing.
    pub(crate) awaits: bool,
    pub(crate) site: Site,
    pub(crate) role: Role,
    /// Some thread writes the place, and another touches it. The survey fills this in.
    pub(crate) contended: bool,
}

impl Access {
    #[inline]
    pub(crate) fn new(role: Role, place: Place, op: Op, order: Order, site: Site) -> Self {
        Self {
            place,
            op,
            order,
            on_failure: Order::Relaxed,
            awaits: false,
            site,
            role,
            contended: false,
        }
    }

    #[inline]
    pub(crate) fn may_write(&self) -> bool {
        !matches!(self.op, Op::Load)
    }
}

/// What an access did.
#[derive(Clone, Copy)]
pub(crate) struct Effect {
    pub(crate) read: u64,
    pub(crate) wrote: Option<u64>,
    /// Whether a later value had been stored than the one read.
    pub(crate) stale: bool,
    /// The engine's number for the read, if it tracks dependencies.
    pub(crate) event: Option<u32>,
}

/// A value that was read, and what the access would have done with it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Seen {
    pub(crate) place: Place,
    pub(crate) value: u64,
    pub(crate) operand: u64,
}

/// The part of a plain access that falls in one contended location: 1 to 8 bytes of one word.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Piece {
    pub(crate) address: usize,
    pub(crate) len: usize,
    /// Where the location starts: at `address`, unless the piece is only a part of an atomic.
    pub(crate) location: usize,
    /// The whole location's.
    pub(crate) size: usize,
}

/// What a plain access does with its bytes.
pub(crate) enum Transfer<'a> {
    /// They come holding what real memory does, and an engine may change them.
    Read(&'a mut [u8]),
    /// Real memory gets them once the engine has.
    Write(&'a [u8]),
    /// The code under test is about to read real memory itself.
    AnnouncedRead,
    /// The code under test is about to write real memory itself.
    AnnouncedWrite,
    /// A write of what the new block holds, which is in real memory already.
    Allocate(&'a [u8]),
    /// A write that ends the block's life.
    Free,
}

impl Transfer<'_> {
    #[inline]
    pub(crate) fn writes(&self) -> bool {
        !matches!(self, Self::Read(_) | Self::AnnouncedRead)
    }

    /// The same, for `len` of its bytes.
    pub(crate) fn part(&mut self, offset: usize, len: usize) -> Transfer<'_> {
        match self {
            Self::Read(bytes) => Transfer::Read(&mut bytes[offset..][..len]),
            Self::Write(bytes) => Transfer::Write(&bytes[offset..][..len]),
            Self::AnnouncedRead => Transfer::AnnouncedRead,
            Self::AnnouncedWrite => Transfer::AnnouncedWrite,
            Self::Allocate(bytes) => Transfer::Allocate(&bytes[offset..][..len]),
            Self::Free => Transfer::Free,
        }
    }
}

/// Makes the compiler take whatever lies behind `memory`, padding included, as initialized.
#[inline]
pub(crate) fn freeze(memory: *mut u8) {
    // SAFETY: the block has no instruction. The compiler must assume that it wrote the memory.
    unsafe { asm!("/* {0} */", in(reg) memory, options(nostack, preserves_flags)) };
}
