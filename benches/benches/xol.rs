//! Slots for executing instructions out of line.

fn main() {}
