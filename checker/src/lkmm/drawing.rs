//! An execution as Graphviz text, with a column for each thread.
//!
//! Weak edges of program order and races are bold and red. The checker's own words are left out,
//! unless they carry something from one thread to another or are the end of a red edge.

use super::event::{Event, EventId, Kind, Order, Role, Source};
use super::explain::{Names, fence_name};
use super::graph::Graph;
use super::paths::{self, Weakness};
use super::plain::Race;

const RF: &str = "darkgreen";
const CO: &str = "blue";
const FR: &str = "darkorange3";
const DEPENDENCY: &str = "purple";
const FAULT: &str = "red";

struct Arrow {
    from: usize,
    to: usize,
    label: &'static str,
    color: &'static str,
}

pub(crate) fn draw(graph: &Graph, names: &dyn Names, title: &str, races: &[Race]) -> String {
    let (events, faults) = (graph.events(), faults(graph, races));
    let mut is_shown = Vec::from_iter(events.iter().map(|event| event.role != Role::Hidden));
    let crossings = events.iter().enumerate();
    let crossings = crossings.filter_map(|(id, event)| Some([graph.external_source(event)?, id]));
    let ends = faults.iter().map(|arrow| [arrow.from, arrow.to]);
    crossings
        .chain(ends)
        .flatten()
        .for_each(|id| is_shown[id] = true);

    let mut lines = vec![
        "digraph execution {".to_owned(),
        format!(
            "  graph [label={}, labelloc=t, fontname=Helvetica, newrank=true, nodesep=0.6, ranksep=0.35];",
            quote(title)
        ),
        "  node [shape=box, style=rounded, fontname=Helvetica, fontsize=11];".to_owned(),
        "  edge [fontname=Helvetica, fontsize=10];".to_owned(),
    ];
    let mut heads = Vec::new();
    for thread in 0..graph.threads {
        let shown = |&id: &usize| is_shown[id] && events[id].thread == thread;
        let column = Vec::from_iter((0..events.len()).filter(shown));
        if column.is_empty() {
            continue;
        }
        let (mut above, name) = (format!("t{thread}"), quote(&names.thread(thread)));
        lines.push(format!(
            "  {above} [label={name}, shape=plain, fontsize=13, group={above}];"
        ));
        heads.push(above.clone());
        for &id in &column {
            let is_faulty = faults
                .iter()
                .any(|arrow| arrow.from == id || arrow.to == id);
            let look = match events[id].kind {
                Kind::Fence(_) => ", style=filled, color=gray90",
                _ if is_faulty => ", color=red",
                _ => "",
            };
            let (label, style) = (
                label(graph, names, id),
                if id == column[0] { "invis" } else { "solid" },
            );
            lines.push(format!(
                "  e{id} [label={}, group=t{thread}{look}];",
                quote(&label)
            ));
            lines.push(format!("  {above} -> e{id} [weight=1000, style={style}];"));
            above = format!("e{id}");
        }
    }
    if !heads.is_empty() {
        lines.push(format!(
            "  {{ rank=same; {} [style=invis]; }}",
            heads.join(" -> ")
        ));
    }
    let arrows = [communication(graph, &is_shown), dependencies(graph), faults];
    for Arrow {
        from,
        to,
        label,
        color,
    } in arrows.into_iter().flatten()
    {
        let look = match (label, color) {
            ("race", _) => ", penwidth=2, dir=both",
            (_, FAULT) => ", penwidth=2, style=dashed",
            _ => "",
        };
        if is_shown[from] && is_shown[to] {
            lines.push(format!(
                "  e{from} -> e{to} [label=\" {label} \", color={color}, fontcolor={color}, \
                 constraint=false{look}];"
            ));
        }
    }
    lines.join("\n") + "\n}\n"
}

/// A string of Graphviz's that shows `text` as it is.
fn quote(text: &str) -> String {
    let mut quoted = String::from('"');
    for character in text.chars() {
        match character {
            '"' | '\\' => quoted.extend(['\\', character]),
            '&' => quoted += "&amp;",
            '\n' => quoted += "\\n",
            _ if character.is_control() => quoted.push(' '),
            _ => quoted.push(character),
        }
    }
    quoted + "\""
}

fn verb(event: &Event) -> &'static str {
    match (event.role, event.is_read()) {
        _ if event.is_unlock() => "unlock",
        (Role::Lock, true) if event.is_paired => "lock: load",
        (Role::Lock, false) => "lock: store",
        (_, true) if event.is_paired => "update: load",
        (_, false) if event.is_paired => "update: store",
        _ if event.is_update => "failed update: load",
        (_, true) => "load",
        (_, false) => "store",
    }
}

fn label(graph: &Graph, names: &dyn Names, id: usize) -> String {
    let (event, site) = (&graph.events()[id], names.site(id as EventId));
    if let Kind::Fence(fence) = event.kind {
        return format!("{}\n{site}", fence_name(fence));
    }
    let order = match event.order {
        Order::Plain => ", plain",
        _ if event.is_full() => ", full barrier",
        _ if event.is_acquire() => ", acquire",
        _ if event.is_release() => ", release",
        _ => "",
    };
    let origin = match event.kind {
        Kind::Read(Source::Initial) => " (initial)",
        _ => "",
    };
    let location = names.location(graph.locations()[event.location].address);
    let (verb, value) = (verb(event), names.value(id as EventId));
    format!("{verb} {location} = {value}{origin}\n{site}{order}")
}

fn faults(graph: &Graph, races: &[Race]) -> Vec<Arrow> {
    let paths = races.iter().filter_map(|race| paths::between(graph, race));
    let edges = paths::cycles(graph).into_iter().chain(paths).flatten();
    let weak = edges.filter_map(|edge| {
        let label = match edge.weakness? {
            Weakness::Unordered => "unordered",
            Weakness::NotCumulative(_) => "not cumulative",
            Weakness::NotStrong => "no full barrier",
        };
        Some((edge.from, edge.to, label))
    });
    let mut all =
        Vec::from_iter(weak.chain(races.iter().map(|race| (race.first, race.second, "race"))));
    all.sort_unstable();
    all.dedup();
    let arrow = |(from, to, label)| Arrow {
        from,
        to,
        label,
        color: FAULT,
    };
    all.into_iter().map(arrow).collect()
}

/// What each load reads; and from each access, the next store, where that is another thread's.
fn communication(graph: &Graph, is_shown: &[bool]) -> Vec<Arrow> {
    let (events, mut arrows) = (graph.events(), Vec::new());
    for (id, event) in events.iter().enumerate() {
        arrows.extend(event.source().map(|from| Arrow {
            from,
            to: id,
            label: "rf",
            color: RF,
        }));
        let Some(position) = graph.position(id) else {
            continue;
        };
        let later = graph.locations()[event.location].writes[position..].iter();
        let next = later
            .map(|&write| write as usize)
            .find(|&write| is_shown[write]);
        let (label, color) = if event.is_read() {
            ("fr", FR)
        } else {
            ("co", CO)
        };
        let next = next.filter(|&write| events[write].thread != event.thread);
        arrows.extend(next.map(|to| Arrow {
            from: id,
            to,
            label,
            color,
        }));
    }
    arrows
}

/// A control dependency is drawn only to the first store that has it.
fn dependencies(graph: &Graph) -> Vec<Arrow> {
    let (mut arrows, mut controls) = (Vec::new(), Vec::new());
    for (to, event) in graph.events().iter().enumerate() {
        let deps = graph.deps(event);
        let mut add = |load: &EventId, label| {
            arrows.push(Arrow {
                from: *load as usize,
                to,
                label,
                color: DEPENDENCY,
            });
        };
        if !(matches!(event.kind, Kind::Fence(_)) || event.is_write() && event.is_paired) {
            deps.address.iter().for_each(|load| add(load, "addr"));
        }
        if event.is_write() && event.role != Role::Hidden {
            deps.data.iter().for_each(|load| add(load, "data"));
            for load in deps.control {
                if !controls.contains(load) {
                    controls.push(*load);
                    add(load, "ctrl");
                }
            }
        }
    }
    arrows
}
