//! However a list ends, each value is dropped once.

use std::mem;
use std::sync::Arc;

use kslots::freelist::{BuildError, Builder};
use kslots::{Freelist, StaticFreelist};
use kslots_support::allocator::measure;
use kslots_support::drops::{Drops, Tracked, expect_planned_panic, planned_panic};

use crate::drain;

/// On two CPUs, enough to fill the home cells and reach the stacks.
const COUNT: usize = 22;

fn allocated(drops: &Drops) -> Freelist<Tracked<'_>> {
    Builder::new()
        .cpus(2)
        .build_from_fn(COUNT, |_| drops.make())
        .unwrap()
}

fn fixed(drops: &Drops) -> StaticFreelist<Tracked<'_>, 2, { COUNT / 2 }> {
    StaticFreelist::new([(); 2].map(|()| std::array::from_fn(|_| drops.make())))
}

const ENDINGS: [fn(&Drops); 7] = [
    |drops| drop(allocated(drops)),
    |drops| drop(allocated(drops).into_iter()),
    |drops| allocated(drops).into_iter().take(5).for_each(drop),
    |drops| drain(&allocated(drops)).into_iter().for_each(mem::forget),
    |drops| drop(fixed(drops)),
    |drops| fixed(drops).into_objects().take(5).for_each(drop),
    |drops| mem::forget(fixed(drops).try_get_on(1)),
];

#[test]
fn every_ending_drops_each_value_once() {
    for end in ENDINGS {
        let drops = Drops::default();
        end(&drops);
        assert_eq!(drops.counts(), [1; COUNT]);
    }
}

/// As in rtrb#185.
#[test]
fn a_destructor_that_panics_midway_drops_each_value_once_and_frees_the_list() {
    drop(allocated(&Drops::default()));
    for end in ENDINGS {
        for id in (0..COUNT).step_by(if cfg!(miri) { 10 } else { 1 }) {
            let ((), usage) = measure(|| {
                let drops = Drops::panicking_at(id);
                expect_planned_panic(|| end(&drops));
                assert_eq!(drops.counts(), [1; COUNT]);
            });
            assert_eq!(usage.kept, 0);
        }
    }
}

#[test]
fn a_constructor_that_panics_drops_what_was_made_once() {
    for made in 0..COUNT {
        let drops = Drops::default();
        let make = |index| {
            if index < made {
                drops.make()
            } else {
                planned_panic()
            }
        };
        expect_planned_panic(|| drop(Freelist::from_fn(COUNT, make)));
        expect_planned_panic(|| drop(Freelist::try_from_iter((0..COUNT).map(make))));
        assert_eq!(drops.counts(), vec![1; 2 * made]);
    }
}

#[test]
fn a_constructor_that_fails_is_not_called_again_and_drops_what_was_made_once() {
    for made in 0..COUNT {
        let drops = Drops::default();
        let list = Freelist::try_from_fn(COUNT, |index| {
            if index == made {
                Err("no")
            } else {
                Ok(drops.make())
            }
        });
        assert_eq!(
            list.err(),
            Some(BuildError::Object {
                index: made,
                source: "no"
            })
        );
        assert_eq!(drops.counts(), vec![1; made]);
    }
}

#[test]
fn a_partly_filled_list_drops_only_what_was_added() {
    for added in 0..=COUNT {
        let drops = Drops::default();
        let allocated = Builder::new().cpus(3).build_empty(COUNT).unwrap();
        let fixed = StaticFreelist::<_, 3, 10>::empty();
        for _ in 0..added {
            allocated.try_add(drops.make()).unwrap();
            fixed.try_add(drops.make()).unwrap();
        }
        drop((allocated, fixed));
        assert_eq!(drops.counts(), vec![1; 2 * added]);
    }
}

#[test]
fn a_holder_that_panics_puts_its_objects_back_undropped() {
    let drops = Drops::default();
    let list = allocated(&drops);
    expect_planned_panic(|| {
        let _held = drain(&list);
        planned_panic();
    });
    assert_eq!(
        (list.free_estimate(), drops.counts()),
        (COUNT, vec![0; COUNT])
    );
}

#[test]
#[expect(
    clippy::arc_with_non_send_sync,
    reason = "one thread is enough to count drops"
)]
fn the_last_arc_lease_ends_the_list() {
    let drops = Drops::default();
    let list = Arc::new(allocated(&drops));
    let mut held = Vec::from_iter((0..COUNT).map(|_| list.try_get_arc().unwrap()));
    drop(list);
    held.truncate(1);
    assert_eq!(drops.counts(), [0; COUNT]);
    drop(held);
    assert_eq!(drops.counts(), [1; COUNT]);
}
