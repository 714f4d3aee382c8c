//! More threads than CPUs, on the real locks.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;

use kslots::breakpoint::Kind::Data;
use kslots::breakpoint::{Registers, RequestError, Target};
use kslots::platform::Native;
use kslots_c::{breakpoint::NATIVE, script};
use kslots_support::breakpoint::Subject;
use kslots_support::breakpoint::c::C;
use kslots_support::breakpoint::spec::{Breakpoint, Outcome, Request};
use kslots_support::without_hanging;

use crate::ledger;

const CPUS: usize = 3;

/// Each thread asks, over and over, for 1 of the 4 registers on CPU 0: four as one task, and four
/// as the CPU. The task's are all unbound, then half, then none, since the ledger counts the two
/// sorts apart. `hold` runs its last argument while it has the register, and returns false if there
/// was no space.
fn contend(hold: impl Fn(usize, Breakpoint, bool, &dyn Fn()) -> bool + Sync) {
    for unbound in [4, 2, 0] {
        without_hanging(|| contend_with(unbound, &hold));
    }
}

fn contend_with(unbound: usize, hold: impl Fn(usize, Breakpoint, bool, &dyn Fn()) -> bool + Sync) {
    let (holders, refusals) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let nap = || thread::sleep(std::time::Duration::from_micros(1));
    let work = |name: usize| {
        script::set_cpus(Some(CPUS as u32));
        let wanted = Breakpoint {
            task: (name < 4).then_some(0),
            cpu: (name >= unbound).then_some(0),
            kind: Data,
            weight: 1,
        };
        let using = || {
            assert!(holders.fetch_add(1, SeqCst) < 4, "a fifth was admitted");
            nap();
            holders.fetch_sub(1, SeqCst);
        };
        for round in 0.. {
            if round >= 400 && refusals.load(SeqCst) >= 100 {
                break;
            }
            if !hold(name, wanted, round % 4 != 0, &using) {
                refusals.fetch_add(1, SeqCst);
                // Or it would use up its rounds while the first four holders sleep.
                nap();
            }
        }
    };
    thread::scope(|scope| (0..8).for_each(|name| drop(scope.spawn(move || work(name)))));
}

#[test]
fn the_rust_never_admits_a_fifth_and_ends_empty() {
    let ledger = ledger::<Native>(CPUS);
    let task = ledger.task();
    contend(|_, wanted, wait, using| {
        let target = match (wanted.task, wanted.cpu) {
            (None, _) => Target::cpu(0),
            (_, None) => Target::task(&task),
            (_, Some(cpu)) => Target::task_on(&task, cpu),
        };
        let held = match wait {
            true => ledger.reserve(target, Data, 1),
            false => ledger.try_reserve(target, Data, 1),
        };
        !matches!(held.inspect(|_| using()), Err(RequestError::NoSpace(_)))
    });
    assert!(!ledger.in_use());
}

#[test]
fn the_c_never_admits_a_fifth_and_ends_empty() {
    script::set_cpus(Some(CPUS as u32));
    let c = C::new(&NATIVE, Registers::Shared(4)).unwrap();
    contend(|name, wanted, wait, using| {
        let outcome = c.run(&Request::Reserve(name, wanted), wait);
        if outcome == Outcome::Done {
            using();
            assert_eq!(c.run(&Request::Release(name), true), Outcome::Done);
        }
        !matches!(outcome, Outcome::Full(..))
    });
    assert_eq!(c.run(&Request::InUse, true), Outcome::Count(0));
}
