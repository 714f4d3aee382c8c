//! Checking a model: each engine over every plan, a short schedule for a failure, and drift.

mod check;
mod drift;
mod explore;
mod placings;
mod replay;

pub(crate) use self::check::check;
pub(crate) use self::drift::check_pair;
