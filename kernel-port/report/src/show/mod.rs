//! The three forms of a report.

pub mod csv;
pub mod svg;
pub mod table;
