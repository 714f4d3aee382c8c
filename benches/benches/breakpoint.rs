//! Admission of hardware breakpoints.

fn main() {}
