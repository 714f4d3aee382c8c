//! What takes two slots in a group: functions that share a word of tags, or even a tag.

use kslots_check::{Model, reached};
use kslots_support::scenario;

use crate::map::{self, check_lookup, find_8, get, insert, table};
use crate::widths::Map;

type Rust = map::Rust<2>;
type C = map::C<2>;

// Under the seed 0, in a new table, each of these starts in the same group as 8.
const NEIGHBOUR: usize = 16;
/// It has the same tag too.
const TWIN: usize = 2592;
/// Its tag differs in the lowest bit alone, so a match in the lane below flags it by a borrow.
const NEAR_TWIN: usize = 15512;

scenario! {
    fn a_function_that_joins_a_group_is_seen_whole_and_hides_no_other<M: Map>() -> Model<M> {
        table::<M>(&[8])
            .thread(0, |map| insert(map, &[NEIGHBOUR]))
            .thread(1, |map| {
                check_lookup(map, None, NEIGHBOUR);
                find_8(map);
            })
            .require("absent")
            .require("found")
            .require_path("function table: shared group")
    }
}

scenario! {
    fn a_function_behind_another_with_its_tag_is_seen_whole<M: Map>() -> Model<M> {
        table::<M>(&[TWIN])
            .thread(0, |map| insert(map, &[8]))
            .thread(1, |map| check_lookup(map, None, 8))
            .require("absent")
            .require("found")
            .require_path("function table: second match")
    }
}

scenario! {
    fn a_function_is_never_missed_while_its_twin_goes_and_comes_back<M: Map>() -> Model<M> {
        table::<M>(&[TWIN, 8])
            .thread(0, |map| {
                map.remove(&[TWIN]).unwrap();
                insert(map, &[TWIN]);
            })
            .thread(1, find_8)
            .require_path("function table: second match")
    }
}

scenario! {
    fn a_lane_that_a_borrow_flags_is_whole_and_never_taken_for_the_key<M: Map>() -> Model<M> {
        table::<M>(&[TWIN])
            .thread(0, |map| insert(map, &[NEAR_TWIN]))
            .thread(1, |map| assert_eq!(get(map, None, 8), None))
            .require_path("function table: second match")
    }
}

scenario! {
    fn a_batch_that_spills_from_a_group_is_seen_in_its_order<M: Map>() -> Model<M> {
        table::<M>(&[NEIGHBOUR])
            .thread(0, |map| insert(map, &[TWIN, 8]))
            .thread(1, |map| {
                if let Some(value) = get(map, None, 8) {
                    reached("spilled");
                    assert_eq!((value, get(map, None, TWIN)), (8, Some(TWIN as u64)));
                }
            })
            .require("spilled")
            .require_path("function table: shared group")
    }
}
