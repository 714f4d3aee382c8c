//! The axioms against well-known patterns, and the search against brute force.

use std::collections::BTreeSet;

use super::axioms::Timing;
use super::relation::with_width;
use super::*;

/// A line of a thread. A store that names a load stores one more than that load read.
#[derive(Clone, Copy, Debug)]
enum Line {
    Load(u64, Order),
    Store(u64, Order, Option<usize>),
    /// Adds 1.
    Increment(u64, Order),
    /// Replaces 0 with 7.
    Claim(u64, Order),
    Fence(Fence),
}

use Line::{Claim, Increment, Load, Store};
use Order::{Acquire, Full, NoReturn, Relaxed, Release};

const X: u64 = 0;
const Y: u64 = 1;
const Z: u64 = 2;
const MB: Line = Line::Fence(Fence::Mb);
const WMB: Line = Line::Fence(Fence::Wmb);
const RMB: Line = Line::Fence(Fence::Rmb);
const LOCK: Line = Line::Fence(Fence::RcuLock);
const UNLOCK: Line = Line::Fence(Fence::RcuUnlock);
const SYNC: Line = Line::Fence(Fence::SyncRcu);

const fn get(address: u64) -> Line {
    Load(address, Relaxed)
}

const fn set(address: u64) -> Line {
    Store(address, Relaxed, None)
}

/// Calls `visit` with each complete graph, what each line read, and the races.
fn explore<T: AsRef<[Line]>>(threads: &[T], mut visit: impl FnMut(&Graph, &[Vec<Done>], &[Race])) {
    let mut explorer = Explorer::new(Settings {
        threads: threads.len(),
        skips_barriers: true,
        ..Settings::default()
    });
    loop {
        explorer.begin();
        let mut done = vec![Vec::<Done>::new(); threads.len()];
        while let Some(thread) = explorer.next_thread() {
            let mut lines = threads[thread].as_ref()[done[thread].len()..].iter();
            let run = |&line: &Line| {
                let (mut data, mut value) = (None, 1);
                if let Store(.., Some(load)) = line {
                    (data, value) = (Some(done[thread][load].event), done[thread][load].value + 1);
                }
                let (increment, claim) = (|old| Some(old + 1), |old| (old == 0).then_some(7));
                let mut access = match line {
                    Load(address, order) => Access::new(address, Op::Load, order),
                    Store(address, order, _) => Access::new(address, Op::Store(value), order),
                    Increment(address, order) => {
                        Access::new(address, Op::Update(&increment), order)
                    }
                    Claim(address, order) => Access::new(address, Op::Update(&claim), order),
                    Line::Fence(fence) => {
                        let event = explorer.fence(thread, fence, Deps::default())?;
                        done[thread].push(Done { event, value: 0 });
                        return Some(());
                    }
                };
                (access.deps.data, access.may_fail) = (data.as_slice(), matches!(line, Claim(..)));
                done[thread].push(explorer.access(thread, &access)?);
                Some(())
            };
            if lines.try_for_each(run).is_some() {
                explorer.retire(thread);
            }
        }
        match explorer.conclude() {
            Ending::Complete(races) => visit(explorer.graph(), &done, &races),
            ending => assert!(!matches!(
                ending,
                Ending::TooLong | Ending::Nondeterministic
            )),
        }
        if !explorer.advance() {
            return;
        }
    }
}

/// Whether the loads can read these values, thread after thread.
fn can_read(threads: &[&[Line]], values: &[u64]) -> bool {
    let mut seen = false;
    explore(threads, |graph, done, _| {
        let loads = done
            .iter()
            .flatten()
            .filter(|done| graph.events()[done.event as usize].is_read());
        seen |= loads.map(|load| load.value).eq(values.iter().copied());
    });
    seen
}

#[test]
fn a_message_needs_a_barrier_on_each_side() {
    let stale = |writer: &[Line], reader: &[Line]| can_read(&[writer, reader], &[1, 0]);
    assert!(stale(&[set(X), WMB, set(Y)], &[get(Y), get(X)]));
    assert!(stale(&[set(X), set(Y)], &[get(Y), RMB, get(X)]));
    assert!(!stale(&[set(X), WMB, set(Y)], &[get(Y), RMB, get(X)]));
    assert!(!stale(
        &[set(X), Store(Y, Release, None)],
        &[Load(Y, Acquire), get(X)]
    ));
    assert!(stale(
        &[set(X), WMB, set(Y)],
        &[Increment(Y, NoReturn), RMB, get(X)]
    ));
}

#[test]
fn a_load_can_read_a_store_that_follows_from_it_unless_it_is_ordered() {
    let ordered: &[Line] = &[get(Y), MB, set(X)];
    assert!(can_read(&[&[get(X), set(Y)], ordered], &[1, 1]));
    assert!(can_read(&[&[get(X), WMB, set(Y)], ordered], &[1, 1]));
    assert!(!can_read(
        &[&[get(X), Store(Y, Release, None)], ordered],
        &[1, 1]
    ));
    assert!(!can_read(
        &[&[get(X), Store(Y, Relaxed, Some(0))], ordered],
        &[1, 2]
    ));
}

#[test]
fn a_release_is_cumulative_and_a_write_barrier_is_not() {
    let stale = |middle: &[Line]| {
        can_read(
            &[&[set(X)], middle, &[Load(Y, Acquire), get(X)]],
            &[1, 1, 0],
        )
    };
    assert!(!stale(&[get(X), Store(Y, Release, None)]));
    assert!(stale(&[get(X), WMB, set(Y)]));
}

#[test]
fn only_a_full_barrier_orders_a_store_before_a_load() {
    let both_stale = |between| {
        let threads = [[set(X), between, get(Y)], [set(Y), MB, get(X)]];
        let mut seen = false;
        explore(&threads, |_, done, _| {
            seen |= done.iter().all(|done| done[2].value == 0)
        });
        seen
    };
    assert!(!both_stale(MB) && !both_stale(Increment(Z, Full)) && !both_stale(SYNC));
    assert!(both_stale(WMB) && both_stale(Increment(Z, Release)));
}

#[test]
fn a_cycle_needs_as_many_grace_periods_as_sections_to_be_forbidden() {
    let updater: &[Line] = &[get(X), SYNC, set(Y)];
    assert!(!can_read(
        &[updater, &[LOCK, get(Y), set(X), UNLOCK]],
        &[1, 1]
    ));
    let readers: [&[Line]; 2] = [
        &[LOCK, get(Y), set(Z), UNLOCK],
        &[LOCK, get(Z), set(X), UNLOCK],
    ];
    assert!(can_read(&[updater, readers[0], readers[1]], &[1, 1, 1]));
    let twice: &[Line] = &[get(X), SYNC, SYNC, set(Y)];
    assert!(!can_read(&[twice, readers[0], readers[1]], &[1, 1, 1]));
}

#[test]
fn plain_accesses_race_unless_barriers_bound_them() {
    let races = |publish: &[Line]| {
        let threads = [publish, &[Load(Y, Acquire), Store(X, Order::Plain, None)]];
        let mut seen = false;
        explore(&threads, |_, done, races| {
            seen |= done[1][0].value == 1 && !races.is_empty()
        });
        seen
    };
    assert!(!races(&[Load(X, Order::Plain), Store(Y, Release, None)]));
    assert!(races(&[Load(X, Order::Plain), WMB, set(Y)]));
}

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

fn generate(rng: &mut fastrand::Rng) -> Vec<Vec<Line>> {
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
