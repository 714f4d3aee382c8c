//! Plans: where each of a model's events strikes.
//!
//! An event counts the points at which it could strike its thread, and strikes at the one that
//! the plan names. Plans run like an odometer: an event's number rises until no execution has that
//! many points.

use serde::{Deserialize, Serialize};

/// Which points an event counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Points {
    /// All but those before a read of what nothing writes: a handler cannot tell those from the next.
    #[default]
    Distinct,
    /// All, so that a plan means the same whatever the survey has found.
    All,
    /// Those that a port has too.
    Compared,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Plan {
    pub(crate) points: Points,
    pub(crate) strikes: Vec<u32>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Plans {
    plan: Plan,
    /// The events that have struck, since their number last rose.
    struck: u32,
}

impl Plans {
    pub(crate) fn new(events: usize, points: Points) -> Self {
        Self {
            plan: Plan {
                points,
                strikes: vec![0; events],
            },
            struck: 0,
        }
    }

    /// The same odometer, from where its first event has this number.
    pub(crate) fn starting_at(&self, first: u32) -> Self {
        let mut plans = Self::new(self.plan.strikes.len(), self.plan.points);
        plans.plan.strikes[0] = first;
        plans
    }

    pub(crate) fn current(&self) -> &Plan {
        &self.plan
    }

    /// Moves on, given the events that struck as planned in some execution. False at the end.
    pub(crate) fn advance(&mut self, struck: u32) -> bool {
        self.struck |= struck;
        for (event, strike) in self.plan.strikes.iter_mut().enumerate().rev() {
            let has_struck = self.struck & 1 << event != 0;
            self.struck &= !(1 << event);
            if has_struck {
                *strike += 1;
                return true;
            }
            *strike = 0;
        }
        false
    }
}
