//! Function addresses to metadata.

fn main() {}
