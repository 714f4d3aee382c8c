//! Which loads could read a store that so far has only come after them.
//!
//! Every cycle of program order and reads that LKMM allows has a load with a later write of its
//! own that nothing orders after it. All that does not depend on that load happens as well when it
//! reads some other value. So an execution without the cycle shows the store, and its value.

use super::event::{Event, EventId, Kind, Order};
use super::graph::Graph;
use super::program_order::ProgramOrder;
use super::relation::{Relation, Set, with_width};

/// Whether program order and reads make a cycle.
pub(super) fn has_cycle(graph: &Graph) -> bool {
    let mut last = vec![None; graph.threads];
    with_width!(graph.events().len(), W => {
        let steps = Relation::<W>::from_fn(graph.events().len(), |id| {
            let event = &graph.events()[id];
            let previous = last[event.thread].replace(id);
            previous.into_iter().chain(event.source()).collect()
        });
        steps.closure().is_none()
    })
}

/// Whether `load` could execute after the graph's last event. `leads_on` says whether program
/// order and reads lead from a read to that event.
pub(super) fn can_be_late(
    graph: &Graph,
    load: usize,
    skips_barriers: bool,
    leads_on: impl Fn(usize) -> bool,
) -> bool {
    let events = graph.events();
    // The writes by which a cycle could leave the load's thread.
    let exit = |read: usize| {
        let write = graph.external_source(&events[read])?;
        let is_own = write > load && events[write].thread == events[load].thread;
        (is_own && may_overtake(graph, write, load) && leads_on(read)).then_some(write)
    };
    let mut exits = (load..events.len()).filter_map(exit).peekable();
    exits.peek().is_some()
        && with_width!(events.len(), W => {
            let skipped = if skips_barriers { skippable::<W>(graph, load) } else { Set::EMPTY };
            let after = ordered_after(graph, load, skipped);
            !after.contains(events.len() - 1) && exits.any(|write| !after.contains(write))
        })
}

/// False if the `write` is ordered after `load` at a glance.
///
/// A plain write that another thread reads without a race comes before a marked one, which then
/// takes the cycle out of the thread as well.
fn may_overtake(graph: &Graph, write: usize, load: usize) -> bool {
    let (event, deps) = (&graph.events()[write], graph.deps(&graph.events()[write]));
    let mut lists = [deps.address, deps.data, deps.control].into_iter();
    let is_ordered = releases(event)
        || event.location == graph.events()[load].location
        || lists.any(|list| list.contains(&(load as EventId)));
    event.is_plain() || !is_ordered
}

fn releases(event: &Event) -> bool {
    event.is_write() && matches!(event.order, Order::Release | Order::AcqRel | Order::Full)
}

/// The events that might not happen, or not succeed, if `load` read another value.
fn skippable<const W: usize>(graph: &Graph, load: usize) -> Set<W> {
    let (mut affected, mut skipped) = (Set::<W>::of(load), Set::EMPTY);
    // The locations whose stores might differ.
    let mut unsettled = vec![false; graph.locations().len()];
    unsettled[graph.events()[load].location] = true;
    for (id, event) in graph.events().iter().enumerate().skip(load) {
        let depends = |list: &[EventId]| list.iter().any(|&read| affected.contains(read as usize));
        let deps = graph.deps(event);
        let is_conditional = depends(deps.control) || event.is_write() && depends(deps.address);
        let reads = event.is_read() || event.is_paired;
        if is_conditional
            || depends(deps.address)
            || depends(deps.data)
            || reads && unsettled[event.location]
        {
            affected.insert(id);
            if event.is_write() {
                unsettled[event.location] = true;
            }
            if is_conditional || event.may_fail {
                skipped.insert(id);
            }
        }
    }
    skipped
}

/// The marked events that barriers, dependencies and reads order after `load`, even if the
/// `skipped` events are left out.
fn ordered_after<const W: usize>(graph: &Graph, load: usize, skipped: Set<W>) -> Set<W> {
    let (program, mut after) = (ProgramOrder::new(graph, skipped), Set::of(load));
    for (id, event) in graph.events().iter().enumerate().skip(load + 1) {
        let earlier = program.preserved[id] | Set::from_iter(graph.external_source(event));
        let is_ordered =
            earlier.meets(after) || releases(event) && program.earlier[id].all.events.meets(after);
        // A write that another thread reads is there in any case, but a load need not be.
        let stays = !skipped.contains(id) || event.kind == Kind::Write || event.is_paired;
        if is_ordered && stays && !event.is_plain() {
            after.insert(id);
        }
    }
    after
}
