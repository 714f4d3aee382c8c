//! Demand that is steady and fits comes to need no steals, whatever came before it.

use kslots_support::scripted::Scripted;

use crate::numbered;

/// The CPUs take turns to hold their demand. Returns whether a round came in which no object moved.
///
/// `hold` gets that many objects on that CPU, puts them back, and returns their numbers. `homes`
/// has each object's CPU.
pub fn settles(
    demand: &[usize],
    homes: &mut [usize],
    hold: impl Fn(usize, usize) -> Vec<usize>,
) -> bool {
    (0..2000).any(|_| {
        let turns = demand.iter().enumerate();
        let got =
            turns.flat_map(|(cpu, &count)| hold(cpu, count).into_iter().zip([cpu].repeat(count)));
        got.filter(|&(object, cpu)| std::mem::replace(&mut homes[object], cpu) != cpu)
            .count()
            == 0
    })
}

/// So many objects, wanted by the first few CPUs of a random order.
pub fn random_demand(random: &mut fastrand::Rng, cpus: usize, objects: usize) -> Vec<usize> {
    let (mut demand, busy) = (vec![0; cpus], random.usize(1..=cpus));
    (0..random.usize(1..=objects)).for_each(|_| demand[random.usize(..busy)] += 1);
    random.shuffle(&mut demand);
    demand
}

#[test]
fn busy_cpus_do_not_rob_each_other_for_ever_while_an_idle_one_has_spares() {
    let random = &mut fastrand::Rng::with_seed(1);
    for cpus in [3, 8] {
        let list = numbered::<Scripted>(cpus, 2 * cpus);
        let mut homes = Vec::from_iter((0..2 * cpus).map(|object| object % cpus));
        for _ in 0..300 {
            let demand = random_demand(random, cpus, 2 * cpus);
            let hold = |cpu, count| {
                let held = Vec::from_iter((0..count).map(|_| list.try_get_on(cpu).unwrap()));
                held.iter().map(|lease| **lease).collect()
            };
            assert!(settles(&demand, &mut homes, hold), "{demand:?}");
        }
    }
}
