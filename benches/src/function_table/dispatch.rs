//! One hot function, traced with empty handlers that are not inlined.

use std::hint::black_box;

use kslots::function_table::{Dispatcher, FunctionTable, Handlers};
use kslots_c::function_table::{Route, Timing};

use super::dedicated::{Hook, Link};
use super::{C_IS_LEVEL, FUNCTIONS, addresses, targets};
use crate::harness::{Goal, OURS, Suite, timed};

const BY_INDEX: &str = "kslots by index";
const ALONE: &str = "kslots, one attached";
const DEDICATED: &str = "dedicated hook";

/// Each contender, with how it finds the link and how many functions are attached.
const CONTENDERS: [(&str, Route, usize); 4] = [
    (OURS, Route::Address, FUNCTIONS),
    (BY_INDEX, Route::Index, FUNCTIONS),
    (ALONE, Route::Address, 1),
    (DEDICATED, Route::Dedicated, 1),
];

#[inline(never)]
fn function() -> u64 {
    black_box(0)
}

#[inline(never)]
fn repeat(count: u64, address: usize, call: impl Fn(usize) -> u64) {
    for _ in 0..count {
        call(black_box(address));
    }
}

fn add_rust(suite: &mut Suite, name: &str, with_exit: bool) {
    for (contender, route, attached) in CONTENDERS {
        suite.case(name, 1, contender, move || {
            // It lives for the rest of the process, since its link borrows it.
            let dispatcher: &Dispatcher<()> = Box::leak(Box::new(Dispatcher::new().unwrap()));
            let handlers = Handlers::new(()).on_entry(|(), _| ());
            let handlers = if with_exit {
                handlers.on_exit(|(), _, _| ())
            } else {
                handlers
            };
            let targets = targets(attached);
            let (link, address) = (
                dispatcher.attach(handlers, &targets).unwrap(),
                targets[attached / 2].0,
            );
            let (guards, dedicated) = (
                FunctionTable::new().unwrap(),
                Link::new(|_| (), with_exit.then_some(|_, _| ())),
            );
            move |count| {
                let _attached = &link;
                timed([()], |()| {
                    let (caller, index) = (
                        dispatcher.caller().unwrap(),
                        dispatcher.index_of(address).unwrap(),
                    );
                    let hook = Hook::new(guards.reader().unwrap(), &dedicated);
                    move || match route {
                        Route::Address => {
                            repeat(count, address, |at| caller.call(at, &(), function))
                        }
                        Route::Index => repeat(count, address, |at| {
                            caller.call_by_index(index, at, &(), function)
                        }),
                        Route::Dedicated => repeat(count, address, |at| hook.call(at, function)),
                    }
                })
            }
        });
    }
}

fn add_c(suite: &mut Suite, name: &str, with_exit: bool, retpolines: bool) {
    for (contender, route, attached) in CONTENDERS {
        suite.case(name, 1, contender, move || {
            let addresses = addresses(attached);
            let timing = Timing::new(&addresses, with_exit);
            move |count| {
                timed([()], |()| {
                    kslots_c::script::set_cpu(Some(0));
                    || timing.run(route, retpolines, addresses[attached / 2], count)
                })
            }
        });
    }
}

fn add_requirements(suite: &mut Suite, name: &str) {
    let text = "One hot function, with all attached: 98% of its speed with one attached";
    suite.require_speed(text, (name, 1, OURS), &[ALONE], 0.98);
    for (contender, how, most) in [(BY_INDEX, "by index", 1.0), (OURS, "by address", 3.0)] {
        let text = "Dispatch: at most 1 ns over a dedicated hook by index, and 3 ns by address";
        let (row, workload) = (
            format!("{name}, {how}: ns over a dedicated hook"),
            name.to_owned(),
        );
        suite.require(text, row, Goal::AtMost(most), move |run| {
            Some(run.ns((&workload, 1, contender))? - run.ns((&workload, 1, DEDICATED))?)
        });
        let in_c = format!("{name}, C");
        suite.require_time(C_IS_LEVEL, (&in_c, 1, contender), (name, 1, contender), 1.1);
    }
}

pub(super) fn add(suite: &mut Suite) {
    suite.peer(
        DEDICATED,
        "a second function or link: it has nothing to look up",
    );
    for (with_exit, handlers) in [(false, "entry"), (true, "entry and exit")] {
        let name = format!("dispatch, {handlers}");
        add_rust(suite, &name, with_exit);
        add_c(suite, &format!("{name}, C"), with_exit, false);
        if Timing::has_retpolines() {
            add_c(
                suite,
                &format!("{name}, C with retpolines"),
                with_exit,
                true,
            );
        }
        add_requirements(suite, &name);
    }
    let in_c = 1 + usize::from(Timing::has_retpolines());
    for form in ["", ", C", ", C with retpolines"].iter().take(1 + in_c) {
        let text = "Dispatch to an entry handler, by index: 0.9× a dedicated hook's speed";
        let name = format!("dispatch, entry{form}");
        suite.require_speed(text, (&name, 1, BY_INDEX), &[DEDICATED], 0.9);
    }
}
