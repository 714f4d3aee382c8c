//! Interrupts, migration and refused allocations.

use std::alloc::Layout;
use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;

use kslots::platform::Platform;
use kslots_check::{Engine, Model};

use crate::{P, Words};

type Log = (Words, RefCell<String>);

/// The logs that each engine produces, which must be the same.
fn logs(build: impl Fn(Model<Log>) -> Model<Log>) -> Vec<String> {
    let [sequential, loom] = [Engine::Sequential, Engine::Loom].map(|engine| {
        let all = Rc::new(RefCell::new(BTreeSet::new()));
        let seen = Rc::clone(&all);
        let model = build(Model::new("log", Log::default)).only(engine);
        model
            .finally(move |(_, log)| _ = seen.borrow_mut().insert(log.take()))
            .check()
            .unwrap();
        all.take()
    });
    assert_eq!(sequential, loom);
    loom.into_iter().collect()
}

/// Takes a step for each letter, and logs it.
fn steps(letters: &'static str) -> impl Fn(&Log) {
    move |(words, log)| {
        for letter in letters.chars() {
            P::fetch_add(&words[0], 1, Relaxed);
            log.borrow_mut().push(letter);
        }
    }
}

#[test]
fn a_handler_runs_whole_at_every_step() {
    assert_eq!(
        logs(|model| model.thread(0, steps("ab")).irq(steps("IJ"))),
        ["IJab", "aIJb", "abIJ"]
    );
}

#[test]
fn an_nmi_nests_in_an_irq_but_not_the_reverse() {
    let all = logs(|model| {
        model
            .thread(0, steps("a"))
            .irq(steps("ij"))
            .nmi(steps("NM"))
    });
    assert_eq!(
        all,
        [
            "NMaij", "NMija", "aNMij", "aiNMj", "aijNM", "iNMja", "ijNMa", "ijaNM"
        ]
    );
}

#[test]
fn irqs_come_in_either_order_but_do_not_nest() {
    assert_eq!(
        logs(|model| model.thread(0, steps("")).irq(steps("ij")).irq(steps("xy"))),
        ["ijxy", "xyij"]
    );
}

#[test]
fn signals_nest_in_each_other() {
    let all = logs(|model| {
        model
            .thread(0, steps(""))
            .signal(steps("ij"))
            .signal(steps("xy"))
    });
    assert_eq!(all, ["ijxy", "ixyj", "xijy", "xyij"]);
}

#[test]
fn an_irq_nests_in_a_softirq() {
    let all = logs(|model| {
        model
            .thread(0, steps(""))
            .softirq(steps("st"))
            .irq(steps("IJ"))
    });
    assert_eq!(all, ["IJst", "sIJt", "stIJ"]);
}

#[test]
fn migration_follows_each_read_of_the_cpu_number() {
    let read_thrice =
        |(_, log): &Log| (0..3).for_each(|_| log.borrow_mut().push_str(&P::cpu().to_string()));
    assert_eq!(
        logs(|model| model.thread(0, read_thrice).migration(1)),
        ["000", "001", "011"]
    );
}

#[test]
fn each_allocation_is_refused_in_turn() {
    let allocate_twice = |(_, log): &Log| {
        for _ in 0..2 {
            // SAFETY: the size is not zero, and the memory is freed as it was allocated.
            let granted = unsafe {
                P::allocate(Layout::new::<u8>())
                    .map(|byte| P::deallocate(byte, Layout::new::<u8>()))
            };
            log.borrow_mut()
                .push(if granted.is_some() { '+' } else { '-' });
        }
    };
    assert_eq!(
        logs(|model| model.thread(0, allocate_twice).allocation_failure()),
        ["++", "+-", "-+"]
    );
}

/// An access in this file, for the drift check to leave out.
pub fn count(words: &Words) {
    P::fetch_add(&words[3], 1, Relaxed);
}
