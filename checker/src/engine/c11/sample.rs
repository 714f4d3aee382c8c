//! A *sample* is an execution that is run once more, with [each native access](crate::state::native)
//! noted. Two that nothing orders show that the threads share what the checker does not explore.

use rustc_hash::FxHashMap;

use super::clock::{Clock, Epoch};
use super::races::{Deed, Touch, Touches};
use crate::data::{Place, Site};
use crate::state::Execution;
use crate::state::native::{Kind, Region, Use};

#[derive(Default)]
pub(super) struct Sample {
    /// By the byte.
    touches: FxHashMap<usize, Touches>,
    /// Races on what looks like the counts of std's `Arc`, which are harmless if it is one.
    doubts: Vec<(Region, String)>,
    /// For each thread that is the last owner of such an `Arc`, and drops it. The count has ordered
    /// that, unseen, after all other uses.
    dropping: FxHashMap<usize, Region>,
}

fn story(x: &Execution, what: &str, old: Touch, new: Touch) -> String {
    let deed = |touch: Touch| {
        let how = match (touch.deed.is_unseen(), touch.site) {
            (true, _) => " by itself".into(),
            (false, Site::Unknown) => String::new(),
            (false, site) => format!(" at {site}"),
        };
        (x.name(touch.epoch.thread, None), touch.deed.words().0, how)
    };
    let ((one, does, how), (other, did, where_)) = (deed(new), deed(old));
    format!(
        "{one} {does} {what}{how}, and {other} {did} it{where_}. The checker cannot see such an \
         access, and nothing that it sees orders the two. In place of std's atomics, cells and \
         locks, use those of kslots_check; or, for a tally of the test's own, kslots_check::unwatched"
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

    /// Takes in what the current thread has done by itself since it last synchronized.
    pub(super) fn unseen(
        &mut self,
        x: &mut Execution,
        uses: &[(Use, Region)],
        (epoch, clock): (Epoch, &Clock),
    ) {
        let ends_count = |(one, region): &(Use, Region)| {
            region.has_counts && one.writes && one.address == region.start && region.head()[0] == 0
        };
        for (index, &(one, region)) in uses.iter().enumerate() {
            if self.dropping.contains_key(&x.current) {
                break;
            }
            if ends_count(&(one, region))
                && uses[index + 1..].iter().all(|(later, _)| *later != one)
            {
                self.dropping.insert(x.current, region);
            }
            let new = Touch {
                deed: [Deed::UnseenRead, Deed::UnseenWrite][usize::from(one.writes)],
                epoch,
                handler: None,
                site: Site::Unknown,
            };
            let Some(old) = self.touch(one.address, new, clock) else {
                continue;
            };
            let offset = one.address - region.start;
            let what = match region.kind {
                Kind::Std => format!("byte {offset} of {} on std's heap", region.size),
                _ => x.describe(one.address),
            };
            let story = story(x, &what, old, new);
            match region.has_counts && offset < size_of::<[usize; 2]>() {
                true => self.doubts.push((region, story)),
                false => _ = x.coverage.unseen.get_or_insert(story),
            }
        }
        self.dropping.retain(|_, region| !region.is_freed());
    }

    /// The state has been dropped. An `Arc` is freed only with a count of 0.
    pub(super) fn end(self, x: &mut Execution) {
        let mut doubts = self.doubts.into_iter();
        if let Some((_, story)) = doubts.find(|(at, _)| at.is_freed() && at.head()[0] != 0) {
            x.coverage.unseen.get_or_insert(story);
        }
    }
}
