//! Reads the scheduler profiler's captures, and shows them. See docs/profiler.md.
//!
//! The `kslots-report` command is the product. This library is its inside, which
//! `cargo xtask profile` shares.

mod capture;
mod histogram;
mod pairing;
mod profile;
mod rows;
mod show;
mod text;

pub use capture::{Metric, is_capture};
pub use histogram::Histogram;
pub use profile::{Options, Profile, Stats, Task};
pub use show::{csv::csv, svg::svg, table::table};
