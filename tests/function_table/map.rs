//! The table, one call at a time, in both languages.

use std::collections::BTreeMap;

use kslots_support::function_table::{CMap, Map, Outcome, RustMap};
use kslots_support::seeded;
use libc::{EEXIST, EINVAL, ENOENT, ENOTUNIQ};
use proptest::prelude::*;

use crate::{FailingAlloc, NativeC, addresses, functions, refusing_each};

type Rust = RustMap<FailingAlloc, true>;
type C = CMap<NativeC>;

#[track_caller]
fn assert_holds(map: &impl Map, expected: &[(usize, u64)]) {
    let mut all = map.entries();
    all.sort_unstable();
    assert!(all == expected && map.count() == expected.len());
    for &(address, value) in expected {
        assert_eq!(map.get(None, address), Some(value));
        assert_eq!(
            map.get(Some(map.index_of(address).unwrap()), address),
            Some(value)
        );
    }
}

both! {
    #[cfg_attr(miri, ignore = "too long for Miri")]
    fn an_index_survives_growth_replacement_and_shrinking<M: Map>() {
        let (map, all) = (M::new(1), functions(0..47_000));
        all.chunks(999).for_each(|batch| map.insert(batch).unwrap());
        assert_holds(&map, &all);
        let (gone, kept) = all.split_at(46_990);
        let indices = || addresses(kept).into_iter().map(|at| map.index_of(at)).collect::<Vec<_>>();
        let before = indices();
        let kept: Vec<_> = kept.iter().map(|&(address, _)| (address, 7)).collect();
        map.replace(&kept).unwrap();
        gone.chunks(999).for_each(|batch| map.remove(&addresses(batch)).unwrap());
        assert_holds(&map, &kept);
        assert_eq!(indices(), before);
        assert!(gone.iter().all(|&(address, _)| map.get(None, address).is_none()));
    }
}

both! {
    #[cfg_attr(miri, ignore = "too long for Miri")]
    fn a_stale_or_wild_index_finds_nothing<M: Map>() {
        let map = M::new(1);
        map.insert(&[(8, 1)]).unwrap();
        let stale = map.index_of(8).unwrap();
        map.remove(&[8]).unwrap();
        map.insert(&functions(0..100)).unwrap();
        assert!(functions(0..100).iter().any(|&(at, _)| map.index_of(at) == Some(stale)));
        assert_eq!([stale, 149, 150, u32::MAX].map(|index| map.get(Some(index), 8)), [None; 4]);
        assert_eq!(map.get(None, 0), None);
    }
}

both! {
    #[cfg_attr(miri, ignore = "too long for Miri")]
    fn a_refused_allocation_changes_nothing<M: Map>() {
        let (map, old) = (M::new(1), functions(0..10));
        map.insert(&old).unwrap();
        let (refusals, ()) = refusing_each(|| map.insert(&functions(10..40)), || assert_holds(&map, &old));
        assert!(refusals > 30, "the new generation was refused too");
        let remove = || map.remove(&addresses(&functions(1..40)));
        assert_eq!(refusing_each(remove, || ()).0, 0, "removing needs no memory");
        assert_holds(&map, &old[..1]);
    }
}

both! {
    fn the_index_of_a_dead_slot_goes_to_no_other_function_before_a_rebuild<M: Map>() {
        let (map, all) = (M::new(1), functions(0..60));
        map.insert(&all[..16]).unwrap();
        map.remove(&addresses(&all[..1])).unwrap();
        // The rebuild carries indices that lie ahead of the cursor.
        map.insert(&all[16..17]).unwrap();
        map.remove(&addresses(&all[5..6])).unwrap();
        map.insert(&all[17..19]).unwrap();
        map.insert(&all[5..6]).unwrap();
        assert_holds(&map, &all[1..19]);
    }
}

both! {
    /// iceoryx2#986: no size is a power of two, and none may lose a key as its slots fill and die.
    #[cfg_attr(miri, ignore = "too long for Miri")]
    fn a_table_of_ten_overwrites_nothing_however_often_it_turns_over<M: Map>() {
        let (map, all) = (M::new(1), functions(0..500));
        map.insert(&all[..10]).unwrap();
        for window in all.windows(11) {
            map.remove(&[window[0].0]).unwrap();
            map.insert(&window[10..]).unwrap();
            assert_holds(&map, &window[1..]);
        }
    }
}

#[derive(Clone, Debug)]
enum Write {
    Insert(Vec<(usize, u64)>),
    Replace(Vec<(usize, u64)>),
    Remove(Vec<usize>),
}

impl Write {
    fn apply(&self, map: &impl Map) -> Outcome {
        match self {
            Self::Insert(entries) => map.insert(entries),
            Self::Replace(entries) => map.replace(entries),
            Self::Remove(addresses) => map.remove(addresses),
        }
    }

    fn specified(&self, model: &mut BTreeMap<usize, u64>) -> Outcome {
        let named = match self {
            Self::Insert(entries) | Self::Replace(entries) => addresses(entries),
            Self::Remove(addresses) => addresses.clone(),
        };
        for (place, address) in named.iter().enumerate() {
            match (self, model.contains_key(address)) {
                _ if *address == 0 => return Err(EINVAL),
                _ if named[..place].contains(address) => return Err(ENOTUNIQ),
                (Self::Insert(_), true) => return Err(EEXIST),
                (Self::Replace(_) | Self::Remove(_), false) => return Err(ENOENT),
                _ => {}
            }
        }
        match self {
            Self::Insert(entries) | Self::Replace(entries) => model.extend(entries.iter().copied()),
            Self::Remove(_) => model.retain(|address, _| !named.contains(address)),
        }
        Ok(())
    }
}

fn write() -> impl Strategy<Value = Write> {
    let entries = || prop::collection::vec((0..48usize, any::<u64>()), 0..4);
    prop_oneof![
        2 => entries().prop_map(Write::Insert),
        1 => entries().prop_map(Write::Replace),
        2 => prop::collection::vec(0..48usize, 0..3).prop_map(Write::Remove),
    ]
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    #[cfg_attr(miri, ignore = "calls the C")]
    fn both_languages_follow_the_specification_with_the_same_indices(
        seed: u64,
        writes in prop::collection::vec(write(), 0..400),
    ) {
        let (rust, c, mut model) = (Rust::new(seed), C::new(seed), BTreeMap::new());
        for write in &writes {
            let outcome = write.specified(&mut model);
            assert_eq!((write.apply(&rust), write.apply(&c)), (outcome, outcome));
            let expected = Vec::from_iter(model.clone());
            assert_holds(&rust, &expected);
            assert_holds(&c, &expected);
            assert_eq!(rust.entries(), c.entries());
        }
    }
}

/// Addresses that all fall in the first of up to 128 groups under this seed, with one tag.
pub fn colliding(seed: u64) -> impl Iterator<Item = usize> {
    let multiplier = (seed ^ 0x9e37_79b9_7f4a_7c15) | 1;
    (1..).filter(move |&address| (address as u64).wrapping_mul(multiplier) >> 50 == 0)
}

/// The seed after a table's first rebuild, if it began with 0.
pub const SECOND_SEED: u64 = 0x9e37_79b9_7f4a_7c15_u64.rotate_left(32);

both! {
    #[cfg_attr(miri, ignore = "too long for Miri")]
    fn addresses_chosen_to_collide_are_all_found<M: Map>() {
        let map = M::new(0);
        let hostile: Vec<_> = colliding(SECOND_SEED).take(200).map(|address| (address, 1)).collect();
        map.insert(&hostile).unwrap();
        assert_holds(&map, &hostile);
    }
}

both! {
    #[cfg_attr(miri, ignore = "too long for Miri")]
    fn a_rebuild_tries_another_seed_if_many_addresses_share_a_tag<M: Map>() {
        let allocations = |sharing| {
            let (map, mut all) = (M::new(0), functions(sharing..20));
            all.extend(colliding(SECOND_SEED).take(sharing).map(|address| (address, 1)));
            refusing_each(|| map.insert(&all), || ()).0
        };
        // Eight fit in one group, so there is room under either seed.
        assert_eq!(allocations(8), allocations(2) + 1);
    }
}

both! {
    #[cfg_attr(miri, ignore = "too long for Miri")]
    fn a_function_that_comes_and_goes_forces_no_rebuild<M: Map>() {
        let (map, all) = (M::new(1), functions(0..2_000));
        map.insert(&all).unwrap();
        let toggle = |_| {
            let (allocations, ()) = refusing_each(|| map.insert(&[(8, 1)]), || ());
            assert_eq!(map.get(Some(2_000), 8), Some(1));
            map.remove(&[8]).unwrap();
            assert_eq!(map.insert(&[(8, 2), (8, 3)]), Err(ENOTUNIQ));
            assert_eq!(map.get(None, 8), None);
            allocations
        };
        // A rebuild is one allocation more.
        let allocations: Vec<_> = (0..4_000).map(toggle).collect();
        assert_eq!(allocations.iter().max(), allocations.iter().min());
        assert_holds(&map, &all);
    }
}

both! {
    #[cfg_attr(miri, ignore = "too long for Miri")]
    fn a_table_with_no_room_names_a_batchs_fault<M: Map>() {
        let map = M::new(0);
        map.insert(&functions(0..1_000)).unwrap();
        map.insert(&functions(1_000..1_495)).unwrap();
        let new = functions(2_000..2_020);
        let faults = [(functions(0..1)[0].0, libc::EEXIST), (new[0].0, libc::ENOTUNIQ), (0, libc::EINVAL)];
        for (last, errno) in faults {
            assert_eq!(map.insert(&[&new[..], &[(last, 0)]].concat()), Err(errno));
        }
        assert_eq!((map.insert(&new), map.count()), (Ok(()), 1_515));
    }
}
