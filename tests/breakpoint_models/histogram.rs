//! A reader beside owners that move.

use std::cell::RefCell;
use std::ptr::null_mut;

use kslots::breakpoint::{Builder, Owner, SlotHistogram};
use kslots_c::breakpoint::Handle;
use kslots_check::{Checked, Model, reached, wait_free};
use kslots_support::placed::Placed;
use kslots_support::scenario;

use crate::API;

const SLOTS: u32 = 3;

/// Owners 0 and 1 are in the first histogram, and owner 2 in the second.
trait TwoHistograms: 'static {
    fn new() -> Self;
    fn move_owner(&self, owner: usize, count: u32);
    fn read(&self, both: bool) -> u32;

    fn move_to(&self, owner: usize, count: u32) {
        wait_free(SLOTS, || self.move_owner(owner, count));
    }

    fn max(&self, both: bool) -> u32 {
        wait_free(4 * SLOTS, || self.read(both))
    }
}

struct Rust {
    owners: [RefCell<Owner<'static, Checked>>; 3],
    histograms: [Placed<SlotHistogram<Checked>, Checked>; 2],
}

impl TwoHistograms for Rust {
    fn new() -> Self {
        let build = |()| Builder::new().platform().build_histogram(SLOTS as usize);
        let histograms = [(); 2].map(|()| Placed::new(build(()).unwrap()));
        let owners = [0, 0, 1].map(|which| RefCell::new(histograms[which].get().owner()));
        Self { owners, histograms }
    }

    fn move_owner(&self, owner: usize, count: u32) {
        self.owners[owner]
            .borrow_mut()
            .move_to(count as usize)
            .unwrap();
    }

    fn read(&self, both: bool) -> u32 {
        let [first, second] = self.histograms.each_ref().map(Placed::get);
        (if both {
            first.max_with(second)
        } else {
            first.max()
        }) as u32
    }
}

struct C {
    owners: [Handle; 3],
    histograms: [Handle; 2],
}

impl TwoHistograms for C {
    fn new() -> Self {
        Self {
            owners: [(); 3].map(|()| (API.new_owner)()),
            histograms: [SLOTS; 2].map(|slots| (API.new_histogram)(slots)),
        }
    }

    fn move_owner(&self, owner: usize, count: u32) {
        // SAFETY: the handles are live.
        let result =
            unsafe { (API.move_owner)(self.histograms[owner / 2], self.owners[owner], count) };
        assert_eq!(result, 0);
    }

    fn read(&self, both: bool) -> u32 {
        let [first, second] = self.histograms;
        // SAFETY: the handles are live.
        unsafe { (API.max)(first, if both { second } else { null_mut() }) }
    }
}

impl Drop for C {
    fn drop(&mut self) {
        for &memory in self.owners.iter().chain(&self.histograms) {
            // SAFETY: nothing uses it after this.
            unsafe { (API.free)(memory) }
        }
    }
}

fn starting_at<H: TwoHistograms>(counts: [u32; 3]) -> Model<H> {
    Model::new("", move || {
        let pair = H::new();
        (0..)
            .zip(counts)
            .for_each(|(owner, count)| pair.move_owner(owner, count));
        pair
    })
}

scenario! {
    /// With a bucket for each count, a scan in either direction would miss it.
    fn a_reader_never_misses_an_owner_that_moves_against_it<H: TwoHistograms>() -> Model<H> {
        starting_at::<H>([1, 0, 0])
            .thread(0, |pair| [3, 1, 2].into_iter().for_each(|count| pair.move_to(0, count)))
            .thread(1, |pair| reached(["missed", "one", "two", "three"][pair.max(false) as usize]))
            .thread(2, |pair| assert_ne!(pair.max(false), 0))
            .finally(|pair| assert_eq!(pair.max(false), 2))
            .require("one")
            .require("three")
    }
}

/// One owner rises to 2 before the other falls from it, so the maximum is always 2.
fn handover<H: TwoHistograms>(rises: usize, falls: usize) -> Model<H> {
    let mut counts = [0; 3];
    counts[falls] = 2;
    let both = rises.max(falls) == 2;
    starting_at::<H>(counts)
        .thread(0, move |pair| {
            pair.move_to(rises, 2);
            pair.move_to(falls, 0);
        })
        .thread(1, move |pair| assert_eq!(pair.max(both), 2))
}

scenario! {
    fn a_reader_never_misses_a_maximum_that_changes_hands<H: TwoHistograms>() -> Model<H> {
        handover(0, 1)
    }
}

scenario! {
    fn a_maximum_that_passes_to_the_first_histogram_is_not_missed<H: TwoHistograms>() -> Model<H> {
        handover(0, 2)
    }
}

scenario! {
    fn a_maximum_that_passes_to_the_second_histogram_is_not_missed<H: TwoHistograms>() -> Model<H> {
        handover(2, 0)
    }
}

scenario! {
    /// The exit must pass on an entry that its thread has only seen, which `smp_wmb()` would not.
    fn a_maximum_that_passes_between_two_threads_is_not_missed<H: TwoHistograms>() -> Model<H> {
        starting_at::<H>([0, 0, 1])
            .thread(0, |pair| pair.move_to(0, 1))
            .thread(1, |pair| {
                if pair.max(false) == 1 {
                    reached("handed over");
                    pair.move_to(2, 0);
                }
            })
            .thread(2, |pair| assert_eq!(pair.max(true), 1))
            .require("handed over")
    }
}

scenario! {
    /// objpool, 2026: an NMI's update nested in another.
    fn a_move_nested_in_a_move_loses_nothing<H: TwoHistograms>() -> Model<H> {
        starting_at::<H>([3, 0, 0])
            .thread(0, |pair| pair.move_to(0, 1))
            .nmi(|pair| {
                pair.move_to(1, 2);
                assert!(pair.max(false) >= 2);
            })
            .thread(1, |pair| assert_ne!(pair.max(false), 0))
            .finally(|pair| assert_eq!(pair.max(false), 2))
    }
}
