//! A writer that is frozen at each step in turn, for as long as the handler that struck it goes on.

use kslots::recorder::Mode::{DropNewest, OverwriteOldest};
use kslots_check::Model;
use kslots_support::scenario;

use crate::audited::{Audited, C, Recorder, Rust, audited, weakly};

/// Writes a record and finds it in a dump, again and again.
pub fn laps<R: Recorder>(writer: usize, times: usize) -> impl Fn(&Audited<R>) {
    move |recorder| {
        for _ in 0..times {
            assert!(recorder.write(writer));
            recorder.dump(writer);
        }
    }
}

scenario! {
    fn records_pass_a_frozen_writer_lap_after_lap<R: Recorder>() -> Model<Audited<R>> {
        audited::<R>(DropNewest, 2, 0)
            .thread(0, |recorder| (0..2).for_each(|_| assert!(recorder.write(1))))
            .nmi(|recorder| {
                recorder.read(0, usize::MAX);
                laps(2, 4)(recorder);
            })
            .require_path("recorder: hole skipped")
            .require_path("recorder: written again")
    }
}

scenario! {
    fn a_dump_over_two_frozen_writers_has_the_newest_record<R: Recorder>() -> Model<Audited<R>> {
        audited::<R>(OverwriteOldest, 4, 0)
            .thread(0, |recorder| assert!(recorder.write(1)))
            .irq(|recorder| assert!(recorder.write(2)))
            .nmi(|recorder| {
                (0..3).for_each(|_| assert!(recorder.write(3)));
                recorder.dump(3);
            })
            .require_path("recorder: hole skipped")
            .require_path("recorder: written again")
    }
}

scenario! {
    fn a_reader_elsewhere_takes_an_overtaken_record_or_steps_over_it<R: Recorder>() -> Model<Audited<R>> {
        audited::<R>(DropNewest, 2, 0)
            .thread(0, |recorder| recorder.writes(1, 1))
            .nmi(|recorder| assert!(recorder.write(2)))
            .thread(1, |recorder| recorder.read(0, 1))
            .require_path("recorder: stepped over")
            .require_path("recorder: written again")
    }
}

scenario! {
    fn a_reader_elsewhere_and_a_writer_both_step_over_a_frozen_record<R: Recorder>() -> Model<Audited<R>> {
        weakly::<R>(OverwriteOldest, 1, 0)
            .thread(0, |recorder| recorder.writes(1, 1))
            .nmi(|recorder| recorder.writes(2, 1))
            .thread(1, |recorder| recorder.read(0, 1))
            .require_path("recorder: stepped over")
            .require_path("recorder: descriptor emptied")
            .require_path("recorder: drop")
    }
}

scenario! {
    fn a_timed_record_that_is_written_again_is_in_order<R: Recorder>() -> Model<Audited<R>> {
        audited::<R>(DropNewest, 2, 0)
            .thread(0, |recorder| recorder.write_timed(1))
            .nmi(|recorder| {
                recorder.write_timed(2);
                recorder.dump(2);
            })
            .require_path("recorder: written again")
            .without_drift("only the Rust, whose writers migrate, fences its clock")
    }
}

scenario! {
    fn a_descriptor_is_emptied_once_the_tail_has_passed_it<R: Recorder>() -> Model<Audited<R>> {
        audited::<R>(OverwriteOldest, 2, 0)
            .thread(0, |recorder| recorder.writes(1, 4))
            .nmi(|recorder| recorder.writes(2, 2))
            .require_path("recorder: written again")
            .require_path("recorder: descriptor emptied")
    }
}
