//! The histogram, in Rust and in C, against a list of counts.

use std::ptr::null_mut;

use kslots::breakpoint::SlotHistogram;
use kslots_c::breakpoint::NATIVE as C;
use kslots_support::seeded;
use proptest::prelude::*;

proptest! {
    #![proptest_config(seeded(200))]

    /// Even owners are in the first histogram, and odd ones in the second.
    #[test]
    fn the_maximum_is_the_highest_count_and_a_move_past_the_slots_is_refused(
        slots in [0..=32usize, 0..=32usize],
        moves in prop::collection::vec((0..6usize, 0..36usize), 0..60),
    ) {
        let rust = slots.map(|slots| SlotHistogram::new(slots).unwrap());
        let mut owners = [0, 1, 0, 1, 0, 1].map(|which| rust[which].owner());
        let c = slots.map(|slots| (C.new_histogram)(slots as u32));
        let c_owners = [(); 6].map(|()| (C.new_owner)());
        let mut counts = [0; 6];
        for (owner, count) in moves {
            let (which, fits) = (owner % 2, count <= slots[owner % 2]);
            counts[owner] = if fits { count } else { counts[owner] };
            let own = *counts[which..].iter().step_by(2).max().unwrap();
            let both = *counts.iter().max().unwrap();

            assert_eq!(owners[owner].move_to(count).is_ok(), fits);
            assert_eq!(owners[owner].count(), counts[owner]);
            assert_eq!((rust[which].max(), rust[which].max_with(&rust[1 - which])), (own, both));
            // SAFETY: the handles are live.
            unsafe {
                let moved = (C.move_owner)(c[which], c_owners[owner], count as u32);
                assert_eq!(moved, if fits { 0 } else { -libc::ERANGE });
                assert_eq!((C.max)(c[which], null_mut()) as usize, own);
                assert_eq!((C.max)(c[which], c[1 - which]) as usize, both);
            }
        }
        drop(owners);
        assert_eq!(rust[0].max_with(&rust[1]), 0);
        // SAFETY: each is freed once.
        c.iter().chain(&c_owners).for_each(|&memory| unsafe { (C.free)(memory) });
    }
}

#[test]
fn more_than_32_slots_are_refused() {
    assert!(SlotHistogram::new(33).is_err());
    assert!((C.new_histogram)(33).is_null());
}

#[test]
fn an_owner_cannot_move_in_another_histogram() {
    let all @ [first, second, owner] =
        [(C.new_histogram)(4), (C.new_histogram)(4), (C.new_owner)()];
    // SAFETY: the handles are live, and each is freed once.
    unsafe {
        assert_eq!((C.move_owner)(first, owner, 2), 0);
        assert_eq!((C.move_owner)(second, owner, 1), -libc::EXDEV);
        assert_eq!((C.max)(second, null_mut()), 0);
        all.into_iter().for_each(|memory| (C.free)(memory));
    }
}
