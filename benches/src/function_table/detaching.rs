//! What detaching and registering cost, at a kernel's size and beside many callers.

use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::Instant;

use kslots::function_table::{Dispatcher, Handlers, Link};

use super::{FUNCTIONS, addresses};
use crate::harness::{Goal, Suite};

const BUSY_THREADS: usize = 8;
const LONE_DETACHES: usize = 1_000;

fn attach(dispatcher: &Dispatcher<()>, address: usize) -> Link<'_, ()> {
    let handlers = Handlers::new(()).on_entry(|(), _| ());
    dispatcher.attach(handlers, &[(address, 0)]).unwrap()
}

/// The seconds that `detach` takes, given a link on each function, while other threads call yet
/// another function without a pause.
fn beside_callers(detach: impl for<'d> FnOnce(&'d Dispatcher<()>, &mut Vec<Link<'d, ()>>)) -> f64 {
    let dispatcher = Dispatcher::new().unwrap();
    let _hot = attach(&dispatcher, 8);
    let each = addresses(FUNCTIONS).into_iter();
    let mut links = Vec::from_iter(each.map(|address| attach(&dispatcher, address)));
    let (ready, stop) = (Barrier::new(BUSY_THREADS + 1), AtomicBool::new(false));
    let call = || {
        let caller = dispatcher.caller().unwrap();
        ready.wait();
        while !stop.load(Relaxed) {
            caller.call(8, &(), || 0);
        }
    };
    let took = thread::scope(|scope| {
        (0..BUSY_THREADS).for_each(|_| _ = scope.spawn(call));
        ready.wait();
        let start = Instant::now();
        detach(&dispatcher, &mut links);
        stop.store(true, Relaxed);
        start.elapsed()
    });
    dispatcher.detach_batch(links);
    took.as_secs_f64()
}

/// The seconds for each of so many callers, at the best of three.
fn registering(count: usize) -> f64 {
    let once = |_| {
        let (dispatcher, start) = (Dispatcher::<()>::new().unwrap(), Instant::now());
        let _callers = Vec::from_iter((0..count).map(|_| dispatcher.caller().unwrap()));
        start.elapsed().as_secs_f64() / count as f64
    };
    (0..3).map(once).fold(f64::INFINITY, f64::min)
}

pub(super) fn add(suite: &mut Suite) {
    suite.require(
        "A lone detach, beside 8 threads that call another function: under 1 ms",
        "a lone detach, of 47,000 links: µs",
        Goal::AtMost(1_000.0),
        |_| {
            let took = beside_callers(|_, links| links.truncate(FUNCTIONS - LONE_DETACHES));
            Some(took * 1e6 / LONE_DETACHES as f64)
        },
    );
    suite.require(
        "A batch detach of 47,000 links, beside the same threads: under 1 s",
        "a batch detach of 47,000 links: ms",
        Goal::AtMost(1_000.0),
        |_| Some(1e3 * beside_callers(|all, links| all.detach_batch(links.drain(..)))),
    );
    suite.require(
        "Registering callers takes linear time: each of 10,000 within 4× of each of 1,000",
        "registering one of 10,000 callers: time over one of 1,000",
        Goal::AtMost(4.0),
        |_| Some(registering(10_000) / registering(1_000)),
    );
}
