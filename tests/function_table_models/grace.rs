//! What only the Rust has: registered readers that come and go, and guards that end in any order.

use kslots::function_table::{Builder, FunctionTable};
use kslots_check::{Checked, Model};
use kslots_support::function_table::Tracked;

type Table = FunctionTable<Tracked<Checked>, Checked>;

fn table(name: &str) -> Model<Table> {
    Model::new(name, || {
        let table = Builder::new().platform().seed(0).build().unwrap();
        table.insert(8, Tracked::new(8).unwrap()).unwrap();
        table
    })
}

fn replace(table: &Table) {
    table.replace(8, Tracked::new(9).unwrap()).unwrap();
    table.synchronize();
}

fn replacing(name: &str, read: impl Fn(&Table) + 'static) {
    let model = table(name).thread(0, read).thread(1, replace);
    println!("{}", model.check().unwrap());
}

#[test]
fn a_reader_that_registers_during_a_grace_period_is_safe() {
    replacing(
        "a_reader_that_registers_during_a_grace_period_is_safe",
        |table| {
            let claimed = table.pin();
            drop(table.reader());
            drop(claimed);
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

#[test]
fn a_guard_that_finds_its_cpus_reader_word_taken_keeps_its_value_alive() {
    let model = table("a_guard_that_finds_its_cpus_reader_word_taken_keeps_its_value_alive")
        .thread(0, |table| {
            let (claimed, counted) = (table.pin(), table.pin());
            drop(claimed);
            assert!(counted.get(8).is_some());
        })
        .thread(1, replace)
        .require_path("function table: CPU reader taken");
    println!("{}", model.check().unwrap());
}

#[test]
fn a_writer_that_sees_a_cpu_words_last_reader_go_is_done_with_the_earlier_ones() {
    let model =
        table("a_writer_that_sees_a_cpu_words_last_reader_go_is_done_with_the_earlier_ones")
            .thread(0, |table| assert!(table.pin_on(0).get(8).is_some()))
            .thread(1, replace)
            .signal(|table| drop(table.pin_on(0)))
            .require_path("function table: CPU reader taken");
    println!("{}", model.check().unwrap());
}

#[test]
fn a_guards_holder_may_write_during_a_grace_period() {
    replacing("a_guards_holder_may_write_during_a_grace_period", |table| {
        let guard = table.pin();
        table.replace(8, Tracked::new(10).unwrap()).unwrap();
        assert!(guard.get(8).is_some());
    });
}
