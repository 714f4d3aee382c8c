//! A reader that sleeps. A lost wake-up ends as a deadlock.

use kslots::recorder::Mode::DropNewest;
use kslots_check::Model;
use kslots_support::{model, scenario};

use crate::audited::{Audited, C, Recorder, Rust, audited, bounded};

const SLEEPING: &str =
    "the Rust sleeps after a heavy barrier, and the C looks again after a grace period";

scenario! {
    fn the_write_that_reaches_the_watermark_wakes_the_reader<R: Recorder>() -> Model<Audited<R>> {
        audited::<R>(DropNewest, 2, 0)
            .thread(0, |recorder| recorder.writes(1, 1))
            .thread(1, |recorder| recorder.wait(1))
            .require_path("recorder: wake")
            .require_path("recorder: slept")
            .without_drift(SLEEPING)
    }
}

model! {
    fn a_wake_up_for_one_reader_leaves_no_other_asleep() {
        bounded::<Rust>(DropNewest, 2, 0)
            .thread(0, |recorder| {
                // This leaves an earlier watermark behind.
                recorder.poll(1);
                recorder.writes(1, 2);
            })
            .thread(1, |recorder| recorder.wait(2))
            .require("recorder: slept")
    }
}
