//! The fuzz target whose body is `src/freelist.rs`.

#![cfg_attr(fuzzing, no_main)]

kslots_fuzz::target!(freelist);
