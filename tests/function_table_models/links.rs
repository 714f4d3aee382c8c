//! Traced calls against attach and detach.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use kslots_check::{Model, lock_free, reached};
use kslots_support::function_table::{CLinks, Event, Links, RustLinks};

use crate::widths::{CheckedC, Narrowed, at_each_width};
use crate::{GRACE, model};

type Rust<const WIDTH: usize> = RustLinks<Narrowed<WIDTH>>;
type C<const WIDTH: usize> = CLinks<CheckedC<WIDTH>>;

struct Traced<L: Links> {
    attached: [Cell<Option<L::Link>>; 2],
    links: L,
    /// Each link's entries and exits. Only the calling thread and the final check use them.
    counts: Arc<[[AtomicU64; 2]; 2]>,
}

impl<L: Links> Traced<L> {
    fn try_attach(&self, number: usize, entry_only: bool) -> bool {
        let counts = Arc::clone(&self.counts);
        let listener = move |event, _, cookie, _| {
            assert_eq!(cookie, number as u64 + 100);
            let [entries, exits] = &counts[number];
            entries.fetch_add((event == Event::Entry).into(), Relaxed);
            exits.fetch_add(
                (event
                    == if entry_only {
                        Event::Entry
                    } else {
                        Event::Exit
                    })
                .into(),
                Relaxed,
            );
            0
        };
        let link = self
            .links
            .attach(entry_only, Box::new(listener), &[(8, number as u64 + 100)]);
        link.map(|link| self.attached[number].set(Some(link)))
            .is_ok()
    }

    fn detach(&self, number: usize) {
        self.attached[number].set(None);
    }

    fn call(&self) {
        self.call_by(None);
    }

    fn call_by(&self, index: Option<u32>) {
        assert_eq!(lock_free(|| self.links.call(index, 8, || 7)), 7);
        reached(if self.entries(0) == 0 {
            "not traced"
        } else {
            "traced"
        });
    }

    fn entries(&self, number: usize) -> u64 {
        self.counts[number][0].load(Relaxed)
    }

    /// Every call left under the links that it entered under, and each link is released.
    fn audit(&self) {
        (0..2).for_each(|number| self.detach(number));
        assert_eq!((self.links.reap(), Arc::strong_count(&self.counts)), (0, 1));
        assert!(
            self.counts
                .iter()
                .all(|[entries, exits]| entries.load(Relaxed) == exits.load(Relaxed))
        );
    }
}

/// One function, with a link for each flag, which says whether it has only an entry handler.
fn traced<L: Links>(entry_only: &'static [bool]) -> Model<Traced<L>> {
    let setup = move || {
        let traced = Traced {
            attached: Default::default(),
            links: L::new(),
            counts: Arc::default(),
        };
        for (number, &entry_only) in entry_only.iter().enumerate() {
            assert!(traced.try_attach(number, entry_only));
        }
        traced
    };
    model(setup).finally(Traced::audit)
}

at_each_width! {
    fn a_call_leaves_under_a_link_that_is_detached_meanwhile<L: Links>() -> Model<Traced<L>> {
        traced::<L>(&[false])
            .thread(0, |traced| traced.detach(0))
            .thread(1, Traced::call)
            .require("traced")
            .require("not traced")
            .require_path("function table: still pinned")
            .without_drift(GRACE)
    }
}

at_each_width! {
    fn a_call_leaves_under_two_links_though_one_is_detached_meanwhile<L: Links>() -> Model<Traced<L>> {
        traced::<L>(&[false, false])
            .thread(0, |traced| traced.detach(0))
            .thread(1, Traced::call)
            .finally(|traced| assert_eq!(traced.entries(1), 1))
            .require("not traced")
            .require_path("function table: still pinned")
            .without_drift(GRACE)
    }
}

at_each_width! {
    fn a_link_with_no_pins_outlives_its_entry_handler<L: Links>() -> Model<Traced<L>> {
        traced::<L>(&[true, true])
            .thread(0, |traced| traced.detach(0))
            .thread(1, Traced::call)
            .finally(|traced| assert_eq!(traced.entries(1), 1))
            .require("traced")
            .require("not traced")
            .without_drift(GRACE)
    }
}

at_each_width! {
    fn attaching_a_second_link_never_hides_the_first<L: Links>() -> Model<Traced<L>> {
        traced::<L>(&[false])
            .thread(0, |traced| assert!(traced.try_attach(1, false)))
            .thread(1, Traced::call)
            .finally(|traced| assert_eq!(traced.entries(0), 1))
    }
}

at_each_width! {
    fn a_call_by_index_finds_a_new_link_whole<L: Links>() -> Model<Traced<L>> {
        traced::<L>(&[])
            .thread(0, |traced| assert!(traced.try_attach(0, true)))
            .thread(1, |traced| traced.call_by(Some(0)))
            .require("traced")
            .require("not traced")
    }
}

at_each_width! {
    fn a_sole_entry_handlers_link_outlives_a_call_by_index<L: Links>() -> Model<Traced<L>> {
        traced::<L>(&[true])
            .thread(0, |traced| traced.detach(0))
            .thread(1, |traced| traced.call_by(Some(0)))
            .require("traced")
            .require("not traced")
            .without_drift(GRACE)
    }
}

at_each_width! {
    fn a_failed_attach_runs_no_handler<L: Links>() -> Model<Traced<L>> {
        let failed = Arc::new(AtomicU64::new(0));
        let noted = Arc::clone(&failed);
        traced::<L>(&[])
            .thread(0, move |traced| noted.store((!traced.try_attach(0, false)).into(), Relaxed))
            .allocation_failure()
            .thread(1, Traced::call)
            .finally(move |traced| assert!(failed.load(Relaxed) + traced.entries(0) <= 1))
            .require("traced")
            .without_drift("the two make different allocations")
    }
}

at_each_width! {
    fn a_call_that_migrates_keeps_its_link_pinned<L: Links>() -> Model<Traced<L>> {
        traced::<L>(&[false])
            .thread(0, |traced| traced.detach(0))
            .thread(1, Traced::call)
            .migration(2)
            .require_path("function table: still pinned")
            .without_drift("the two read the CPU number at different steps")
    }
}

at_each_width! {
    fn an_nmi_in_a_call_is_traced_or_counted_as_missed<L: Links>() -> Model<Traced<L>> {
        traced::<L>(&[false])
            .thread(0, Traced::call)
            .nmi(Traced::call)
            .finally(|traced| assert_eq!(traced.entries(0) + traced.links.missed(), 2))
            .without_drift("the C has a recursion flag for each context, and the Rust for each caller")
    }
}

at_each_width! {
    fn an_nmi_at_any_step_of_a_detach_makes_a_whole_call<L: Links>() -> Model<Traced<L>> {
        traced::<L>(&[false, true])
            .thread(0, |traced| (0..2).for_each(|number| traced.detach(number)))
            .nmi(Traced::call)
            .require("traced")
            .require("not traced")
    }
}

at_each_width! {
    #[ignore = "deep tier"]
    fn two_calls_survive_a_detach_and_an_attach<L: Links>() -> Model<Traced<L>> {
        traced::<L>(&[false])
            .thread(0, |traced| {
                traced.detach(0);
                assert!(traced.try_attach(1, false));
                traced.detach(1);
            })
            .thread(1, |traced| (0..2).for_each(|_| traced.call()))
            .without_drift(GRACE)
    }
}

at_each_width! {
    fn a_link_outlives_a_call_whose_caller_has_moved_on<L: Links>() -> Model<Traced<L>> {
        traced::<L>(&[true])
            .thread(0, |traced| traced.detach(0))
            .thread(1, |traced| {
                traced.call();
                traced.links.call(None, 16, || 0);
            })
            .require("traced")
            .without_drift(GRACE)
    }
}
