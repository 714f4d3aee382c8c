//! The allocators behind one interface, with no memory behind their slots.

use std::convert::Infallible;
use std::hint::black_box;
use std::ops::Range;

use kslots::xol::{Builder, Memory, Xol};

use super::bitmap::Bitmap;
use crate::harness::OURS;

pub(super) const SLOT_SIZE: usize = 128;

/// What x86-64 copies to a slot.
pub(super) type Instruction = [u8; 16];

pub(super) trait Contender: Sync + 'static {
    const NAME: &'static str;

    fn new(slots: usize, cpus: usize) -> Self;

    /// Acquires a slot for `instruction`, gives `run` its address, and releases it.
    fn step(&self, instruction: &[u8], run: impl FnOnce(usize));
}

/// This many slots, whose writes cost nothing.
pub(super) struct NullMemory(usize);

impl Memory for NullMemory {
    type Error = Infallible;

    fn addresses(&self) -> Range<usize> {
        0..self.0 * SLOT_SIZE
    }

    fn write(&self, address: usize, bytes: &[u8]) -> Result<(), Infallible> {
        black_box((address, bytes));
        Ok(())
    }
}

pub(super) type Ours = Xol<NullMemory>;

impl Contender for Ours {
    const NAME: &'static str = OURS;

    fn new(slots: usize, cpus: usize) -> Self {
        let built = Builder::new()
            .cpus(cpus)
            .build(NullMemory(slots), SLOT_SIZE);
        built.expect("the sizes are within the limits")
    }

    #[inline(always)]
    fn step(&self, instruction: &[u8], run: impl FnOnce(usize)) {
        let slot = self.acquire(instruction).expect("the instruction fits");
        run(slot.address());
    }
}

impl<const COUNTED: bool> Contender for Bitmap<COUNTED> {
    const NAME: &'static str = if COUNTED {
        "bitmap and counter"
    } else {
        "bitmap"
    };

    fn new(slots: usize, _: usize) -> Self {
        Self::new(slots)
    }

    #[inline(always)]
    fn step(&self, _: &[u8], run: impl FnOnce(usize)) {
        let slot = self.acquire();
        run(slot * SLOT_SIZE);
        self.release(slot);
    }
}
