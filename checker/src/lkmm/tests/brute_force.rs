//! The search against one that tries every graph.

use std::collections::BTreeSet;

use super::*;
use crate::lkmm::axioms::Timing;
use crate::lkmm::relation::with_width;

/// Adds the program's events to `graph` with these sources. `None` if the values have no solution.
fn events_of(threads: &[Vec<Line>], sources: &[Option<(usize, usize)>]) -> Option<Graph> {
    let reads = |line: &Line| !matches!(line, Store(..) | Line::Fence(_));
    let places = threads.iter().enumerate().flat_map(|(thread, lines)| {
        (0..lines.len())
            .filter(move |&index| reads(&lines[index]))
            .map(move |index| (thread, index))
    });
    let source_of = |place| sources[places.clone().position(|other| other == place).unwrap()];
    // What a line reads, and what it writes.
    fn solve(
        threads: &[Vec<Line>],
        source_of: &dyn Fn((usize, usize)) -> Option<(usize, usize)>,
        place: (usize, usize),
        depth: u32,
    ) -> Option<(u64, Option<u64>)> {
        let solve = |place| solve(threads, source_of, place, depth.checked_sub(1)?);
        let read = || source_of(place).map_or(Some(0), |source| solve(source)?.1);
        Some(match threads[place.0][place.1] {
            Load(..) => (read()?, None),
            Store(.., None) => (0, Some(1)),
            Store(.., Some(load)) => (0, Some(solve((place.0, load))?.0 + 1)),
            Increment(..) => read().map(|old| (old, Some(old + 1)))?,
            Claim(..) => read().map(|old| (old, (old == 0).then_some(7)))?,
            Line::Fence(_) => (0, None),
        })
    }
    let (mut graph, mut firsts) = (Graph::default(), vec![Vec::new(); threads.len()]);
    graph.threads = threads.len();
    (0..3).for_each(|address| _ = graph.locate(address, 0));
    for (thread, lines) in threads.iter().enumerate() {
        for (index, &line) in lines.iter().enumerate() {
            let (read, written) = solve(threads, &source_of, (thread, index), 12)?;
            let (address, order, data) = match line {
                Store(address, order, load) => {
                    (address, order, load.map(|load| firsts[thread][load]))
                }
                Load(address, order) | Increment(address, order) | Claim(address, order) => {
                    (address, order, None)
                }
                Line::Fence(_) => (0, Relaxed, None),
            };
            let is_update = matches!(line, Increment(..) | Claim(..));
            let deps = graph.keep(Deps {
                data: data.as_slice(),
                ..Deps::default()
            });
            let event = |kind, value| Event {
                thread,
                kind,
                location: address as usize,
                value,
                order,
                role: Role::Data,
                is_update,
                is_paired: is_update && written.is_some(),
                may_fail: false,
                deps: deps.clone(),
            };
            firsts[thread].push(graph.events().len() as EventId);
            if let Line::Fence(fence) = line {
                graph.push(event(Kind::Fence(fence), 0), 0);
            } else if reads(&line) {
                graph.push(event(Kind::Read(Source::Initial), read), 0);
            }
            written.map(|value| graph.push(event(Kind::Write, value), 0));
        }
    }
    for place in places.clone() {
        if let Some((thread, index)) = source_of(place) {
            let write = firsts[thread][index] + u32::from(reads(&threads[thread][index]));
            graph.set_source(firsts[place.0][place.1], Source::Write(write));
        }
    }
    Some(graph)
}

/// Tries each order of the stores from `location` on.
fn each_order(graph: &mut Graph, location: usize, from: usize, found: &mut BTreeSet<u128>) {
    let Some(len) = graph.locations().get(location).map(|at| at.writes.len()) else {
        let open = OpenSections::default();
        if with_width!(graph.events().len(), W => Timing::<W>::new(graph, open).is_some()) {
            found.insert(graph.fingerprint());
        }
        return;
    };
    if from == len && graph.is_coherent(location) {
        each_order(graph, location + 1, 0, found);
    }
    for next in from..len {
        graph.locations[location].writes.swap(from, next);
        each_order(graph, location, from + 1, found);
        graph.locations[location].writes.swap(from, next);
    }
}

fn brute_force(threads: &[Vec<Line>]) -> BTreeSet<u128> {
    let lines = || {
        let numbered = threads.iter().enumerate();
        numbered.flat_map(|(thread, lines)| {
            lines
                .iter()
                .enumerate()
                .map(move |(i, &l)| ((thread, i), l))
        })
    };
    let mut choices = vec![Vec::new()];
    for (_, line) in lines() {
        let (Load(address, _) | Increment(address, _) | Claim(address, _)) = line else {
            continue;
        };
        let stores = lines().filter_map(|(place, line)| match line {
            Store(to, ..) | Increment(to, _) | Claim(to, _) if to == address => Some(Some(place)),
            _ => None,
        });
        let longer = stores.chain([None]).flat_map(|source| {
            choices
                .iter()
                .map(move |sources: &Vec<_>| [&sources[..], &[source]].concat())
        });
        choices = longer.collect();
    }
    let mut found = BTreeSet::new();
    for mut graph in choices
        .iter()
        .filter_map(|sources| events_of(threads, sources))
    {
        each_order(&mut graph, 0, 0, &mut found);
    }
    found
}

pub(super) fn generate(rng: &mut fastrand::Rng) -> Vec<Vec<Line>> {
    let (threads, addresses) = (rng.usize(2..=3), rng.u64(2..=3));
    let thread = |_| {
        let mut lines = Vec::new();
        for _ in 0..rng.usize(2..=5 - threads) {
            let (address, strong) = (rng.u64(..addresses), rng.u8(..4) == 0);
            let order = |strongly| if strong { strongly } else { Relaxed };
            let load = lines
                .iter()
                .rposition(|line| matches!(line, Load(..) | Increment(..)));
            lines.push(match rng.u8(..8) {
                0..3 => Load(address, order(Acquire)),
                3..6 => Store(address, order(Release), load.filter(|_| rng.u8(..3) == 0)),
                6 => Increment(
                    address,
                    order(rng.choice([Acquire, Release, Full]).unwrap()),
                ),
                _ => Claim(
                    address,
                    order(rng.choice([Acquire, Release, Full]).unwrap()),
                ),
            });
            lines.extend(
                rng.choice([MB, WMB, RMB, SYNC])
                    .filter(|_| rng.u8(..5) == 0),
            );
        }
        if rng.u8(..4) == 0 && !lines.iter().any(|line| matches!(line, Store(.., Some(_)))) {
            lines.retain(|line| !matches!(line, Line::Fence(Fence::SyncRcu)));
            lines = [&[LOCK], &lines[..], &[UNLOCK]].concat();
        }
        lines
    };
    (0..threads).map(thread).collect()
}

#[test]
fn the_search_finds_each_allowed_graph_once() {
    let (mut graphs, mut cyclic) = (0, 0);
    for seed in 0..3000 {
        let threads = generate(&mut fastrand::Rng::with_seed(seed));
        let mut found = BTreeSet::new();
        explore(&threads, |graph, _, _| {
            assert!(found.insert(graph.fingerprint()), "twice, in {threads:?}");
            cyclic += u32::from(load_buffering::causes::<1>(graph).is_none());
        });
        let expected = brute_force(&threads);
        let (missed, extra) = (expected.difference(&found), found.difference(&expected));
        assert_eq!(
            (missed.count(), extra.count()),
            (0, 0),
            "seed {seed}: {threads:?}"
        );
        graphs += found.len();
    }
    println!("{graphs} graphs, {cyclic} with load buffering");
    assert!(cyclic > 100);
}
