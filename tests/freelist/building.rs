//! Sizes at and past the limits, and a lack of memory.

use std::error::Error as _;
use std::iter;

use kslots::freelist::{BuildError, Builder};
use kslots::platform::Native;
use kslots::{Error, Freelist, MAX_CPUS, MAX_OBJECTS};
use kslots_support::allocator::{Usage, measure, refusing_after};
use kslots_support::drops::Drops;

use crate::{assert_whole, drain, numbered};

fn too_many(value: usize) -> Error {
    Error::OutOfRange {
        what: "capacity",
        value,
        min: 0,
        max: 1 << 24,
    }
}

/// The first list of a process reads the CPU count from a file, which allocates.
fn warm_up() {
    Freelist::<u8>::with_capacity(0).unwrap();
}

#[test]
#[cfg_attr(miri, ignore = "too long for Miri")]
fn a_list_of_capacity_0_is_always_empty() {
    for list in [
        Freelist::with_capacity(0),
        Freelist::from_fn(0, |_| unreachable!()),
        Freelist::try_from_iter([]),
        Builder::new().cpus(MAX_CPUS).build_empty(0),
    ] {
        let list: Freelist<u8> = list.unwrap();
        assert_eq!(list.try_add(7), Err(7));
        assert!(list.try_get().is_none() && list.try_get_on(usize::MAX).is_none());
        assert_eq!(list.try_get_batch(&mut [None, None]), 0);
        assert_eq!(
            (list.capacity(), list.free_estimate(), list.misses()),
            (0, 0, 3)
        );
        assert_eq!(list.into_iter().next(), None);
    }
}

/// On one CPU, the last slot and the stack's depth take all of their bits.
#[test]
#[cfg_attr(miri, ignore = "too long for Miri")]
fn the_largest_capacity_works() {
    let list = Builder::new()
        .cpus(1)
        .build_from_fn(MAX_OBJECTS, |index| index as u32)
        .unwrap();
    assert_eq!(list.free_estimate(), 1 << 24);
    assert_eq!(list.try_add(0), Err(0));
    for _ in 0..2 {
        let held = [(); 64].map(|()| list.try_get().unwrap());
        let ids = std::collections::BTreeSet::from_iter(held.iter().map(|lease| **lease));
        assert_eq!((ids.len(), ids.last()), (64, Some(&((1 << 24) - 1))));
        assert_eq!(list.free_estimate(), (1 << 24) - 64);
    }
}

#[test]
fn a_capacity_past_the_limit_is_refused_before_any_work() {
    warm_up();
    for capacity in [MAX_OBJECTS + 1, u32::MAX as usize, usize::MAX] {
        let (errors, usage) = measure(|| {
            [
                Freelist::<u8>::with_capacity(capacity).err(),
                Freelist::<u8>::from_fn(capacity, |_| unreachable!()).err(),
                Freelist::<u8>::try_from_iter((0..capacity).map(|_| unreachable!())).err(),
            ]
        });
        assert_eq!(
            (errors, usage),
            ([Some(too_many(capacity)); 3], Usage::NONE)
        );
    }
}

#[test]
#[cfg_attr(miri, ignore = "too long for Miri")]
fn the_cpu_count_is_1_to_8192() {
    assert_whole(&numbered::<Native>(8192, 3), &[]);
    let list = numbered::<Native>(8192, 8193);
    assert_eq!(list.try_get_on(8191).as_deref(), Some(&8191));
    for value in [0, 8193, usize::MAX] {
        let error = Error::OutOfRange {
            what: "CPU count",
            value,
            min: 1,
            max: 8192,
        };
        assert_eq!(
            Builder::new().cpus(value).build_empty::<u8>(1).err(),
            Some(error)
        );
    }
}

#[test]
#[cfg_attr(miri, ignore = "too long for Miri")]
fn an_endless_iterator_is_refused() {
    assert_eq!(
        Freelist::try_from_iter(iter::repeat(0u8)).err(),
        Some(too_many(usize::MAX))
    );
    let gives_no_hint = iter::from_fn(|| Some(()));
    assert_eq!(
        Freelist::try_from_iter(gives_no_hint).err(),
        Some(too_many(MAX_OBJECTS + 1))
    );
}

#[test]
fn an_iterator_that_overstates_its_length_gives_a_list_of_its_items() {
    struct Boastful(std::ops::Range<usize>);

    impl Iterator for Boastful {
        type Item = usize;

        fn next(&mut self) -> Option<usize> {
            self.0.next()
        }

        fn size_hint(&self) -> (usize, Option<usize>) {
            (100, Some(100))
        }
    }

    let list = Freelist::try_from_iter(Boastful(0..5)).unwrap();
    assert_eq!(list.capacity(), 5);
    assert_whole(&list, &[]);
}

#[test]
#[cfg(target_pointer_width = "64")]
fn a_size_that_overflows_is_an_error() {
    // Past `isize` but within `usize`; then past `usize`, in one shard or only in their sum.
    for (cpus, capacity) in [
        (1, 1 << 17),
        (1, 1 << 18),
        (1, MAX_OBJECTS),
        (4096, 1 << 18),
        (8191, MAX_OBJECTS),
    ] {
        let list = Builder::new()
            .cpus(cpus)
            .build_empty::<[u8; 1 << 46]>(capacity);
        assert_eq!(
            list.err(),
            Some(Error::SizeOverflow),
            "{capacity} on {cpus} CPUs"
        );
    }
}

#[test]
fn each_refused_allocation_is_an_error_and_leaks_nothing() {
    warm_up();
    let builds: [fn() -> _; 4] = [
        || Freelist::<u64>::with_capacity(100),
        || Freelist::from_fn(100, |_| 0),
        || Freelist::try_from_iter(0..100),
        || Freelist::try_from_iter((0..100).filter(|_| true)),
    ];
    for build in builds {
        let requests = measure(build).1.requests;
        assert!(requests > 0);
        for grants in 0..requests {
            let (error, usage) = measure(|| refusing_after(grants, build).err());
            assert!(
                matches!(error, Some(Error::OutOfMemory { bytes: 1.. })),
                "{error:?}"
            );
            assert_eq!(usage.kept, 0);
        }
    }
}

#[test]
fn running_out_of_memory_drops_each_of_an_iterators_items_once() {
    warm_up();
    for grants in 0..2 {
        let drops = Drops::default();
        let objects = Vec::from_iter((0..20).map(|_| drops.make()));
        assert!(refusing_after(grants, || Freelist::try_from_iter(objects)).is_err());
        assert_eq!(drops.counts(), [1; 20]);
    }
}

#[test]
fn nodes_that_the_caller_owns_stay_where_they_are() {
    let mut nodes = [0u32; 21];
    let list = Freelist::with_capacity(20).unwrap();
    let refused = Vec::from_iter(nodes.iter_mut().filter_map(|node| list.try_add(node).err()));
    assert_eq!(refused.len(), 1);
    drain(&list).iter_mut().for_each(|lease| ***lease += 1);
    drop(list);
    assert_eq!((&nodes[..20], nodes[20]), (&[1; 20][..], 0));
}

#[test]
fn an_error_names_its_cause() {
    let message = "capacity 16777217 is outside the limits of 0 to 16777216";
    assert_eq!(too_many(MAX_OBJECTS + 1).to_string(), message);
    let error = Freelist::try_from_fn(MAX_OBJECTS + 1, u8::try_from).unwrap_err();
    assert_eq!(error, BuildError::List(too_many(MAX_OBJECTS + 1)));
    assert_eq!(error.to_string(), message);

    let error = Freelist::try_from_fn(300, u8::try_from).unwrap_err();
    assert_eq!(error.to_string(), "object 256 could not be made");
    assert!(error.source().unwrap().is::<std::num::TryFromIntError>());
}
