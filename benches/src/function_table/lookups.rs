//! Lookups beside other maps. Each peer is sized for its load, and has the fast Fx hash.

use std::hint::black_box;
use std::sync::LazyLock;

use kslots::function_table::FunctionTable;
use rand::{Rng, SeedableRng, rngs::StdRng, seq::SliceRandom};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::floor::LookupFloor;
use super::{FUNCTIONS, addresses};
use crate::harness::{FLOOR, Host, JUDGED_THREADS, OURS, Suite, timed};

pub(super) const KEYS: usize = 1 << 16;
const UNREGISTERED: &str = "kslots, no reader";
/// The Rust with its values where the C has them, to show what that costs. It judges nothing.
const ENTRIES: &str = "kslots, with entries";
const FX: &str = "FxHashMap";
const FX_BOXED: &str = "FxHashMap of boxes";
pub(super) const PAPAYA: &str = "papaya";
pub(super) const URCU: &str = "liburcu";

#[derive(Clone, Copy)]
pub(super) struct Load {
    order: &'static str,
    pub(super) hits: bool,
}

impl Load {
    pub(super) const UNIFORM_HITS: Self = Self {
        order: "uniform",
        hits: true,
    };

    pub(super) fn all() -> impl Iterator<Item = Self> {
        let orders = |hits| ["hot", "Zipf", "uniform"].map(|order| Self { order, hits });
        [true, false].into_iter().flat_map(orders)
    }

    pub(super) fn name(self, guard_held: bool) -> String {
        let guard = if guard_held {
            "guard held"
        } else {
            "own guard"
        };
        let kind = if self.hits { "hits" } else { "misses" };
        format!("{guard}, {} {kind}", self.order)
    }

    pub(super) fn keys(self) -> Vec<usize> {
        let (mut random, mut all) = (StdRng::seed_from_u64(1), addresses(FUNCTIONS));
        all.shuffle(&mut random);
        let zipf = rand_distr::Zipf::new(FUNCTIONS as f64, 1.0).unwrap();
        let mut rank = || match self.order {
            "hot" => 0,
            "Zipf" => random.sample(zipf) as usize - 1,
            _ => random.random_range(0..FUNCTIONS),
        };
        (0..KEYS)
            .map(|_| all[rank()] + if self.hits { 0 } else { 8 })
            .collect()
    }

    /// Does `count` lookups, and checks that they found what they should.
    #[inline(always)]
    fn run(self, keys: &[usize], count: u64, get: impl Fn(usize) -> Option<u64>) {
        let (mut left, mut found) = (count as usize, 0);
        while left > 0 {
            let pass = black_box(&keys[..left.min(KEYS)]);
            for &key in pass {
                found += get(key).unwrap_or(0);
            }
            left -= pass.len();
        }
        assert_eq!(found, if self.hits { count } else { 0 });
    }
}

/// One workload, to which contenders are added.
struct Cases<'a>(&'a mut Suite, &'a str, usize, Load);

impl Cases<'_> {
    fn add<M: Sync + 'static>(
        &mut self,
        contender: &'static str,
        build: fn() -> M,
        job: fn(&M, Load, &[usize], u64),
    ) {
        let Self(ref mut suite, name, threads, load) = *self;
        suite.case(name, threads, contender, move || {
            let (map, keys) = (build(), load.keys());
            move |count| {
                timed(0..threads, |_| {
                    // The other cases have had the caches since the last slice.
                    job(&map, load, &keys, KEYS as u64);
                    || job(&map, load, &keys, count)
                })
            }
        });
    }
}

fn entries() -> impl Iterator<Item = (usize, u64)> {
    addresses(FUNCTIONS).into_iter().map(|address| (address, 1))
}

pub(super) fn ours() -> FunctionTable<u64> {
    let table = FunctionTable::new().unwrap();
    table.insert_batch(entries()).unwrap();
    table
}

/// Each value points to an entry that is laid out as the C's, and ends with the number.
fn ours_with_entries() -> FunctionTable<&'static [u64; 3]> {
    static ALL: LazyLock<Vec<[u64; 3]>> = LazyLock::new(|| vec![[1; 3]; FUNCTIONS]);
    let (table, addresses) = (FunctionTable::new().unwrap(), addresses(FUNCTIONS));
    table
        .insert_batch(addresses.into_iter().zip(&*ALL))
        .unwrap();
    table
}

pub(super) fn papaya() -> papaya::HashMap<usize, u64, FxBuildHasher> {
    let map = papaya::HashMap::with_capacity_and_hasher(FUNCTIONS, FxBuildHasher);
    entries().for_each(|(address, value)| _ = map.pin().insert(address, value));
    map
}

pub(super) fn scc() -> scc::HashIndex<usize, u64, FxBuildHasher> {
    let map = scc::HashIndex::with_capacity_and_hasher(FUNCTIONS, FxBuildHasher);
    entries().for_each(|(address, value)| map.insert_sync(address, value).unwrap());
    map
}

pub(super) fn dashmap() -> dashmap::DashMap<usize, u64, FxBuildHasher> {
    entries().collect()
}

fn guard_held(mut cases: Cases<'_>) {
    cases.add(OURS, ours, |table, load, keys, count| {
        let guard = table.pin();
        load.run(keys, count, |key| guard.get(key));
    });
    cases.add(PAPAYA, papaya, |map, load, keys, count| {
        let pinned = map.pin();
        load.run(keys, count, |key| pinned.get(&key).copied());
    });
    cases.add("scc", scc, |map, load, keys, count| {
        let guard = scc::Guard::new();
        load.run(keys, count, |key| map.peek(&key, &guard).copied());
    });
    cases.add(
        FX,
        || FxHashMap::from_iter(entries()),
        |map, load, keys, count| {
            load.run(keys, count, |key| map.get(&key).copied());
        },
    );
    let boxed =
        || FxHashMap::from_iter(entries().map(|(address, value)| (address, Box::new(value))));
    cases.add(FX_BOXED, boxed, |map, load, keys, count| {
        load.run(keys, count, |key| map.get(&key).map(|value| **value));
    });
    cases.add(
        FLOOR,
        LookupFloor::new,
        |loads, load, keys, count| match load.hits {
            true => load.run(keys, count, |key| loads.get(key, true)),
            false => load.run(keys, count, |key| loads.get(key, false)),
        },
    );
}

fn own_guard(mut cases: Cases<'_>) {
    cases.add(OURS, ours, |table, load, keys, count| {
        let reader = table.reader().unwrap();
        load.run(keys, count, |key| reader.pin().get(key));
    });
    cases.add(UNREGISTERED, ours, |table, load, keys, count| {
        load.run(keys, count, |key| table.pin().get(key));
    });
    if cases.2 == 1 {
        cases.add(ENTRIES, ours_with_entries, |table, load, keys, count| {
            let reader = table.reader().unwrap();
            load.run(keys, count, |key| {
                reader.pin().get(key).map(|entry| entry[2])
            });
        });
    }
    cases.add(PAPAYA, papaya, |map, load, keys, count| {
        load.run(keys, count, |key| map.pin().get(&key).copied());
    });
    cases.add("dashmap", dashmap, |map, load, keys, count| {
        load.run(keys, count, |key| map.get(&key).map(|value| *value));
    });
    cases.add("scc", scc, |map, load, keys, count| {
        load.run(keys, count, |key| map.peek_with(&key, |_, value| *value));
    });
}

pub(super) fn add(suite: &mut Suite, host: &Host) {
    const UNBOUNDED: &str = "a bound on a lookup's steps; and use from a handler, since a thread's first guard allocates";
    suite.peer(FX, "any write while it is read");
    suite.peer(FX_BOXED, "as `FxHashMap`");
    suite.peer(PAPAYA, UNBOUNDED);
    suite.peer(
        "dashmap",
        "locality; and use from a handler, since a lookup takes a lock",
    );
    suite.peer("scc", UNBOUNDED);
    for load in Load::all() {
        guard_held(Cases(suite, &load.name(true), 1, load));
        for &threads in &host.threads {
            own_guard(Cases(suite, &load.name(false), threads, load));
        }
    }
    for load in Load::all() {
        let (held, own) = (&*load.name(true), &*load.name(false));
        let text = "Lookup, guard held: 2× the fastest concurrent map's speed, and within 1.2× of FxHashMap";
        suite.require_speed(text, (held, 1, OURS), &[PAPAYA, "scc", URCU], 2.0);
        suite.require_time(text, (held, 1, OURS), (held, 1, FX), 1.2);
        if load.hits {
            let text = "Hits, guard held: within 1.3× of FxHashMap";
            suite.require_time(text, (held, 1, OURS), (held, 1, FX), 1.3);
        }
        for threads in JUDGED_THREADS {
            let text = "Lookup with its own guard: 2× the fastest concurrent map's speed through a \
                        reader, and level without one";
            let peers = [PAPAYA, "dashmap", "scc", URCU];
            suite.require_speed(text, (own, threads, OURS), &peers, 2.0);
            suite.require_speed(text, (own, threads, UNREGISTERED), &peers, 1.0);
        }
    }
}
