//! The function table's benchmarks: which workloads run, and what they must show.

mod c;
pub mod dedicated;
mod detaching;
mod dispatch;
mod floor;
mod lookups;
mod tails;

use std::hint::black_box;
use std::time::Instant;

use kslots::function_table::{Dispatcher, FunctionTable, Handlers};
use rustc_hash::FxHashMap;

use crate::harness::{Goal, Host, OURS, Suite, heap_bytes};

const FUNCTIONS: usize = 47_000;
const C_IS_LEVEL: &str = "The C: within 1.1× of the Rust";

/// Every case and requirement.
pub fn suite(host: &Host) -> Suite {
    let mut suite = Suite::new(
        "function-table",
        "a lookup and a read of its value, or a traced call",
    );
    lookups::add(&mut suite, host);
    dispatch::add(&mut suite);
    detaching::add(&mut suite);
    tails::add(&mut suite);
    c::add(&mut suite, host);
    suite.require_c_level_with(C_IS_LEVEL, OURS);
    suite.require(
        "Attaching 470,000 functions: within 15× of the time for 47,000",
        "attaching 470,000: time over 47,000",
        Goal::AtMost(15.0),
        |_| Some(attach_ms(10 * FUNCTIONS) / attach_ms(FUNCTIONS)),
    );
    suite.figure(
        "filling an FxHashMap with 470,000 boxes: time over 47,000",
        |_| Some(fill_ms(10 * FUNCTIONS) / fill_ms(FUNCTIONS)),
    );
    suite.figure("attaching 47,000: ms", |_| Some(attach_ms(FUNCTIONS)));
    for (how, batch) in [("in one batch", FUNCTIONS), ("one by one", 1)] {
        let text = "Memory for the lookup structure, in Rust: 64 bytes a function";
        let name = format!("filled {how}: bytes a function");
        suite.require(text, name, Goal::AtMost(64.0), move |_| {
            Some(bytes_a_function(batch))
        });
    }
    suite
}

/// Addresses as a kernel's: ascending, aligned to 16, and mostly close, with a long tail of sizes.
fn addresses(count: usize) -> Vec<usize> {
    let (mut random, mut address) = (fastrand::Rng::with_seed(1), 0xffff_ffff_8100_0000_usize);
    let mut next = || {
        address += 16 * (2.0 * 64f64.powf(random.f64())) as usize;
        address
    };
    (0..count).map(|_| next()).collect()
}

fn targets(count: usize) -> Vec<(usize, u64)> {
    addresses(count).into_iter().zip(0..).collect()
}

/// The best of three, each on a new dispatcher.
fn attach_ms(count: usize) -> f64 {
    let targets = targets(count);
    let once = |_| {
        let dispatcher = Dispatcher::<()>::new().unwrap();
        let start = Instant::now();
        let _link = dispatcher
            .attach(Handlers::new(()).on_entry(|(), _| ()), &targets)
            .unwrap();
        start.elapsed().as_secs_f64() * 1e3
    };
    (0..3).map(once).fold(f64::INFINITY, f64::min)
}

/// The same for a map that only stores a box for each, to show what outgrowing the caches costs.
fn fill_ms(count: usize) -> f64 {
    let targets = targets(count);
    let once = |_| {
        let start = Instant::now();
        let boxed = targets.iter().map(|&(at, cookie)| (at, Box::new(cookie)));
        let _map = black_box(FxHashMap::from_iter(boxed));
        start.elapsed().as_secs_f64() * 1e3
    };
    (0..3).map(once).fold(f64::INFINITY, f64::min)
}

/// All that the table holds, its values included.
fn bytes_a_function(batch: usize) -> f64 {
    let addresses = addresses(FUNCTIONS);
    let (_table, bytes) = heap_bytes(|| {
        let table = FunctionTable::new().unwrap();
        for batch in addresses.chunks(batch) {
            table
                .insert_batch(batch.iter().map(|&address| (address, 0u64)))
                .unwrap();
        }
        table.synchronize();
        table
    });
    bytes as f64 / FUNCTIONS as f64
}
