//! Which races count.
//!
//! A race is *excused* if a waiver names it, or if its read is in `data_race()`. LKMM says nothing
//! of a program that races, so the search then starts again with the lines of both accesses
//! *promoted*: their plain accesses are ordered as `READ_ONCE()` and `WRITE_ONCE()` are. They still
//! count as plain in any race that is not excused.

use super::run::{Cause, Run};
use crate::lkmm::Race;
use crate::state::Execution;

impl Run {
    fn is_excusing(&self, x: &Execution, event: usize) -> bool {
        let (origin, waivers) = (self.origins[event], &x.program.waivers);
        let is_named = || {
            let location = self.describe_location(x, event);
            (waivers.iter()).any(|w| w.covers_site(origin.site) || w.covers_location(&location))
        };
        origin.annotations.ignores() && self.explorer.graph().events()[event].is_read()
            || !waivers.is_empty() && is_named()
    }

    fn is_excused(&self, x: &Execution, Race { first, second }: Race) -> bool {
        let is_free = |event: usize| self.origins[event].cause == Cause::Free;
        !is_free(first)
            && !is_free(second)
            && (self.is_excusing(x, first) || self.is_excusing(x, second))
    }

    /// Whether the event is plain in the source, and marked in the graph.
    fn is_promoted(&self, event: usize) -> bool {
        let origin = self.origins[event];
        matches!(origin.cause, Cause::Plain | Cause::Allocate)
            && !origin.annotations.marks()
            && !self.explorer.graph().events()[event].is_plain()
    }

    /// The races that the promoted ones of these `accesses` to one location would have if they
    /// were plain.
    fn hidden_races(&self, x: &Execution, accesses: &[u32]) -> Vec<Race> {
        let (events, all) = (self.explorer.graph().events(), || accesses.iter());
        let may_race = |&first: &usize| {
            all().map(|&id| id as usize).any(|second| {
                let (a, b) = (&events[first], &events[second]);
                a.thread != b.thread
                    && (a.is_write() || b.is_write())
                    && !self.is_excused(x, Race { first, second })
            })
        };
        let promoted = (all().map(|&id| id as usize)).filter(|&id| self.is_promoted(id));
        let suspects = Vec::from_iter(promoted.filter(may_race));
        if suspects.is_empty() {
            return Vec::new();
        }
        let mut races = self.explorer.races_if_plain(&suspects).unwrap_or_default();
        races.retain(|race| suspects.contains(&race.first) || suspects.contains(&race.second));
        races
    }

    /// The races so far that are not excused.
    pub(super) fn races(&self, x: &Execution) -> Vec<Race> {
        let mut races = self.explorer.races().unwrap_or_default();
        if !x.survey.promoted.is_empty() {
            for location in self.explorer.graph().locations() {
                races.extend(self.hidden_races(x, &location.accesses));
            }
        }
        races.retain(|&race| !self.is_excused(x, race));
        races
    }

    /// Promotes the lines of the excused races. True if any is new, which outdates the execution.
    pub(super) fn promote(&self, x: &mut Execution) -> bool {
        let events = self.explorer.graph().events();
        let may_excuse = !x.program.waivers.is_empty() || x.survey.has_data_race;
        if !may_excuse || self.origins.len() != events.len() {
            return false;
        }
        let mut races = self.explorer.races().unwrap_or_default();
        races.retain(|&race| self.is_excused(x, race));
        let known = x.survey.promoted.len();
        for event in races.iter().flat_map(|race| [race.first, race.second]) {
            let site = self.origins[event].site;
            if events[event].is_plain() && !x.survey.promoted.contains(&site) {
                x.survey.promoted.push(site);
                (x.survey.grew, x.fault) = (true, None);
            }
        }
        x.survey.promoted.len() > known
    }
}
