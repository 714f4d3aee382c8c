//! The fuzz target whose body is `src/system_output.rs`.

#![cfg_attr(fuzzing, no_main)]

kslots_fuzz::target!(system_output);
