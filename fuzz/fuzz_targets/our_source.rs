//! The fuzz target whose body is `src/our_source.rs`.

#![cfg_attr(fuzzing, no_main)]

kslots_fuzz::target!(our_source);
