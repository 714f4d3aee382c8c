//! Slots move to the CPUs that use them, and then stay.

use kslots_support::scripted::{disturbs, trace};
use kslots_support::xol::Slots;

use crate::{Allocator, Rust, move_to};

/// Runs each of `hot` instructions that only `cpu` has.
fn round<A: Allocator>(xol: &A, cpu: usize, hot: usize) {
    move_to(cpu);
    for which in 0..hot {
        let bytes = ((cpu << 16 | which) as u32).to_le_bytes();
        xol.release(xol.try_acquire(&bytes).unwrap());
    }
}

/// How many turns it takes until one makes no write and no steal. The next ones make none either.
#[track_caller]
fn turns_to_settle<A: Allocator>(xol: &A, turn: impl Fn()) -> usize {
    let is_calm = || {
        let before = xol.counts();
        turn();
        before[1..] == xol.counts()[1..]
    };
    let turns = (0..2_000)
        .position(|_| is_calm())
        .expect("it never settles");
    assert!(is_calm() && is_calm());
    turns
}

both! {
    fn one_busy_cpu_gets_a_slot_for_each_hot_instruction<A>() {
        for (cpus, slots, hot) in [
            (64, 32, 2), (64, 32, 32), (16, 32, 3), (2, 32, 24), (256, 31, 26), (8, 1023, 500),
            (16, 1023, 425), (64, 256, 110),
        ] {
            for cpu in [0, cpus - 1] {
                let xol = A::build(cpus, slots, 4);
                let turns = turns_to_settle(&xol, || round(&xol, cpu, hot));
                assert!(turns < 100, "{turns} turns for {hot} of {slots} slots on {cpus} CPUs");
            }
        }
    }

    fn slots_follow_a_thread_that_migrates<A>() {
        let xol = A::build(64, 32, 4);
        for cpu in [3, 40, 63, 3] {
            assert!(turns_to_settle(&xol, || round(&xol, cpu, 20)) < 100);
        }
    }

    fn any_demand_that_fits_settles<A>() {
        let mut random = fastrand::Rng::with_seed(19);
        for (cpus, slots) in [(2, 31), (7, 31), (256, 31), (64, 100)] {
            let xol = A::build(cpus, slots, 4);
            for _ in 0..10 {
                let mut demand = vec![0; cpus];
                let busy = Vec::from_iter((0..random.usize(2..17)).map(|_| random.usize(..cpus)));
                for _ in 0..random.usize(1..=slots * 3 / 4) {
                    demand[busy[random.usize(..busy.len())]] += 1;
                }
                turns_to_settle(&xol, || busy.iter().for_each(|&cpu| round(&xol, cpu, demand[cpu])));
            }
        }
    }

    fn as_many_busy_cpus_as_slots_get_one_each<A>() {
        for busy in [240..256, 225..256] {
            let xol = A::build(256, 31, 4);
            turns_to_settle(&xol, || busy.clone().for_each(|cpu| round(&xol, cpu, 1)));
        }
    }

    fn a_cpu_that_always_misses_takes_no_slot_that_is_in_steady_use<A>() {
        let xol = A::build(2, 32, 4);
        for new in 0..2_000u32 {
            let writes = xol.counts()[1];
            round(&xol, 1, 4);
            assert!(new == 0 || xol.counts()[1] == writes, "after {new} misses");
            move_to(0);
            xol.step(&new.to_le_bytes());
        }
    }

    fn a_cpu_that_holds_many_slots_for_one_instruction_keeps_to_its_own<A>() {
        let xol = A::build(2, 256, 4);
        for _ in 0..20 {
            let held = Vec::from_iter((0..100).map(|_| xol.try_acquire(&[1]).unwrap()));
            held.into_iter().for_each(|held| xol.release(held));
        }
        move_to(1);
        let first = (0..128u32).map(|which| xol.step(&which.to_le_bytes()).0).min();
        assert_eq!((first, xol.counts()[1]), (Some(crate::BASE + 128 * 4), 256));
    }
}

#[test]
fn once_demand_is_steady_a_cpu_writes_no_line_that_another_uses() {
    let xol = Rust::build(256, 31, 128);
    let demand = [(0, 9), (1, 1), (240, 2), (241, 12)];
    let turn = || demand.iter().for_each(|&(cpu, hot)| round(&xol, cpu, hot));
    turns_to_settle(&xol, turn);
    let accesses = demand.map(|(cpu, hot)| trace(|| round(&xol, cpu, hot)));
    for (writer, user) in (0..4).flat_map(|writer| (0..4).map(move |user| (writer, user))) {
        assert!(writer == user || !disturbs(&accesses[writer], &accesses[user]));
    }
}

#[test]
fn holding_every_slot_takes_a_bounded_number_of_accesses_for_each() {
    for (cpus, slots) in [(1, 65_535), (2, 65_535), (64, 16_383), (8_192, 16_383)] {
        for kinds in [1, u32::MAX] {
            let xol = Rust::build(cpus, slots, 4);
            let (mut held, mut accesses) = (Vec::new(), 0);
            for which in 0..slots as u32 {
                let acquire = || xol.try_acquire(&(which % kinds).to_le_bytes()).unwrap();
                accesses += trace(|| held.push(acquire())).len();
                assert!(
                    accesses < 300 * slots,
                    "{which} of {slots} slots on {cpus} CPUs"
                );
            }
        }
    }
}
