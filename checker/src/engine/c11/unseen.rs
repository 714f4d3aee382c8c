//! Writes that the code makes behind the checker's back, as through std's atomics.
//!
//! The model's state, and each of the checker's boxes, is compared with a copy whenever a thread is
//! about to synchronize. What has changed counts as a plain write by that thread.

use std::ops::Range;

use crate::data::Place;
use crate::state::arena::{Arena, Purpose};

#[derive(Default)]
pub(super) struct Copies {
    /// Each block's number, and where its copy starts.
    blocks: Vec<(usize, usize)>,
    bytes: Vec<u8>,
    /// How many of the arena's blocks have been looked at.
    known: usize,
}

impl Copies {
    pub(super) fn clear(&mut self) {
        self.blocks.clear();
        self.bytes.clear();
        self.known = 0;
    }

    /// The bytes that have changed since the last call. A block that `is_closed` has not.
    pub(super) fn compare(
        &mut self,
        arena: &Arena,
        is_closed: impl Fn(usize) -> bool,
    ) -> Vec<Range<usize>> {
        let mut found = Vec::<Range<usize>>::new();
        for &(index, copy) in &self.blocks {
            let (block, now) = (&arena.blocks[index], arena.contents(index));
            let copy = &mut self.bytes[copy..][..now.len()];
            if block.freed_by.is_some() || is_closed(block.start) || copy == now {
                continue;
            }
            if block.purpose == Purpose::Shared {
                // Each use of an `Arc` reads its first byte, which stands for all.
                found.push(block.start..block.start + 1);
            } else {
                let changed = (0..now.len()).filter(|&offset| copy[offset] != now[offset]);
                for address in changed.map(|offset| block.start + offset) {
                    match found.last_mut().filter(|last| last.end == address) {
                        Some(last) => last.end += 1,
                        None => found.push(address..address + 1),
                    }
                }
            }
            copy.copy_from_slice(now);
        }
        for index in self.known..arena.blocks.len() {
            if arena.blocks[index].purpose.is_watched() {
                self.blocks.push((index, self.bytes.len()));
                self.bytes.extend_from_slice(arena.contents(index));
            }
        }
        self.known = arena.blocks.len();
        found
    }

    /// The checker itself has written `place`.
    pub(super) fn accept(&mut self, arena: &Arena, place: Place) {
        for &(index, copy) in &self.blocks {
            let (block, size) = (&arena.blocks[index], place.size());
            let offset = place.address().wrapping_sub(block.start);
            if offset < block.size && size <= block.size - offset {
                let value = place.read().to_le_bytes();
                self.bytes[copy + offset..][..size].copy_from_slice(&value[..size]);
            }
        }
    }
}
