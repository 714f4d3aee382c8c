//! Records of no bytes, which leave a reader so few stale values that a longer story can be checked.

use std::cell::Cell;

use kslots::recorder::Event;
use kslots::recorder::Mode::OverwriteOldest;
use kslots_check::{Engine, Model, unwatched};
use kslots_support::recorder::{CRecorder, RustRecorder, Subject};
use kslots_support::scenario;

use crate::audited::Checker;

type Rust = RustRecorder<(), Checker>;
type C = CRecorder<(), Checker>;

trait Recorder: Subject<()> {
    const WEAK: Engine;
}

impl Recorder for Rust {
    const WEAK: Engine = Engine::C11;
}

impl Recorder for C {
    const WEAK: Engine = Engine::Lkmm;
}

/// A recorder, and how many records it has delivered or reported lost.
type Counted<R> = (R, Box<Cell<u64>>);

fn read<R: Recorder>((recorder, total): &Counted<R>, most: usize) {
    recorder.drain(0, most, |event| match event {
        Event::Record { .. } => total.update(|total| total + 1),
        Event::Lost { count, .. } => total.update(|total| total + count),
    });
}

scenario! {
    fn a_reader_elsewhere_never_takes_a_former_hole_for_a_record<R: Recorder>() -> Model<Counted<R>> {
        Model::new("", || (R::new(2, OverwriteOldest), unwatched(Box::default)))
            .cpus(1)
            .thread(0, |(recorder, _): &Counted<R>| assert!(recorder.write(())))
            .nmi(|(recorder, _)| (0..2).for_each(|_| assert!(recorder.write(()))))
            .thread(1, |counted| read(counted, 1))
            .finally(|counted| {
                read(counted, usize::MAX);
                assert_eq!(counted.1.get(), 3);
            })
            .require_path("recorder: hole skipped")
            .require_path("recorder: descriptor emptied")
            .only(R::WEAK)
            .bound(7)
            .quick_bound(if R::WEAK == Engine::C11 { 5 } else { 6 })
            .without_drift("it has too many schedules")
    }
}
