//! The project's development commands, run as `cargo xtask COMMAND`.

fn main() {}
