//! The fuzz target whose body is `src/c_file.rs`.

#![cfg_attr(fuzzing, no_main)]

kslots_fuzz::target!(c_file);
