//! Records of mixed lengths.

use kslots::recorder::Mode::{DropNewest, OverwriteOldest};
use kslots_check::Model;
use kslots_support::scenario;

use crate::audited::{Audited, CMixed, Recorder, RustMixed, audited, weakly};
use crate::frozen::laps;

/// Why these have no drift check.
const CALLS: &str =
    "the C reads in place with a call for each record, and the Rust with one for all";

scenario! {
    fn a_record_runs_on_past_the_end_of_the_ring<R: Recorder = RustMixed, CMixed>() -> Model<Audited<R>> {
        audited::<R>(DropNewest, 2, 0)
            .thread(0, |recorder| recorder.writes(1, 4))
            .thread(1, |recorder| recorder.read(0, 2))
            .require_path("recorder: drop")
            .without_drift(CALLS)
    }
}

scenario! {
    fn records_of_mixed_lengths_find_the_gaps_beside_a_frozen_one<R: Recorder = RustMixed, CMixed>() -> Model<Audited<R>> {
        audited::<R>(DropNewest, 4, 0)
            .thread(0, |recorder| (0..2).for_each(|_| assert!(recorder.write(1))))
            .nmi(laps(2, 9))
            .require_path("recorder: padding used")
            .require_path("recorder: hole skipped")
            .require_path("recorder: written again")
            .without_drift(CALLS)
    }
}

scenario! {
    fn a_length_that_is_overwritten_in_mid_read_misleads_nobody<R: Recorder = RustMixed, CMixed>() -> Model<Audited<R>> {
        audited::<R>(OverwriteOldest, 2, 2)
            .thread(0, |recorder| recorder.writes(1, 1))
            .thread(1, |recorder| recorder.read(0, 1))
            .require_path("recorder: torn copy")
            .without_drift(CALLS)
    }
}

scenario! {
    fn a_writer_that_is_lapped_as_it_overwrites_miscounts_nothing<R: Recorder = RustMixed, CMixed>() -> Model<Audited<R>> {
        audited::<R>(OverwriteOldest, 8, 6)
            .thread(0, |recorder| recorder.writes(1, 2))
            .nmi(|recorder| {
                recorder.writes(2, 8);
                recorder.dump(2);
            })
            .require_path("recorder: hole skipped")
            .without_drift(CALLS)
    }
}

scenario! {
    /// The set-up fills the ring, spare granule and all. The outer record takes one granule and the
    /// inner three, so the tail may move twice with no barrier in between.
    fn a_reader_that_skips_the_spare_never_pairs_a_count_with_an_older_tail<R: Recorder = RustMixed<42>, CMixed<42>>() -> Model<Audited<R>> {
        weakly::<R>(OverwriteOldest, 8, 5)
            .thread(0, |recorder| recorder.writes(1, 1))
            .nmi(|recorder| recorder.writes(3, 1))
            .thread(1, |recorder| recorder.read(0, 0))
            .bound(4)
            .quick_bound(3)
    }
}
