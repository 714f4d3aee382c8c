//! The fuzz target whose body is `src/rustdoc.rs`.

#![cfg_attr(fuzzing, no_main)]

kslots_fuzz::target!(rustdoc);
