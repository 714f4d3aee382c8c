//! What only the Rust has: registered readers that come and go, and guards that end in any order.

use kslots::function_table::{Builder, FunctionTable};
use kslots_check::{Checked, Model};

use crate::subjects::Tracked;

fn replacing(name: &str, read: impl Fn(&FunctionTable<Tracked<Checked>, Checked>) + 'static) {
    let setup = || {
        let table = Builder::new().platform().seed(0).build().unwrap();
        table.insert(8, Tracked::new(8).unwrap()).unwrap();
        table
    };
    let model = Model::new(name, setup).thread(0, read).thread(1, |table| {
        table.replace(8, Tracked::new(9).unwrap()).unwrap();
        table.synchronize();
    });
    println!("{}", model.check().unwrap());
}

#[test]
fn a_reader_that_registers_during_a_grace_period_is_safe() {
    replacing(
        "a_reader_that_registers_during_a_grace_period_is_safe",
        |table| {
            let counted = table.pin();
            drop(table.reader());
            drop(counted);
            assert!(table.reader().unwrap().pin().get(8).is_some());
        },
    );
}

#[test]
fn an_inner_guard_may_outlive_the_outer() {
    replacing("an_inner_guard_may_outlive_the_outer", |table| {
        let reader = table.reader().unwrap();
        let (outer, inner) = (reader.pin(), reader.pin());
        drop(outer);
        assert!(inner.get(8).is_some());
    });
}
