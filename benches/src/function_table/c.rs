//! The C header and liburcu's hash table, on the same lookups. Their loops are in `c/map_loops.h`.

use std::marker::PhantomData;

use super::lookups::{KEYS, Load, URCU};
use super::tails::{LOOKUP, NO_WRITER};
use super::{FUNCTIONS, addresses};
use crate::c::{CPtr, skip};
use crate::harness::{Host, OURS_IN_C, Suite, timed};

type Lookups = unsafe extern "C" fn(CPtr, *const usize, usize) -> u64;

/// `struct map_calls`.
#[repr(C)]
struct Calls {
    create: unsafe extern "C" fn(*const usize, usize) -> CPtr,
    destroy: unsafe extern "C" fn(CPtr),
    attach: unsafe extern "C" fn(),
    detach: unsafe extern "C" fn(),
    guard_held: Lookups,
    own_guard: Lookups,
}

unsafe extern "C" {
    safe static ks_bench_function_table: &'static Calls;
    safe static ks_bench_urcu: Option<&'static Calls>;
}

/// It has every function.
struct Map(&'static Calls, CPtr);

/// A thread's registration. A thread has one at a time, and none while it makes or drops a map.
struct Reader<'a>(&'a Map, PhantomData<*const ()>);

impl Map {
    fn new(calls: &'static Calls) -> Self {
        let addresses = addresses(FUNCTIONS);
        // SAFETY: the array has this length.
        Self(calls, unsafe {
            (calls.create)(addresses.as_ptr(), addresses.len())
        })
    }

    fn reader(&self) -> Reader<'_> {
        // SAFETY: this thread has no other reader.
        unsafe { (self.0.attach)() };
        Reader(self, PhantomData)
    }
}

impl Drop for Map {
    fn drop(&mut self) {
        // SAFETY: its readers have gone.
        unsafe { (self.0.destroy)(self.1) }
    }
}

impl Reader<'_> {
    /// How many of `keys` are there.
    fn find(&self, keys: &[usize], guard_held: bool) -> u64 {
        let Map(calls, map) = *self.0;
        let lookups = if guard_held {
            calls.guard_held
        } else {
            calls.own_guard
        };
        // SAFETY: the map is live, this thread is attached, and the array has this length.
        unsafe { lookups(map, keys.as_ptr(), keys.len()) }
    }

    /// Does `count` lookups, and checks that they found what they should.
    fn run(&self, load: Load, keys: &[usize], count: u64, guard_held: bool) {
        let pass = |done| self.find(&keys[..KEYS.min(count as usize - done)], guard_held);
        let found: u64 = (0..count as usize).step_by(KEYS).map(pass).sum();
        assert_eq!(found, if load.hits { count } else { 0 });
    }
}

impl Drop for Reader<'_> {
    fn drop(&mut self) {
        // SAFETY: this thread is attached, and outside a read.
        unsafe { (self.0.0.detach)() }
    }
}

pub(super) fn add(suite: &mut Suite, host: &Host) {
    add_lookups(suite, host, OURS_IN_C, ks_bench_function_table);
    suite.peer(URCU, "a bound on a lookup's steps; and a stable index");
    let Some(urcu) = ks_bench_urcu else {
        return skip(suite, URCU, "liburcu-dev");
    };
    add_lookups(suite, host, URCU, urcu);
    suite.tail(NO_WRITER, LOOKUP, URCU, move |tail_run| {
        let (map, keys) = (Map::new(urcu), Load::UNIFORM_HITS.keys());
        tail_run.run(|thread| {
            let (reader, mut keys) = (map.reader(), super::tails::turns(&keys, thread));
            move |watch| {
                let key = [keys()];
                assert_eq!(watch.time(0, || reader.find(&key, false)), 1);
            }
        })
    });
}

fn add_lookups(suite: &mut Suite, host: &Host, name: &'static str, calls: &'static Calls) {
    for load in Load::all() {
        let own_guards = host.threads.iter().map(|&threads| (false, threads));
        for (guard_held, threads) in [(true, 1)].into_iter().chain(own_guards) {
            suite.case(&load.name(guard_held), threads, name, move || {
                let (map, keys) = (Map::new(calls), load.keys());
                move |count| {
                    timed(0..threads, |_| {
                        let (reader, keys) = (map.reader(), &keys);
                        // The other cases have had the caches since the last slice.
                        reader.run(load, keys, KEYS as u64, guard_held);
                        move || {
                            reader.run(load, keys, count, guard_held);
                            reader
                        }
                    })
                }
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_map_in_c_finds_every_function_and_nothing_else() {
        let present = addresses(FUNCTIONS);
        let absent = Vec::from_iter(present.iter().map(|address| address + 8));
        for calls in [ks_bench_function_table].into_iter().chain(ks_bench_urcu) {
            let map = Map::new(calls);
            for guard_held in [false, true] {
                let found = [&present, &absent].map(|keys| map.reader().find(keys, guard_held));
                assert_eq!(found, [FUNCTIONS as u64, 0]);
            }
        }
    }
}
