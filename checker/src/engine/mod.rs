//! The engines. Each implements `EngineOps`, and runs all the executions of the current plan.

pub(crate) mod c11;
pub(crate) mod following;
pub(crate) mod lkmm;
pub(crate) mod loom;
pub(crate) mod search;
pub(crate) mod sequential;
pub(crate) mod threads;
pub(crate) mod workers;
