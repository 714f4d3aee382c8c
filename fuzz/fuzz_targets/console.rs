//! The fuzz target whose body is `src/console.rs`.

#![cfg_attr(fuzzing, no_main)]

kslots_fuzz::target!(console);
