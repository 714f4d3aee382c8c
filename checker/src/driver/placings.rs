//! Exploring every plan of a model, on several cores if that takes long.

use std::time::Instant;

use serde::{Deserialize, Serialize};

use crate::data::plan::{Plans, Points};
use crate::engine::search::{Count, Ending};
use crate::engine::workers::{SLICE, Workers};
use crate::state::with;

type Explore<'a> = dyn FnMut(&mut Count) -> Ending + 'a;

/// What one engine got through.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub(crate) plans: u64,
    pub(crate) executions: u64,
}

enum Stop {
    Failed,
    /// A newly found write adds points, and so changes what each plan means.
    Outdated,
}

/// A run of plans.
#[derive(Clone, Serialize, Deserialize)]
struct Lane {
    plans: Plans,
    tally: Tally,
    is_over: bool,
}

/// Explores the current plan until the survey holds. `None` on a failure; otherwise the executions.
pub(super) fn settle(
    spent: &mut Count,
    mut explore: impl FnMut(&mut Count) -> Ending,
) -> Option<u64> {
    loop {
        with(|x| x.make_room());
        with(|x| (x.survey.grew, x.events.struck) = (false, 0));
        let before = spent.0;
        match explore(spent) {
            Ending::Complete => return Some(spent.0 - before),
            Ending::Failed if !with(|x| x.lacks_room()) => return None,
            Ending::Failed | Ending::Restart => {}
        }
    }
}

impl Lane {
    fn new(plans: Plans) -> Self {
        Self {
            plans,
            tally: Tally::default(),
            is_over: false,
        }
    }

    /// Where the first event strikes.
    fn first(&self) -> u32 {
        self.plans.current().strikes[0]
    }

    fn explore_one(&mut self, spent: &mut Count, explore: &mut Explore<'_>) -> Result<(), Stop> {
        let plan = self.plans.current();
        with(|x| x.events.plan = plan.clone());
        self.tally.executions += settle(spent, explore).ok_or(Stop::Failed)?;
        self.tally.plans += 1;
        if with(|x| x.plans_are_outdated()) {
            return Err(Stop::Outdated);
        }
        self.is_over = !self.plans.advance(with(|x| x.events.struck));
        Ok(())
    }

    /// Goes on for a while, or until the first event moves.
    fn slice(&self, mut spent: Count, explore: &mut Explore<'_>) -> Result<Self, Stop> {
        let (start, mut lane) = (Instant::now(), self.clone());
        while !lane.is_over && lane.first() == self.first() && start.elapsed() < SLICE {
            lane.explore_one(&mut spent, explore)?;
        }
        Ok(lane)
    }

    /// Explores the rest with a lane for each place of the first event. Nobody knows beforehand how
    /// many it has, so the lanes past the last are wasted.
    fn share(
        self,
        mut workers: Workers<Self>,
        spent: &mut Count,
        explore: &mut Explore<'_>,
    ) -> Result<Tally, Stop> {
        let (plans, mut next) = (self.plans.clone(), self.first() + 1);
        let (mut waiting, mut ended, mut last) = (vec![self], Vec::new(), u32::MAX);
        loop {
            while workers.idle() > 0 && !(waiting.is_empty() && next > last) {
                let lane = waiting.pop().unwrap_or_else(|| {
                    next += 1;
                    Self::new(plans.starting_at(next - 1))
                });
                workers.start(lane, |lane| {
                    let mut or_news = |count: &mut Count| match explore(count) {
                        Ending::Complete => Ending::Complete,
                        Ending::Restart | Ending::Failed => Ending::Failed,
                    };
                    lane.slice(*spent, &mut or_news).ok()
                });
            }
            let Some((before, result)) = workers.wait() else {
                let counted = ended.into_iter().filter(|&(first, _)| first <= last);
                return Ok(
                    counted.fold(Tally::default(), |all, (_, one): (_, Tally)| Tally {
                        plans: all.plans + one.plans,
                        executions: all.executions + one.executions,
                    }),
                );
            };
            let lane = result.map_or_else(|| before.slice(*spent, explore), Ok)?;
            spent.0 += lane.tally.executions - before.tally.executions;
            if lane.is_over {
                last = last.min(before.first());
            }
            if lane.is_over || lane.first() != before.first() {
                ended.push((before.first(), lane.tally));
            } else if before.first() <= last {
                waiting.push(lane);
            }
        }
    }

    fn finish(mut self, spent: &mut Count, explore: &mut Explore<'_>) -> Result<Tally, Stop> {
        let start = Instant::now();
        loop {
            let before = start.elapsed();
            self.explore_one(spent, explore)?;
            if self.is_over {
                return Ok(self.tally);
            }
            // An engine shares a long plan out by itself.
            let is_worth_it = before > SLICE && start.elapsed() - before < 10 * SLICE;
            if let Some(workers) = is_worth_it.then(Workers::new).flatten() {
                return self.share(workers, spent, explore);
            }
        }
    }
}

/// Runs `explore` on every plan. `None` on a failure.
pub(crate) fn all_plans(
    points: Points,
    mut explore: impl FnMut(&mut Count) -> Ending,
) -> Option<Tally> {
    let mut spent = Count::default();
    loop {
        let plans = Plans::new(with(|x| x.event_count()), points);
        with(|x| x.survey.found_writes = false);
        match Lane::new(plans).finish(&mut spent, &mut explore) {
            Ok(tally) => return Some(tally),
            Err(Stop::Failed) => return None,
            Err(Stop::Outdated) => {}
        }
    }
}
