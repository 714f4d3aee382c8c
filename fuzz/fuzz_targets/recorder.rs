//! The fuzz target whose body is `src/recorder.rs`.

#![cfg_attr(fuzzing, no_main)]

kslots_fuzz::target!(recorder);
