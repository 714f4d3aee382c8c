//! The fuzz target whose body is `src/linux_source.rs`.

#![cfg_attr(fuzzing, no_main)]

kslots_fuzz::target!(linux_source);
