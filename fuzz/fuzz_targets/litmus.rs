//! The fuzz target whose body is `src/litmus.rs`.

#![cfg_attr(fuzzing, no_main)]

kslots_fuzz::target!(litmus);
