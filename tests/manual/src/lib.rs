//! The manual's examples, straight from its pages: the Rust as doc tests, and the C on the shim.

#![cfg(all(target_os = "linux", target_pointer_width = "64"))]

#[cfg(test)]
mod c;

include!(concat!(env!("OUT_DIR"), "/pages.rs"));
