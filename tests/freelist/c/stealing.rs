//! Where a thief looks, and where what it steals ends up.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use kslots_c::script::{self, Machine, on_machine};

use super::pool::{KINDS, Kind, Pool};
use crate::settling::{random_demand, settles};

/// Each CPU's NUMA node.
struct Nodes(&'static [i32]);

impl Machine for Nodes {
    fn numa_node(&self, cpu: u32) -> i32 {
        self.0[cpu as usize]
    }
}

const LAYOUTS: [&[i32]; 7] = [
    &[0],
    &[0, 0, 0, 0],
    &[0, 0, 0, 1, 1, 1],
    &[0, 1, 0, 1, 0, 1],
    &[2, 0, 0, 7, 0, 2, 0],
    &[3, 2, 1, 0],
    &[1, -1, 1, 0, -1],
];

fn run_on(cpu: usize) {
    script::set_cpu(Some(cpu.try_into().unwrap()));
}

/// Checks that `victims` are `cpus` CPUs, once each: the thief, then its node, then the rest.
#[track_caller]
fn assert_nearest_first(nodes: &[i32], thief: usize, mut victims: Vec<usize>, cpus: usize) {
    let distance = |&cpu: &usize| (nodes[cpu] != nodes[thief], cpu != thief);
    let what = format!("on {nodes:?}, CPU {thief} took from {victims:?}");
    assert!(victims.is_sorted_by_key(distance), "{what}");
    victims.sort_unstable();
    assert!(victims.into_iter().eq(0..cpus), "{what}");
}

/// A list in which each CPU has the object of its own number.
fn one_each(kind: Kind, nodes: &'static [i32]) -> Pool {
    let cpus = nodes.len() as u32;
    on_machine(&Arc::new(Nodes(nodes)), || Pool::new(kind, cpus, cpus))
}

#[test]
fn a_thief_empties_its_own_numa_node_first_and_then_every_other() {
    for (kind, nodes) in KINDS.into_iter().flat_map(|k| LAYOUTS.map(|n| (k, n))) {
        for thief in 0..nodes.len() {
            let pool = one_each(kind, nodes);
            run_on(thief);
            let out = Vec::from_iter(std::iter::from_fn(|| pool.get()));
            let victims = out.iter().map(|object| object.id() as usize).collect();
            assert_nearest_first(nodes, thief, victims, nodes.len());
            pool.put_all(out);
        }
    }
}

#[test]
fn a_thief_finds_any_object_and_prefers_a_near_one_whatever_its_last_victim() {
    for nodes in LAYOUTS {
        let cpus = nodes.len();
        for case in 0..cpus.pow(4) {
            let [thief, last, a, b] = [0, 1, 2, 3].map(|digit| case / cpus.pow(digit) % cpus);
            if a > b || last == a || last == b {
                continue;
            }
            let pool = one_each(Kind::Inline, nodes);
            let out = Vec::from_iter((0..cpus).map(|cpu| {
                run_on(cpu);
                pool.get().unwrap()
            }));
            run_on(thief);
            pool.put(out[last]).unwrap();
            assert_eq!(pool.get().unwrap().id() as usize, last);

            pool.put_all(
                (0..cpus)
                    .filter(|cpu| [a, b].contains(cpu))
                    .map(|cpu| out[cpu]),
            );
            let got = pool.get().unwrap().id() as usize;
            let far = |cpu: usize| nodes[cpu] != nodes[thief];
            assert_eq!(
                far(got),
                far(a) && far(b),
                "{nodes:?} {thief} {last} {a} {b}"
            );
            let other = a + b - got;
            let still_out = (0..cpus).filter(|&cpu| cpu != other || a == b);
            pool.put_all(still_out.map(|cpu| out[cpu]));
            pool.assert_whole();
        }
    }
}

#[test]
fn a_stolen_object_stays_with_its_thief() {
    for kind in KINDS {
        let pool = one_each(kind, &[0, 0, 0]);
        run_on(0);
        let (own, stolen) = (pool.get().unwrap(), pool.get().unwrap());
        assert_eq!((own.id(), stolen.id()), (0, 1));
        // Its old CPU puts it back, and then has to steal from the next.
        run_on(1);
        pool.put(stolen).unwrap();
        let next = pool.get().unwrap();
        assert_eq!(next.id(), 2);
        pool.put_all([own, next]);
    }
}

/// Hotplug, at its worst: `cpu_to_node` answers with the next bit of this each time.
struct Shifting(AtomicU32);

impl Machine for Shifting {
    fn numa_node(&self, _cpu: u32) -> i32 {
        let rotate = |bits: u32| Some(bits.rotate_right(1));
        (self.0.fetch_update(Relaxed, Relaxed, rotate).unwrap() & 1) as i32
    }
}

#[test]
fn every_shard_is_searched_though_cpus_change_nodes_during_init() {
    for seed in 0..256u32 {
        for thief in 0..4 {
            let machine = Arc::new(Shifting(seed.wrapping_mul(0x9e37_79b9).into()));
            let pool = on_machine(&machine, || Pool::new(Kind::Inline, 4, 4));
            run_on(thief);
            pool.assert_whole();
        }
    }
}

#[test]
fn a_node_that_is_short_does_not_rob_itself_for_ever_while_another_has_spares() {
    let random = &mut fastrand::Rng::with_seed(1);
    for nodes in LAYOUTS {
        let cpus = nodes.len();
        let build = || Pool::new(Kind::Inline, cpus as u32, 2 * cpus as u32);
        let pool = on_machine(&Arc::new(Nodes(nodes)), build);
        let mut homes = Vec::from_iter((0..2 * cpus).map(|object| object % cpus));
        for _ in 0..50 {
            let demand = random_demand(random, cpus, 2 * cpus);
            let hold = |cpu, count| {
                run_on(cpu);
                let held = Vec::from_iter((0..count).map(|_| pool.get().unwrap()));
                let numbers = held.iter().map(|object| object.id() as usize).collect();
                pool.put_all(held);
                numbers
            };
            assert!(
                settles(&demand, &mut homes, hold),
                "{demand:?} on {nodes:?}"
            );
        }
    }
}
