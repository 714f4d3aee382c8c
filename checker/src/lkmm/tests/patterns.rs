//! The axioms against well-known patterns.

use super::*;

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
