//! An order in which to show an execution's rows.
//!
//! Threads ran one after another. The rows are shown as an interleaving in which, as far as the
//! execution allows, each load reads the last store above it.

use crate::lkmm::Graph;

/// The events that sequential consistency would put just before `id`: the store that it reads, and
/// the rest.
fn predecessors(graph: &Graph, id: usize) -> (Option<usize>, Vec<usize>) {
    let event = &graph.events()[id];
    let mut overwritten = Vec::new();
    if let Some(position) = graph.position(id).filter(|_| event.is_write()) {
        let accesses = graph.locations()[event.location].accesses.iter();
        overwritten.extend(
            (accesses.map(|&other| other as usize))
                .filter(|&other| graph.position(other).is_some_and(|at| at < position)),
        );
    }
    (event.source(), overwritten)
}

/// `threads` has the thread of each row, and `rows` the row of each event that has one.
pub(super) fn order(graph: &Graph, threads: &[usize], rows: &[Option<usize>]) -> Vec<usize> {
    let mut needs = vec![(Vec::new(), Vec::new()); threads.len()];
    for (id, row) in rows.iter().enumerate() {
        let Some(row) = *row else { continue };
        let (source, overwritten) = predecessors(graph, id);
        let foreign = |event: usize| rows[event].filter(|&other| threads[other] != threads[row]);
        needs[row].0.extend(source.and_then(foreign));
        needs[row]
            .1
            .extend(overwritten.into_iter().filter_map(foreign));
    }

    let mut left = vec![Vec::new(); threads.iter().max().map_or(0, |last| last + 1)];
    for (row, &thread) in threads.iter().enumerate().rev() {
        left[thread].push(row);
    }
    let (mut order, mut is_shown) = (Vec::new(), vec![false; threads.len()]);
    let mut last = threads.first().copied();
    loop {
        let lacks = |rows: &[usize]| rows.iter().any(|&row| !is_shown[row]);
        let heads = left.iter().filter_map(|rows| rows.last().copied());
        let next = heads.min_by_key(|&row| {
            let switches = Some(threads[row]) != last;
            (lacks(&needs[row].0), lacks(&needs[row].1), switches, row)
        });
        let Some(row) = next else { return order };
        left[threads[row]].pop();
        (is_shown[row], last) = (true, Some(threads[row]));
        order.push(row);
    }
}
