//! The freelist's memory beyond its objects, as the allocator counts it.

use kslots::freelist::Builder;

use crate::harness::{Goal, Suite, heap_bytes};

const CPUS: usize = 256;
/// Objects a CPU, chosen so that no shard needs padding.
const SHARE: usize = 64;

type Inline = [u64; 8];
/// The caller's node is not ours to count; the pointer to it is.
type CallerOwned = &'static mut Inline;

fn bytes<T>(capacity: usize, cpus: usize) -> f64 {
    let build = || Builder::new().cpus(cpus).build_empty::<T>(capacity);
    let (list, bytes) = heap_bytes(build);
    list.expect("the list is within the limits");
    bytes as f64
}

fn bytes_an_object<T>() -> f64 {
    let capacity = CPUS * SHARE;
    (bytes::<T>(2 * capacity, CPUS) - bytes::<T>(capacity, CPUS)) / capacity as f64
}

fn bytes_a_cpu() -> f64 {
    let capacity = 2 * CPUS * SHARE;
    (bytes::<Inline>(capacity, 2 * CPUS) - bytes::<Inline>(capacity, CPUS)) / CPUS as f64
}

/// What the other figures leave over, at its worst over capacities that divide unevenly.
fn padding_a_shard() -> f64 {
    let padding = |capacity| {
        let objects = capacity as f64 * bytes_an_object::<Inline>();
        (bytes::<Inline>(capacity, CPUS) - objects) / CPUS as f64 - bytes_a_cpu()
    };
    let capacities = (1..CPUS * 17).step_by(CPUS / 2);
    capacities.map(padding).fold(0.0, f64::max)
}

pub(super) fn require(suite: &mut Suite) {
    const MEMORY: &str = "Memory beyond the objects, in Rust: 8 bytes an object, 16 if the caller owns it, and 256 a CPU";
    suite.require(
        MEMORY,
        "bytes beyond each object",
        Goal::AtMost(8.0),
        |_| Some(bytes_an_object::<Inline>() - size_of::<Inline>() as f64),
    );
    suite.require(
        MEMORY,
        "bytes for each caller-owned node",
        Goal::AtMost(16.0),
        |_| Some(bytes_an_object::<CallerOwned>()),
    );
    suite.require(MEMORY, "bytes for each CPU", Goal::AtMost(256.0), |_| {
        Some(bytes_a_cpu())
    });
    suite.figure("bytes of padding in a shard, at worst", |_| {
        Some(padding_a_shard())
    });
}
