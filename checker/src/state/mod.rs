//! The state of one run of a model: its memory, its threads, and the trace of what they did.
//!
//! The layers above take short borrows of it through [`with`], and hold none while they switch
//! threads, run a handler, call an engine or fail.

pub(crate) mod annotations;
pub(crate) mod arena;
mod casts;
mod current;
mod describe;
mod engine;
pub(crate) mod events;
mod execution;
mod extras;
pub(crate) mod fiber;
mod fields;
pub(crate) mod flow;
pub(crate) mod frames;
pub(crate) mod hidden;
pub(crate) mod labels;
pub(crate) mod masks;
pub(crate) mod native;
mod progress;
mod sampling;
mod story;
pub(crate) mod survey;
pub(crate) mod thread;
pub(crate) mod turns;

pub(crate) use self::current::{engine, enter, guarded, is_on, note, try_with, when_on, with};
pub(crate) use self::engine::{Blocking, EngineOps, GracePeriods};
pub(crate) use self::execution::Execution;
pub(crate) use self::fiber::fail;
pub(crate) use self::story::Story;
