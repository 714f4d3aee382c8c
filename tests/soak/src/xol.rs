//! Fewer slots than threads, so threads sleep for them, and handlers may find none.

use std::convert::Infallible;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use kslots::xol::{AcquireError, Memory, Xol};

use crate::{Context, Count, sum};

const BASE: usize = 0x7000;
const SLOT_SIZE: usize = size_of::<u64>();

#[derive(Default)]
pub struct Tally {
    acquired: Count,
    refused: Count,
}

impl Tally {
    pub fn operations(&self) -> u64 {
        2 * self.acquired.get() + self.refused.get()
    }
}

/// Each slot's bytes, and a count of uses that two holders would spoil.
struct Page(Vec<(AtomicU64, Count)>);

impl Page {
    fn slot(&self, address: usize) -> &(AtomicU64, Count) {
        &self.0[(address - BASE) / SLOT_SIZE]
    }
}

impl Memory for Page {
    type Error = Infallible;

    fn addresses(&self) -> Range<usize> {
        BASE..BASE + self.0.len() * SLOT_SIZE
    }

    fn write(&self, address: usize, bytes: &[u8]) -> Result<(), Infallible> {
        let word = u64::from_ne_bytes(bytes.try_into().unwrap());
        self.slot(address).0.store(word, Relaxed);
        Ok(())
    }
}

pub struct Soak(Xol<Page>);

impl Soak {
    pub fn new(slots: usize) -> Self {
        let page = Page((0..slots).map(|_| Default::default()).collect());
        Self(Xol::new(page, SLOT_SIZE).unwrap())
    }

    pub fn step(&self, context: &Context, random: u64, may_sleep: bool) {
        let word = random >> 8 & 3;
        let slot = match may_sleep {
            true => self.0.acquire(&word.to_ne_bytes()),
            false => self.0.try_acquire(&word.to_ne_bytes()),
        };
        let slot = match slot {
            Err(AcquireError::Full) if !may_sleep => return context.xol.refused.add(1),
            slot => slot.unwrap(),
        };
        let (bytes, uses) = self.0.memory().slot(slot.address());
        uses.add(1);
        context.xol.acquired.add(1);
        assert_eq!(bytes.load(Relaxed), word, "a slot holds other bytes");
    }

    pub fn audit(&self, contexts: &[Context]) -> String {
        let (slots, counts) = (&self.0.memory().0, self.0.counts());
        let acquired = sum(contexts, |context| context.xol.acquired.get());
        assert_eq!(slots.iter().map(|slot| slot.1.get()).sum::<u64>(), acquired);
        assert_eq!(counts.hits + counts.writes, acquired);
        assert_eq!(self.0.free_estimate(), slots.len(), "a slot is lost");
        let (slots, waits) = (slots.len(), counts.waits);
        format!("{slots} slots are back, and counted all {acquired} acquires; {waits} waits")
    }
}
