//! Per-CPU buffers of fixed-size records.

fn main() {}
