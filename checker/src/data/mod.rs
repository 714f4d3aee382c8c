//! Plain data: what a model declares, what a thread did, and what is reported.

mod access;
mod digest;
pub(crate) mod extra;
mod failure;
pub(crate) mod history;
mod order;
pub(crate) mod plan;
pub(crate) mod program;
mod report;
pub(crate) mod shape;
mod site;
mod step;
pub(crate) mod table;
pub(crate) mod waiver;
pub(crate) mod weaken;

pub(crate) use self::access::{
    Access, Effect, NULL_PAGE, Op, Piece, Place, Role, Seen, Transfer, freeze,
};
pub(crate) use self::digest::Digest;
pub use self::failure::{Failure, FailureKind};
pub(crate) use self::order::{Fence, Order};
pub use self::program::Engine;
pub use self::report::Report;
pub(crate) use self::report::Run;
pub(crate) use self::site::Site;
pub(crate) use self::step::{Action, Step};
