//! The search against one that tries every graph.

use std::collections::BTreeMap;

use super::*;
use crate::lkmm::event::Source;

/// A thread, and a line of it.
type Place = (usize, usize);

/// By fingerprint.
type Graphs = BTreeMap<u128, Summary>;

#[derive(Debug, PartialEq)]
struct Summary {
    /// The thread, the value and the position of each access.
    accesses: Vec<(usize, u64, usize)>,
    races: usize,
}

fn summarize(graph: &Graph, races: &[Race]) -> Summary {
    let row = |(id, event): (_, &Event)| Some((event.thread, event.value, graph.position(id)?));
    let mut accesses = Vec::from_iter(graph.events().iter().enumerate().filter_map(row));
    accesses.sort_by_key(|&(thread, ..)| thread);
    Summary {
        accesses,
        races: races.len(),
    }
}

fn reads(line: Line) -> bool {
    matches!(line, Load(..) | Increment(..) | Claim(..) | SpinLock)
}

/// A program, and the line that each of its lines reads.
struct Guess<'a> {
    threads: &'a [Vec<Line>],
    sources: Vec<Vec<Option<Place>>>,
}

impl Guess<'_> {
    /// What a line, or else its input, reads. `None` if that has no solution.
    fn value(&self, (thread, index): Place, depth: u32) -> Option<u64> {
        let (line, depth) = (self.threads[thread][index], depth.checked_sub(1)?);
        match (self.sources[thread][index], line.input()) {
            (Some(source), _) => {
                self.threads[source.0][source.1].result(self.value(source, depth)?)
            }
            (_, Some(load)) => self.value((thread, load), depth),
            _ => Some(0),
        }
    }

    /// Its events, with the stores in any order.
    fn graph(&self, places: &[Place]) -> Option<Graph> {
        let values: Vec<_> = places
            .iter()
            .map(|&place| self.value(place, 16))
            .collect::<Option<_>>()?;
        let (mut graph, mut firsts) = (Graph::default(), vec![Vec::new(); self.threads.len()]);
        graph.threads = self.threads.len();
        for (&(thread, index), value) in places.iter().zip(values) {
            let line = self.threads[thread][index];
            let (input, written) = (
                line.input().map(|load| firsts[thread][load]),
                line.result(value),
            );
            if matches!(line, SpinLock) && written.is_none() {
                return None;
            }
            let is_update = reads(line) && !matches!(line, Load(..));
            let read = Event {
                thread,
                kind: line
                    .fence(value)
                    .map_or(Kind::Read(Source::Initial), Kind::Fence),
                location: line.address().map_or(0, |address| graph.locate(address, 0)),
                value: if line.address().is_some() { value } else { 0 },
                order: line.order(),
                role: line.role(),
                is_update,
                is_paired: is_update && written.is_some(),
                may_fail: false,
                deps: graph.keep(line.deps(input.as_slice())),
            };
            firsts[thread].push(graph.events().len() as EventId);
            if is_update || written.is_none() {
                graph.push(read.clone(), 0);
            }
            if let Some(value) = written {
                let kind = Kind::Write;
                graph.push(
                    Event {
                        kind,
                        value,
                        ..read
                    },
                    0,
                );
            }
        }
        for &(reader, line) in places {
            if let Some((thread, index)) = self.sources[reader][line] {
                let write = firsts[thread][index] + u32::from(reads(self.threads[thread][index]));
                graph.set_source(firsts[reader][line], Source::Write(write));
            }
        }
        Some(graph)
    }

    /// Tries each source for each of the `places` from `next` on.
    fn each_source(&mut self, places: &[Place], next: usize, found: &mut Graphs) {
        let Some(&(thread, index)) = places.get(next) else {
            if let Some(mut graph) = self.graph(places) {
                each_order(&mut graph, 0, 0, found);
            }
            return;
        };
        let line = self.threads[thread][index];
        for &source in places.iter().filter(|_| reads(line)) {
            let store = self.threads[source.0][source.1];
            let is_later = source.0 == thread && source.1 >= index;
            if store.address() == line.address() && store.result(0).is_some() && !is_later {
                self.sources[thread][index] = Some(source);
                self.each_source(places, next + 1, found);
            }
        }
        self.sources[thread][index] = None;
        self.each_source(places, next + 1, found);
    }
}

/// Tries each order of the stores from `location` on.
fn each_order(graph: &mut Graph, location: usize, from: usize, found: &mut Graphs) {
    let Some(len) = graph.locations().get(location).map(|at| at.writes.len()) else {
        if let Some(races) = consistency::races(graph, OpenSections::default()) {
            found.insert(graph.fingerprint(), summarize(graph, &races));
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

fn brute_force(threads: &[Vec<Line>]) -> Graphs {
    let lines = |thread: usize| (0..threads[thread].len()).map(move |index| (thread, index));
    let places = Vec::from_iter((0..threads.len()).flat_map(lines));
    let sources = Vec::from_iter(threads.iter().map(|lines| vec![None; lines.len()]));
    let mut found = Graphs::new();
    Guess { threads, sources }.each_source(&places, 0, &mut found);
    found
}

/// Returns how many of the program's graphs have load buffering.
fn compare(threads: &[Vec<Line>], open: OpenSections) -> u32 {
    let (mut missed, mut cyclic) = (brute_force(threads), 0);
    explore_with(open, threads, |graph, _, races| {
        let expected = missed.remove(&graph.fingerprint());
        assert_eq!(Some(summarize(graph, races)), expected, "{threads:?}");
        cyclic += u32::from(load_buffering::has_cycle(graph));
    });
    assert!(
        missed.is_empty(),
        "{threads:?} misses {:?}",
        missed.values()
    );
    cyclic
}

/// `KSLOTS_PROGRAMS` asks for more programs of each kind.
fn compare_many(generate: fn(&mut fastrand::Rng) -> Vec<Vec<Line>>) {
    let count = std::env::var("KSLOTS_PROGRAMS").map_or(1500, |count| count.parse().unwrap());
    let compare = |seed| {
        let (rcu, srcu) = (seed % 2 == 0, false);
        compare(
            &generate(&mut fastrand::Rng::with_seed(seed)),
            OpenSections { rcu, srcu },
        )
    };
    let cyclic: u32 = (0..count).map(compare).sum();
    assert!(cyclic > 30, "only {cyclic} graphs have load buffering");
}

#[test]
fn the_search_finds_each_graph_of_marked_accesses_once() {
    compare_many(programs::marked);
}

#[test]
fn the_search_finds_each_graph_of_updates_once() {
    compare_many(programs::updates);
}

#[test]
fn the_search_finds_each_graph_of_plain_accesses_once_with_its_races() {
    compare_many(programs::plain);
}

#[test]
fn the_search_finds_each_graph_that_skips_a_barrier_once() {
    compare_many(programs::branches);
}

#[test]
fn a_cmpxchg_can_fail_on_a_store_that_its_own_barrier_would_have_prevented() {
    let threads = [
        vec![get(Y), MB, get(X), Claim(X, Relaxed)],
        vec![Claim(X, Full), set(Y)],
    ];
    assert!(compare(&threads, OpenSections::default()) > 0);
}

#[test]
fn two_updates_can_both_read_a_store_that_follows_from_both() {
    let late = vec![Claim(X, Relaxed), Increment(Y, Relaxed)];
    let threads = [vec![get(Y), Claim(X, Full)], late.clone(), late];
    assert!(compare(&threads, OpenSections::default()) > 0);
}

/// The grace period lets the last update come only after the reader's plain store.
#[test]
fn a_load_waits_for_a_plain_store_that_has_no_place_after_it() {
    compare(
        &[
            vec![
                LOCK,
                set(Y),
                get(X),
                RMB,
                Store(X, Order::Plain, None),
                UNLOCK,
            ],
            vec![
                Store(Y, Release, None),
                Increment(X, Relaxed),
                SYNC,
                Increment(X, Full),
            ],
            vec![Increment(X, Relaxed)],
        ],
        OpenSections::default(),
    );
}

/// No execution without the cycle has y go from 0 to 2 and then the last thread's store to x.
#[test]
fn an_update_can_read_the_end_of_a_chain_of_updates_that_follows_from_it() {
    let threads = [
        vec![Increment(Y, Relaxed)],
        vec![Load(X, Acquire), Increment(Y, Relaxed)],
        vec![Increment(Y, Relaxed), set(X)],
    ];
    assert!(compare(&threads, OpenSections::default()) > 0);
}
