//! Handlers that strike inside a call.

use kslots::recorder::Mode::{DropNewest, OverwriteOldest};
use kslots_check::Model;
use kslots_support::scenario;

use crate::audited::{Audited, C, Recorder, Rust, audited};

scenario! {
    /// objpool, 2026: an NMI nested in a put published the put's unwritten entry.
    fn a_nested_write_never_publishes_the_outer_one<R: Recorder>() -> Model<Audited<R>> {
        audited::<R>(DropNewest, 2, 0)
            .thread(0, |recorder| recorder.writes(1, 1))
            .nmi(|recorder| recorder.write_within(2, 20))
            .thread(1, |recorder| recorder.read(0, 2))
            .require_path("recorder: claim lost")
    }
}

scenario! {
    /// perf's ring buffer, 2019: an outer writer published an older head over a nested one's.
    /// The BPF freelist, 2026: with one possible CPU, a nested call spun for ever.
    fn the_head_never_goes_back_under_an_nmi_in_an_irq<R: Recorder>() -> Model<Audited<R>> {
        audited::<R>(DropNewest, 4, 0)
            .thread(0, |recorder| recorder.writes(1, 2))
            .irq(|recorder| recorder.writes(2, 2))
            .nmi(|recorder| recorder.writes(3, 1))
            .require_path("recorder: claim lost")
            .require_path("recorder: drop")
    }
}

scenario! {
    fn handlers_never_overwrite_the_record_that_they_interrupted<R: Recorder>() -> Model<Audited<R>> {
        audited::<R>(OverwriteOldest, 2, 1)
            .thread(0, |recorder| recorder.writes(1, 1))
            .softirq(|recorder| recorder.writes(2, 1))
            .nmi(|recorder| recorder.writes(3, 2))
            .require_path("recorder: claim lost")
            .require_path("recorder: hole skipped")
            .require_path("recorder: drop")
            .require_path("recorder: lapped")
    }
}

scenario! {
    fn handlers_may_lap_the_reader_that_they_interrupted<R: Recorder>() -> Model<Audited<R>> {
        audited::<R>(OverwriteOldest, 2, 2)
            .thread(0, |recorder| recorder.read(0, 3))
            .signal(|recorder| recorder.writes(1, 3))
            .require_path("recorder: overwritten once read")
            .require_path("recorder: torn copy")
    }
}

scenario! {
    fn times_are_in_order_under_an_nmi_in_an_irq<R: Recorder>() -> Model<Audited<R>> {
        audited::<R>(DropNewest, 4, 0)
            .thread(0, |recorder| recorder.write_timed(1))
            .irq(|recorder| recorder.write_timed(2))
            .nmi(|recorder| recorder.write_timed(3))
            .require_path("recorder: claim lost")
            .without_drift("only the Rust, whose writers migrate, fences its clock")
    }
}
