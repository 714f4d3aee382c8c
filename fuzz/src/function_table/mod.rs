//! The function table, and the links on it.

mod links;
mod map;

use kslots_c::function_table::Api;
use kslots_support::function_table::{Build, CLinks, CMap, RustLinks, RustMap};

use crate::machine::{Cpu, Stepped, compare};

#[allow(improper_ctypes, reason = "contexts are opaque to the C")]
unsafe extern "C" {
    safe static ks_stepped_function_table: Api;
}

impl Build for Stepped {
    fn api() -> &'static Api {
        &ks_stepped_function_table
    }
}

/// Runs the input on the Rust and on the C. Its first byte chooses links, or a kind of guard.
pub fn play(bytes: &[u8]) {
    let Some((first, rest)) = bytes.split_first() else {
        return;
    };
    let c = map::run::<CMap<Stepped>>;
    match first % 3 {
        0 => compare(rest, Cpu::Held, map::run::<RustMap<Stepped, true>>, c),
        1 => compare(rest, Cpu::Held, map::run::<RustMap<Stepped, false>>, c),
        _ => compare(
            rest,
            Cpu::Held,
            links::run::<RustLinks<Stepped>>,
            links::run::<CLinks<Stepped>>,
        ),
    }
}

/// The errors that any batch of these addresses may be refused with.
fn faults(addresses: &[usize]) -> Vec<i32> {
    let repeats = (1..addresses.len()).any(|at| addresses[..at].contains(&addresses[at]));
    let null = addresses.contains(&0).then_some(libc::EINVAL);
    null.into_iter()
        .chain(repeats.then_some(libc::ENOTUNIQ))
        .collect()
}
