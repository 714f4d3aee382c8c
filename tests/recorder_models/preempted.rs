//! Writers that preempt one another, as only the Rust's do, and readers that wait for one another.

use kslots::recorder::Mode::{DropNewest, OverwriteOldest};
use kslots_support::model;

use crate::audited::{Rust, RustMixed, bounded};

model! {
    fn two_writers_and_a_reader_share_one_slot() {
        bounded::<Rust>(DropNewest, 1, 1)
            .thread(0, |recorder| recorder.writes(1, 1))
            .thread(0, |recorder| recorder.writes(2, 1))
            .thread(1, |recorder| recorder.read(0, 1))
            .require("recorder: claim lost")
            .require("recorder: drop")
    }
}

model! {
    /// argobots#178: a stalled claim succeeded after others had gone round.
    fn a_writer_that_stalls_for_a_lap_claims_no_old_slot() {
        bounded::<Rust>(OverwriteOldest, 2, 0)
            .thread(0, |recorder| recorder.writes(1, 1))
            .thread(0, |recorder| recorder.writes(2, 4))
            .require("recorder: claim lost")
            .require("recorder: hole skipped")
    }
}

model! {
    fn two_writers_overwrite_one_slot_under_a_reader() {
        bounded::<Rust>(OverwriteOldest, 1, 0)
            .thread(0, |recorder| recorder.writes(1, 1))
            .thread(0, |recorder| recorder.writes(2, 1))
            .thread(1, |recorder| recorder.read(0, 1))
            .require("recorder: torn copy")
            .require("recorder: drop")
    }
}

model! {
    fn a_hole_is_used_again_only_once_its_writer_is_done() {
        bounded::<RustMixed>(DropNewest, 3, 0)
            .thread(0, |recorder| recorder.writes(1, 1))
            .thread(0, |recorder| {
                for _ in 0..3 {
                    recorder.writes(2, 1);
                    recorder.read(0, usize::MAX);
                }
            })
            .require("recorder: hole skipped")
    }
}

model! {
    fn two_readers_never_get_the_same_record() {
        bounded::<Rust>(DropNewest, 2, 2)
            .thread(1, |recorder| recorder.read_shared(0, 1))
            .thread(2, |recorder| recorder.read_shared(0, 1))
    }
}
