//! What a lookup orders after it, which is less in the C than in the Rust.

use kslots_check::{Engine, Model, reached};

use crate::map::{C, Rust, get, insert, table};
use crate::widths::{Map, at_each_width};

/// Replaces 8 and then 16. A reader that finds the new 16, and then the old 8, calls `stale`.
fn two_replacements<M: Map>(stale: fn()) -> Model<M> {
    table::<M>(&[8, 16])
        .thread(0, |map| map.replace(&[(8, 9), (16, 17)]).unwrap())
        .thread(1, move |map| {
            if get(map, None, 16) == Some(17) {
                reached("replaced");
                if get(map, None, 8) == Some(8) {
                    stale();
                }
            }
        })
        .require("replaced")
}

#[test]
fn two_lookups_in_rust_see_replacements_in_order() {
    let model = two_replacements::<Rust<1>>(|| panic!("8 is stale"));
    let model = model.name("two_lookups_in_rust_see_replacements_in_order");
    println!("{}", model.check().unwrap());
}

#[test]
fn two_lookups_in_c_may_see_replacements_out_of_order() {
    let model = two_replacements::<C<1>>(|| reached("stale"))
        .name("two_lookups_in_c_may_see_replacements_out_of_order")
        .only(Engine::Lkmm)
        .require("stale");
    println!("{}", model.check().unwrap());
}

/// Inserts 8 and then 40, which a reader looks for in the other order.
fn two_insertions<M: Map>(index_of_40: Option<u32>) -> Model<M> {
    table::<M>(&[])
        .thread(0, |map| insert(map, &[8, 40]))
        .thread(1, move |map| {
            if get(map, index_of_40, 40).is_some() {
                reached("inserted");
                assert_eq!(get(map, None, 8), Some(8));
            }
        })
        .require("inserted")
}

at_each_width! {
    fn whoever_finds_an_address_finds_the_earlier_insertions<M: Map>() -> Model<M> {
        two_insertions(None)
    }
}

at_each_width! {
    fn whoever_finds_an_index_finds_the_earlier_insertions<M: Map>() -> Model<M> {
        two_insertions(Some(1))
    }
}
