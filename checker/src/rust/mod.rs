//! The front end for Rust: how a model is declared, and what its code can call.

pub(crate) mod drop_in;
pub(crate) mod model;
pub(crate) mod platform;
pub(crate) mod scenario;
mod tracking;
