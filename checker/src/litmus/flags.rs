//! The warnings that LKMM attaches to an execution, by the names that Linux gives them.

use std::collections::BTreeSet;

use super::interpreter::{Space, location_of};
use crate::lkmm::{Event, Fence, Graph, Kind, Role, has_mixed_accesses, sections};

pub(super) type Flags = BTreeSet<&'static str>;

/// Adds all but `data-race`. `tested` lists the locations whose final values the test reads.
pub(super) fn raise(graph: &Graph, tested: &[usize], flags: &mut Flags) {
    let events = graph.events();
    if events.iter().any(Event::is_plain) && has_mixed_accesses(graph) {
        flags.insert("mixed-accesses");
    }
    if events.iter().any(|event| lock_of(graph, event).is_some()) {
        raise_for_locks(graph, tested, flags);
    }
    let is_of_section = |event: &Event| {
        event.role == Role::Srcu
            || matches!(event.kind, Kind::Fence(Fence::RcuLock | Fence::RcuUnlock))
    };
    if events.iter().any(is_of_section) {
        raise_for_sections(graph, flags);
    }
}

/// The spinlock or `srcu_struct` that the event uses as one.
fn lock_of(graph: &Graph, event: &Event) -> Option<usize> {
    match (event.kind, event.role) {
        (Kind::Fence(Fence::SyncSrcu(address)), _) => Some(location_of(address)),
        (_, Role::Lock | Role::Srcu) => {
            Some(location_of(graph.locations()[event.location].address))
        }
        _ => None,
    }
}

fn raise_for_locks(graph: &Graph, tested: &[usize], flags: &mut Flags) {
    let events = graph.events();
    for lock in events.iter().filter_map(|event| lock_of(graph, event)) {
        let data = graph.location(Space::Data.address(lock));
        let mut accesses = data.iter().flat_map(|location| &location.accesses);
        if accesses.any(|&id| events[id as usize].role == Role::Data) {
            flags.insert("mixed-lock-accesses");
        }
        if graph.location(Space::StrayUnlock.address(lock)).is_some() {
            flags.insert("unmatched-unlock");
        }
        if tested.contains(&lock) {
            flags.insert("lock-final");
        }
    }
}

fn raise_for_sections(graph: &Graph, flags: &mut Flags) {
    let (events, sections) = (graph.events(), sections(graph));
    for section in &sections {
        let lock = &events[section.lock];
        let sleeps = |event: &Event| {
            event.thread == lock.thread && matches!(event.kind, Kind::Fence(Fence::SyncSrcu(_)))
        };
        flags.extend(match (section.unlock, section.srcu) {
            (None, None) => Some("unmatched-rcu-lock"),
            (None, Some(_)) => Some("unmatched-srcu-lock"),
            (Some(unlock), None) => {
                let mut inside = events[section.lock..unlock].iter();
                inside.any(sleeps).then_some("invalid-sleep")
            }
            (Some(unlock), Some(_)) => {
                (events[unlock].value != lock.value).then_some("srcu-bad-value-match")
            }
        });
    }
    for (id, event) in events.iter().enumerate() {
        let is_matched = || sections.iter().any(|it| it.unlock == Some(id));
        if event.kind == Kind::Fence(Fence::RcuUnlock) && !is_matched() {
            flags.insert("unmatched-rcu-unlock");
        } else if event.is_srcu_unlock() && !is_matched() {
            flags.insert("unmatched-srcu-unlock");
        } else if event.is_srcu_lock() && sections.iter().filter(|it| it.lock == id).count() > 1 {
            flags.insert("multiple-srcu-matches");
        }
    }
}
