//! The fuzz target whose body is `src/capture.rs`.

#![cfg_attr(fuzzing, no_main)]

kslots_fuzz::target!(capture);
