//! A *sample* is an execution that is run once more, with [each native access](crate::state::native)
//! noted. Two that nothing orders show that the threads share what the checker does not explore.

use rustc_hash::FxHashMap;

use super::clock::{Clock, Epoch};
use super::races::{Deed, Touch, Touches};
use crate::data::{Place, Site};
use crate::state::Execution;
use crate::state::native::{Act, Kind, Region, Use};

#[derive(Default)]
pub(super) struct Sample {
    /// By the byte.
    touches: FxHashMap<usize, Touches>,
    /// By the start of each of std's blocks: its uses, and who has freed it.
    blocks: FxHashMap<usize, (Touches, Option<Touch>)>,
    /// Races on what looks like the counts of std's `Arc`, which are harmless if it is one.
    doubts: Vec<(Region, String)>,
    /// The starts of those whose count has reached 0.
    ended: Vec<usize>,
    /// For each thread that drops the value of one. The count has ordered that, unseen, after all
    /// other uses.
    dropping: FxHashMap<usize, Region>,
}

fn story(x: &Execution, what: &str, old: Touch, new: Touch) -> String {
    let deed = |touch: Touch| {
        let place = match (touch.deed, touch.site) {
            (_, Site::Unknown) => String::new(),
            (Deed::Load | Deed::Store, site) => format!(" at {site}"),
            (_, site) => format!(" by itself after {site}"),
        };
        (
            x.name(touch.epoch.thread, None),
            touch.deed.words().0,
            place,
        )
    };
    let ((one, does, here), (other, did, there)) = (deed(new), deed(old));
    let advice = match old.deed == Deed::Free || new.deed == Deed::Free {
        true => "In place of std's Box and Arc, use those of kslots_check",
        false => {
            "In place of std's atomics, cells and locks, use those of kslots_check; or, for a \
             tally of the test's own, kslots_check::unwatched"
        }
    };
    format!(
        "{one} {does} {what}{here}, and {other} {did} it{there}. That is a race or a use after \
         free, unless it is ordered in a way that the checker cannot see. {advice}"
    )
}

impl Sample {
    fn touch(&mut self, address: usize, new: Touch, clock: &Clock) -> Option<Touch> {
        self.touches.entry(address).or_default().add(new, clock)
    }

    /// Takes in an atomic access that the checker has made.
    pub(super) fn seen(&mut self, x: &mut Execution, place: Place, new: Touch, clock: &Clock) {
        for address in place.address()..place.address() + place.size() {
            if let Some(old) = self.touch(address, new, clock) {
                let story = story(x, &x.describe(place.address()), old, new);
                x.coverage.unseen.get_or_insert(story);
            }
        }
    }

    /// How many of these come before the thread takes the count of an `Arc` to 0.
    fn before_drop(&mut self, thread: usize, uses: &[(Use, Region)]) -> usize {
        let mut first = self.dropping.contains_key(&thread).then_some(0);
        for (index, &(_, region)) in uses.iter().enumerate() {
            if region.has_counts && !self.ended.contains(&region.start) && region.head()[0] == 0 {
                let counts =
                    |(one, _): &(Use, _)| (one.address, one.act) == (region.start, Act::Write);
                let last = uses.iter().rposition(counts).unwrap_or(index);
                first = Some(first.map_or(last, |first| first.min(last)));
                self.ended.push(region.start);
                self.dropping.entry(thread).or_insert(region);
            }
        }
        self.dropping.retain(|_, region| !region.is_freed());
        first.unwrap_or(uses.len())
    }

    /// Takes in what the current thread has done by itself since it last synchronized.
    pub(super) fn unseen(
        &mut self,
        x: &mut Execution,
        uses: &[(Use, Region)],
        (epoch, clock): (Epoch, &Clock),
    ) {
        let own = x.trace.iter().rev().filter(|step| step.thread == x.current);
        let site = own
            .map(|step| step.site)
            .find(|&site| site != Site::Unknown);
        let count = self.before_drop(x.current, uses);
        for (index, &(one, region)) in uses.iter().enumerate().take(count + 1) {
            let new = Touch {
                deed: match one.act {
                    Act::Read => Deed::UnseenRead,
                    Act::Write => Deed::UnseenWrite,
                    Act::Free => Deed::Free,
                },
                epoch,
                handler: None,
                site: site.unwrap_or(Site::Unknown),
            };
            // The change of the count itself may race with a read of it.
            if index < count || (one.address, one.act) == (region.start, Act::Write) {
                self.judge(x, (one.address, region), new, clock);
            }
        }
    }

    fn judge(&mut self, x: &mut Execution, at: (usize, Region), new: Touch, clock: &Clock) {
        let (address, region) = at;
        let mut old = (new.deed != Deed::Free)
            .then(|| self.touch(address, new, clock))
            .flatten();
        if region.kind == Kind::Std {
            let (uses, freed) = self.blocks.entry(region.start).or_default();
            if new.deed == Deed::Free {
                let unordered = |old: &&Touch| !clock.includes(old.epoch);
                old = uses.0.iter().find(unordered).copied();
                *freed = Some(new);
            } else {
                uses.add(new, clock);
                old = freed.or(old);
            }
        }
        let Some(old) = old else { return };
        let offset = address - region.start;
        let what = match (region.kind, new.deed) {
            (Kind::Std, Deed::Free) => format!("{} bytes of std's heap", region.size),
            (Kind::Std, _) => format!("byte {offset} of {} on std's heap", region.size),
            _ => x.describe(address),
        };
        let story = story(x, &what, old, new);
        // A clone or a drop only writes the count of owners. What reads it depends on the schedule.
        let writes = old.deed == Deed::UnseenWrite && new.deed == Deed::UnseenWrite;
        let is_count = offset == 0 && writes || offset == size_of::<usize>();
        match region.has_counts && (is_count || new.deed == Deed::Free) {
            true => self.doubts.push((region, story)),
            false => _ = x.coverage.unseen.get_or_insert(story),
        }
    }

    /// The state has been dropped. An `Arc` is freed only with a count of 0.
    pub(super) fn end(self, x: &mut Execution) {
        let mut doubts = self.doubts.into_iter();
        if let Some((_, story)) = doubts.find(|(at, _)| at.is_freed() && at.head()[0] != 0) {
            x.coverage.unseen.get_or_insert(story);
        }
    }
}
