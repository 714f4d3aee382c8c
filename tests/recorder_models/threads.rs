//! Threads racing one another.

use kslots::recorder::Mode::{DropNewest, OverwriteOldest};
use kslots_check::Model;
use kslots_support::scenario;

use crate::audited::{Audited, C, Recorder, Rust, audited, weakly};

/// Why two writing threads on one CPU have no drift check.
const PREEMPTION: &str = "the C writes with preemption off";

scenario! {
    /// objpool, 2023 and 2026: on weak memory, an entry was read ahead of its index.
    fn a_slot_passes_from_writer_to_reader_and_back<R: Recorder>() -> Model<Audited<R>> {
        audited::<R>(DropNewest, 1, 0)
            .thread(0, |recorder| recorder.writes(1, 3))
            .thread(1, |recorder| recorder.read(0, 2))
            .require_path("recorder: drop")
            .require_path("recorder: drops held back")
    }
}

scenario! {
    fn each_drop_is_told_between_the_records_around_it<R: Recorder>() -> Model<Audited<R>> {
        audited::<R>(DropNewest, 2, 3)
            .thread(0, |recorder| recorder.writes(1, 3))
            .thread(1, |recorder| recorder.read(0, 3))
            .require_path("recorder: drop")
    }
}

scenario! {
    fn a_record_that_is_overwritten_in_mid_read_is_never_torn<R: Recorder>() -> Model<Audited<R>> {
        audited::<R>(OverwriteOldest, 1, 1)
            .thread(0, |recorder| recorder.write_within(1, 24))
            .thread(1, |recorder| recorder.read(0, 2))
            .require_path("recorder: torn copy")
            .require_path("recorder: lapped")
    }
}

scenario! {
    fn a_reader_that_is_lapped_twice_counts_what_it_skips<R: Recorder>() -> Model<Audited<R>> {
        audited::<R>(OverwriteOldest, 2, 3)
            .thread(0, |recorder| recorder.write_within(1, 24))
            .thread(1, |recorder| recorder.read(0, 1))
            .require_path("recorder: torn copy")
            .require_path("recorder: lapped")
    }
}

scenario! {
    fn a_reader_chased_round_the_ring_counts_what_it_skips<R: Recorder>() -> Model<Audited<R>> {
        weakly::<R>(OverwriteOldest, 1, 2)
            .thread(0, |recorder| recorder.writes(1, 2))
            .thread(1, |recorder| recorder.read(0, 1))
            .require_path("recorder: torn copy")
    }
}

scenario! {
    /// heapless#583 and crossbeam#821: a stalled peer made others fail or spin.
    fn writers_with_room_never_wait_or_drop<R: Recorder>() -> Model<Audited<R>> {
        audited::<R>(DropNewest, 2, 0)
            .thread(0, |recorder| assert!(recorder.write(1)))
            .thread(0, |recorder| assert!(recorder.write(2)))
            .require_path("recorder: overtaken")
            .without_drift(PREEMPTION)
    }
}

scenario! {
    fn a_merge_beside_two_writing_cpus_is_sorted<R: Recorder>() -> Model<Audited<R>> {
        audited::<R>(DropNewest, 1, 0)
            .cpus(2)
            // Names serve as times, so the first CPU's record is the later.
            .thread(0, |recorder| recorder.writes(2, 1))
            .thread(1, |recorder| {
                recorder.writes(1, 2);
                recorder.merge();
            })
            .require_path("recorder: drop")
    }
}

scenario! {
    fn times_are_in_order_when_two_threads_share_a_buffer<R: Recorder>() -> Model<Audited<R>> {
        audited::<R>(DropNewest, 2, 0)
            .thread(0, |recorder| {
                recorder.advance_clock();
                recorder.write_coarsely_timed(1);
            })
            .thread(0, |recorder| recorder.write_coarsely_timed(2))
            .require_path("recorder: claim lost")
            .without_drift(PREEMPTION)
    }
}

scenario! {
    fn a_writer_that_migrates_loses_nothing<R: Recorder>() -> Model<Audited<R>> {
        audited::<R>(DropNewest, 2, 0)
            .cpus(2)
            .thread(0, |recorder| recorder.writes(1, 2))
            .migration(1)
            .thread(1, |recorder| recorder.writes(2, 1))
            .require_path("recorder: claim lost")
            .without_drift(PREEMPTION)
    }
}
