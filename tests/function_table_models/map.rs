//! Lookups against a writer.

use kslots_check::{Model, reached, wait_free};
use kslots_support::function_table::{CMap, RustMap};

use crate::widths::{CheckedC, Map, Narrowed, at_each_width};
use crate::{GRACE, model};

pub type Rust<const WIDTH: usize> = RustMap<Narrowed<WIDTH>, true>;
type Unregistered<const WIDTH: usize> = RustMap<Narrowed<WIDTH>, false>;
pub type C<const WIDTH: usize> = CMap<CheckedC<WIDTH>>;

/// The guard, the generation, 8 words of tags and a value.
const MOST_STEPS: u32 = 16;

/// A table of these addresses, each with itself as its value.
pub fn table<M: Map>(addresses: &'static [usize]) -> Model<M> {
    model(move || {
        let map = M::new(0);
        insert(&map, addresses);
        map.synchronize();
        map
    })
}

/// Under the seed 0, in a new table, the first four start in one group.
const ADDRESSES: [usize; 6] = [8, 16, 24, 32, 40, 48];

/// As many addresses as a new table has room for, and `more`.
fn beyond_full<M: Map>(more: usize) -> &'static [usize] {
    &ADDRESSES[..2 * M::WIDTH + more]
}

/// A table that the next new address makes grow.
fn full<M: Map>() -> Model<M> {
    table(beyond_full::<M>(0))
}

/// An address that no full table has.
const NEW: usize = 40;

pub fn insert(map: &impl Map, addresses: &[usize]) {
    let entries: Vec<_> = addresses
        .iter()
        .map(|&address| (address, address as u64))
        .collect();
    map.insert(&entries).unwrap();
}

pub fn get(map: &impl Map, index: Option<u32>, address: usize) -> Option<u64> {
    wait_free(MOST_STEPS, || map.get(index, address))
}

pub fn find_8(map: &impl Map) {
    assert_eq!(get(map, None, 8), Some(8));
}

/// The address may be absent, or have its first value or its replacement, but never another's.
pub fn check_lookup(map: &impl Map, index: Option<u32>, address: usize) {
    reached(match get(map, index, address) {
        None => "absent",
        Some(value) if value == address as u64 => "found",
        Some(value) if value == address as u64 + 1 => "replaced",
        Some(value) => panic!("{address} has the value {value}"),
    });
}

pub fn replace_8(map: &impl Map) {
    map.replace(&[(8, 9)]).unwrap();
    map.synchronize();
}

at_each_width! {
    /// objpool, 2023: on weak memory, an entry must not be read ahead of what announces it.
    fn an_inserted_function_is_seen_whole_or_not_at_all<M: Map>() -> Model<M> {
        table::<M>(&[8])
            .thread(0, |map| insert(map, &[16]))
            .thread(1, |map| check_lookup(map, None, 16))
            .require("absent")
            .require("found")
    }
}

at_each_width! {
    fn a_function_found_by_index_is_seen_whole<M: Map>() -> Model<M> {
        table::<M>(&[8])
            .thread(0, |map| insert(map, &[16]))
            .thread(1, |map| check_lookup(map, Some(1), 16))
            .require("absent")
            .require("found")
    }
}

at_each_width! {
    fn a_replaced_value_is_never_missed_or_freed_early<M: Map>() -> Model<M> {
        table::<M>(&[8])
            .thread(0, replace_8)
            .thread(1, |map| (0..2).for_each(|_| assert!(matches!(get(map, None, 8), Some(8 | 9)))))
            .without_drift(GRACE)
    }
}

at_each_width! {
    fn an_unregistered_reader_keeps_a_value_alive<M: Map = Unregistered, C>() -> Model<M> {
        table::<M>(&[8])
            .thread(0, replace_8)
            .thread(1, |map| check_lookup(map, None, 8))
            .migration(0)
            .require("found")
            .require("replaced")
            .without_drift(GRACE)
    }
}

at_each_width! {
    fn a_removal_that_is_refused_memory_frees_nothing_early<M: Map>() -> Model<M> {
        table::<M>(&[8, 16])
            .thread(0, |map| map.remove(&[8]).unwrap())
            .allocation_failure()
            .thread(1, |map| check_lookup(map, None, 8))
            .require_path("function table: removed without memory")
            .without_drift("the C's caller frees the entries")
    }
}

at_each_width! {
    fn a_key_is_never_missed_while_the_table_grows<M: Map>() -> Model<M> {
        full::<M>()
            .thread(0, |map| {
                insert(map, &[NEW]);
                map.synchronize();
            })
            .thread(1, find_8)
            .require_path("function table: rebuild")
            .without_drift(GRACE)
    }
}

at_each_width! {
    fn a_key_is_never_missed_while_the_table_shrinks<M: Map>() -> Model<M> {
        table::<M>(beyond_full::<M>(2))
            .thread(0, |map| {
                map.remove(&beyond_full::<M>(2)[1..]).unwrap();
                map.synchronize();
            })
            .thread(1, find_8)
            .require_path("function table: shrink")
            .without_drift(GRACE)
    }
}

at_each_width! {
    /// argobots#178, as it would be here: the index and the memory go to another function.
    fn a_stalled_reader_never_gets_the_next_owner_of_an_index<M: Map>() -> Model<M> {
        full::<M>()
            .thread(0, |map| {
                map.remove(&[8]).unwrap();
                insert(map, &[NEW]);
            })
            .thread(1, |map| check_lookup(map, Some(0), 8))
            .finally(|map| assert_eq!(map.index_of(NEW), Some(0)))
            .require("absent")
            .require("found")
    }
}

at_each_width! {
    fn a_function_that_comes_back_to_its_slot_is_seen_whole<M: Map>() -> Model<M> {
        table::<M>(&[8])
            .thread(0, |map| {
                map.remove(&[8]).unwrap();
                map.insert(&[(8, 9)]).unwrap();
            })
            .thread(1, |map| check_lookup(map, None, 8))
            .require("absent")
            .require("found")
            .require("replaced")
    }
}

at_each_width! {
    /// The others fill the group in which 8 starts.
    fn a_removal_hides_no_key_that_probed_past_it<M: Map>() -> Model<M> {
        table::<M>(&[24, 16, 8][2 - M::WIDTH..])
            .thread(0, |map| map.remove(&[16]).unwrap())
            .thread(1, find_8)
    }
}

at_each_width! {
    fn no_part_of_a_failed_batch_is_ever_seen<M: Map>() -> Model<M> {
        table::<M>(&[8])
            .thread(0, |map| {
                assert_eq!(map.insert(&[(16, 1), (24, 1), (16, 1)]), Err(libc::ENOTUNIQ));
                assert_eq!(map.remove(&[8, 16]), Err(libc::ENOENT));
            })
            .thread(1, |map| {
                assert_eq!(get(map, None, 16), None);
                find_8(map);
            })
    }
}

at_each_width! {
    /// A native test shows that the Rust copies nothing, and the drift check holds the C to that.
    fn a_full_table_refuses_a_batch_with_no_rebuild<M: Map>() -> Model<M> {
        let fill = || {
            let (map, all) = (M::new(1), Vec::from_iter((1..=15).map(|number| 8 * number)));
            all.chunks(10).for_each(|batch| insert(&map, batch));
            map
        };
        crate::model(fill)
            .thread(0, |map| assert_eq!(map.insert(&[(4, 0), (8, 0)]), Err(libc::EEXIST)))
            .thread(1, find_8)
            .require_path("function table: vet")
    }
}

at_each_width! {
    fn a_refused_allocation_changes_nothing_under_a_reader<M: Map>() -> Model<M> {
        full::<M>()
            .thread(0, |map| {
                let inserted = map.insert(&[(NEW, 1)]).is_ok();
                reached(if inserted { "inserted" } else { "refused" });
                assert_eq!(map.count(), 2 * M::WIDTH + usize::from(inserted));
            })
            .allocation_failure()
            .thread(1, find_8)
            .require("inserted")
            .require("refused")
            .without_drift("the C's caller allocates the entries")
    }
}

at_each_width! {
    fn iteration_gives_a_steady_key_exactly_once<M: Map>() -> Model<M> {
        table::<M>(&[16, 8, 56, 64][..2 * M::WIDTH])
            .thread(0, |map| {
                map.remove(&[16]).unwrap();
                insert(map, &[NEW]);
            })
            .thread(1, |map| assert_eq!(map.entries().iter().filter(|entry| entry.0 == 8).count(), 1))
            .require_path("function table: rebuild")
    }
}

at_each_width! {
    /// heapless#583, and objpool and the BPF freelist, 2026: the writer that an NMI freezes shows
    /// it nothing unwritten, and does not stall it.
    fn an_nmi_at_any_step_of_a_rebuild_finds_its_key<M: Map>() -> Model<M> {
        full::<M>()
            .thread(0, |map| {
                insert(map, &[NEW]);
                map.synchronize();
            })
            .nmi(find_8)
            .require_path("function table: rebuild")
    }
}

at_each_width! {
    fn a_lookup_is_right_at_each_step_of_growing_replacing_and_shrinking<M: Map>() -> Model<M> {
        full::<M>()
            .thread(0, |map| {
                insert(map, &beyond_full::<M>(2)[2 * M::WIDTH..]);
                map.replace(&[(8, 9)]).unwrap();
                map.remove(&beyond_full::<M>(2)[1..]).unwrap();
            })
            .thread(1, |map| assert!(matches!(get(map, None, 8), Some(8 | 9))))
            .require_path("function table: shrink")
    }
}

at_each_width! {
    fn a_key_is_never_missed_while_the_table_is_reseeded<M: Map>() -> Model<M> {
        table::<M>(&[8])
            .thread(0, |map| insert(map, COLLIDING[M::WIDTH - 1]))
            .thread(1, find_8)
            .require_path("function table: reseed")
    }
}

/// For each width, more addresses than eight groups hold. Under the second seed, all start in one.
const COLLIDING: [&[usize]; 2] = [
    &[176, 520, 864, 1208, 1552, 1896, 2240, 2584, 2928],
    &[
        176, 520, 864, 1208, 1552, 1896, 2240, 2584, 2928, 3272, 3616, 3960, 4304, 4648, 4992,
        5336, 5680,
    ],
];

at_each_width! {
    /// arc-swap#200: the writer must not miss a reader's announcement, nested or not.
    fn a_guard_nested_in_a_guard_keeps_its_value_alive<M: Map>() -> Model<M> {
        table::<M>(&[8])
            .thread(0, replace_8)
            .thread(1, |map| check_lookup(map, None, 8))
            .nmi(|map| check_lookup(map, None, 8))
            .without_drift(GRACE)
    }
}

at_each_width! {
    #[ignore = "deep tier"]
    fn two_writers_and_a_reader_agree<M: Map>() -> Model<M> {
        table::<M>(&[8, 16])
            .thread(0, |map| insert(map, &[24]))
            .thread(1, |map| map.replace(&[(8, 9)]).unwrap())
            .thread(2, |map| assert!(matches!(get(map, None, 8), Some(8 | 9))))
            .finally(|map| assert_eq!(map.entries(), [(8, 9), (16, 16), (24, 24)]))
    }
}
