//! The fuzz target whose body is `src/xol.rs`.

#![cfg_attr(fuzzing, no_main)]

kslots_fuzz::target!(xol);
