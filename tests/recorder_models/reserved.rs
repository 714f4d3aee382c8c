//! A reserved head and its revocation, which only the Rust has. A sequence may be preempted,
//! signalled or migrated between any two of its steps.

use kslots::recorder::Mode::{self, DropNewest, OverwriteOldest};
use kslots_check::Model;
use kslots_support::model;
use kslots_support::recorder::RustRecorder;

use crate::audited::{Audited, Checker, Record, audited, weakly};
use crate::frozen::laps;

/// The set-up's write passes the wrap, and so reserves the one buffer for CPU 0. No later one does.
type Reserving = RustRecorder<Record, Checker<64>>;

fn reserved(mode: Mode, capacity: usize) -> Model<Audited<Reserving>> {
    audited(mode, capacity, 1)
}

model! {
    fn a_writer_on_another_cpu_revokes_the_head_first() {
        weakly::<Reserving>(DropNewest, 4, 1)
            .bound(8)
            .quick_bound(6)
            .thread(0, |recorder| assert!(recorder.write(1)))
            .thread(1, |recorder| assert!(recorder.write(2)))
            .require("recorder: revoke")
            .require("recorder: mark overwritten")
    }
}

model! {
    fn a_sequence_publishes_its_record_to_another_cpu() {
        reserved(DropNewest, 2)
            .thread(0, |recorder| recorder.writes(1, 2))
            .thread(1, |recorder| recorder.read(0, 2))
    }
}

model! {
    fn a_writer_that_migrates_in_mid_write_commits_from_there() {
        reserved(DropNewest, 2)
            .cpus(2)
            .thread(0, |recorder| assert!(recorder.write(1)))
            .migration(1)
            .thread(0, |recorder| recorder.read(0, 2))
            .require("recorder: revoke")
    }
}

model! {
    fn records_pass_a_writer_that_is_frozen_in_or_between_its_sequences() {
        reserved(OverwriteOldest, 2)
            .thread(0, |recorder| assert!(recorder.write(1)))
            .signal(laps(2, 3))
            .require("sequence abandoned")
            .require("recorder: written again")
    }
}
