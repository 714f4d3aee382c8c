//! A search that is shared out finds what one explorer does.

use std::collections::BTreeSet;

use super::*;

/// Returns how many tasks there were.
fn compare(threads: &[Vec<Line>], bound: Option<u8>, rng: &mut fastrand::Rng) -> usize {
    let settings = Settings {
        bound,
        ..settings(threads.len(), OpenSections::default())
    };
    let (mut alone, mut shared) = (BTreeSet::new(), BTreeSet::new());
    go_on(
        &mut Explorer::new(settings),
        usize::MAX,
        threads,
        |graph, _, _| {
            alone.insert(graph.fingerprint());
        },
    );
    let mut visit = |graph: &Graph, _: &[Vec<Done>], _: &[Race]| {
        let is_new = shared.insert(graph.fingerprint());
        assert!(is_new || load_buffering::has_cycle(graph), "{threads:?}");
    };
    let mut first = Explorer::new(settings);
    go_on(&mut first, 1, threads, &mut visit);
    let (mut frontier, mut claimed, mut tasks) =
        (Frontier::new(first.pause(), bound), Vec::new(), 0);
    loop {
        while let Some(task) = (claimed.len() < 4)
            .then(|| frontier.claim(rng.bool()))
            .flatten()
        {
            claimed.push(task);
        }
        if claimed.is_empty() {
            break;
        }
        let mut explorer =
            Explorer::resume(settings, claimed.swap_remove(rng.usize(..claimed.len())));
        go_on(&mut explorer, rng.usize(1..4), threads, &mut visit);
        frontier.give_back(explorer.pause());
        tasks += 1;
    }
    assert_eq!(shared, alone, "{threads:?}");
    tasks
}

#[test]
fn tasks_in_any_order_find_each_graph() {
    let kinds = [
        programs::marked,
        programs::updates,
        programs::plain,
        programs::branches,
    ];
    let count = std::env::var("KSLOTS_PROGRAMS").map_or(1500, |count| count.parse().unwrap());
    let tasks = (0..count).map(|seed| {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let bound = (seed % 5 == 0).then_some(2);
        compare(&kinds[seed as usize % kinds.len()](rng), bound, rng)
    });
    assert!(tasks.sum::<usize>() > 10_000);
}
