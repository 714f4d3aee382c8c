//! A failed execution in words: its races, what each load read, and why nothing forbids it.

use super::memory::address_of;
use super::run::{Cause, Run};
use super::timeline;
use crate::data::{Action, FailureKind, Site, Step};
use crate::lkmm::{self, EventId, Kind, Names, Race};
use crate::state::{Execution, Story};

struct Teller<'a> {
    run: &'a Run,
    x: &'a Execution,
}

impl Teller<'_> {
    fn event(&self, event: usize) -> &lkmm::Event {
        &self.run.explorer.graph().events()[event]
    }

    fn address(&self, event: usize) -> usize {
        let locations = self.run.explorer.graph().locations();
        address_of(locations[self.event(event).location].address)
    }

    fn who(&self, event: usize) -> String {
        let handler = self.run.origins[event].handler;
        self.x.name(self.event(event).thread, handler)
    }

    /// A step of the trace at which the event's location has the name that it has for the event.
    fn moment(&self, event: usize) -> usize {
        self.row(event).unwrap_or(self.run.origins[event].traced)
    }

    fn what(&self, event: usize) -> String {
        self.x.describe_at(self.address(event), self.moment(event))
    }

    /// As a verb, and as a noun.
    fn deed(&self, event: usize) -> (&'static str, &'static str) {
        let access = self.event(event);
        match (self.run.origins[event].cause, access.is_write()) {
            (Cause::Allocate, _) => ("allocates", "allocation"),
            (Cause::Free, _) => ("frees", "free"),
            (Cause::Plain, true) => ("writes", "write"),
            (Cause::Plain, false) => ("reads", "read"),
            (_, true) => ("writes", "store"),
            (_, false) => ("reads", "load"),
        }
    }

    /// The event's row of the trace.
    fn row(&self, event: usize) -> Option<usize> {
        let (origin, access) = (self.run.origins[event], self.event(event));
        let (before, after) = self.x.trace.split_at_checked(origin.traced)?;
        let is_own = |step: &Step| step.thread == access.thread;
        match origin.cause {
            Cause::Plain | Cause::Allocate | Cause::Free => {
                (before.iter().rposition(is_own)).filter(|&row| before[row].site == origin.site)
            }
            Cause::Marked | Cause::Private => {
                let next = after.iter().position(is_own)?;
                let is_fence = matches!(access.kind, Kind::Fence(_));
                let is_it = is_fence || after[next].address == Some(self.address(event));
                is_it.then_some(origin.traced + next)
            }
            Cause::Implied => None,
        }
    }
}

impl Names for Teller<'_> {
    fn thread(&self, thread: usize) -> String {
        self.x.name(thread, None)
    }

    fn site(&self, event: EventId) -> String {
        let origins = &self.run.origins;
        let is_only = |file| {
            let is_in_another = |site| matches!(site, Site::Line(other, _) if other != file);
            !origins.iter().any(|origin| is_in_another(origin.site))
        };
        match origins[event as usize].site {
            Site::Line(file, line) if is_only(file) => format!("line {line}"),
            Site::Unknown => format!("a step of {}", self.who(event as usize)),
            site => site.to_string(),
        }
    }

    fn location(&self, key: u64) -> String {
        let location = self.run.explorer.graph().location(key);
        match location.and_then(|location| location.accesses.first()) {
            Some(&first) => self.what(first as usize),
            None => self.x.describe(address_of(key)),
        }
    }

    fn value(&self, event: EventId) -> String {
        let event = event as usize;
        self.x.value(self.event(event).value, self.moment(event))
    }
}

impl Run {
    pub(super) fn describe_location(&self, x: &Execution, event: usize) -> String {
        Teller { run: self, x }.what(event)
    }

    pub(super) fn first_race(&self, x: &Execution) -> Option<String> {
        let (Race { first, second }, teller) = (*self.races(x).first()?, Teller { run: self, x });
        Some(format!(
            "{} {} {} at {}, and nothing orders that after the {} by {} at {}",
            teller.who(second),
            teller.deed(second).0,
            teller.what(second),
            self.origins[second].site,
            teller.deed(first).1,
            teller.who(first),
            self.origins[first].site,
        ))
    }

    pub(super) fn describe_late_use(&self, x: &Execution, event: usize) -> String {
        let teller = Teller { run: self, x };
        let (who, what) = (teller.who(event), teller.what(event));
        let site = self.origins[event].site;
        format!("{who} uses {what} after it was freed, at {site}")
    }

    /// Gives a row to a marked access that ends its thread, and so will not record itself.
    pub(super) fn record_late_use(&self, x: &mut Execution, event: usize) {
        let (origin, teller) = (self.origins[event], Teller { run: self, x });
        if origin.cause == Cause::Marked {
            let is_write = teller.event(event).is_write();
            let action = if is_write {
                Action::Store
            } else {
                Action::Load
            };
            let step = Step::at(action, origin.site, teller.address(event));
            x.record(step);
        }
    }

    /// Adds to a failed execution what only the graph knows.
    pub(super) fn tell(&self, x: &mut Execution) {
        let graph = self.explorer.graph();
        let Some((kind, message)) = &x.fault else {
            return;
        };
        if x.trace.is_empty() || self.origins.len() != graph.events().len() {
            return;
        }
        let teller = Teller { run: self, x };
        let rows = Vec::from_iter((0..self.origins.len()).map(|event| teller.row(event)));
        let threads = Vec::from_iter(x.trace.iter().map(|step| step.thread));
        let mut races = self.races(x);
        races.truncate(usize::from(*kind == FailureKind::Race));
        let mut story = Story {
            order: timeline::order(graph, &threads, &rows),
            sources: Vec::new(),
            reasons: match races.first() {
                Some(race) => lkmm::explain_race(graph, race, &teller),
                None => lkmm::explain(graph, &teller),
            },
            drawing: (!graph.events().is_empty())
                .then(|| lkmm::draw(graph, &teller, message, &races)),
        };

        let mut shown = vec![0; threads.len()];
        (story.order.iter().enumerate()).for_each(|(place, &row)| shown[row] = place);
        for (id, event) in graph.events().iter().enumerate() {
            let (Some(row), Some(position), true) = (rows[id], graph.position(id), event.is_read())
            else {
                continue;
            };
            let source = event.source().map(|write| rows[write]);
            if source != Some(None) {
                story.sources.push((row, source.flatten()));
            }
            let (location, step) = (&graph.locations()[event.location], &mut x.trace[row]);
            let mut later =
                (location.writes[position..].iter()).flat_map(|&write| rows[write as usize]);
            step.stale = later.any(|write| shown[write] < shown[row]);
            if step.action == Action::Read(self.known[&address_of(location.address)].size) {
                step.read = Some(event.value);
            }
        }
        x.story = Some(story);
    }
}
