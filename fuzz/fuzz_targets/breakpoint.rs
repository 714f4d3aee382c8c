//! The fuzz target whose body is `src/breakpoint.rs`.

#![cfg_attr(fuzzing, no_main)]

kslots_fuzz::target!(breakpoint);
