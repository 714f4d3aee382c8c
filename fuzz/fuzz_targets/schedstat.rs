//! The fuzz target whose body is `src/schedstat.rs`.

#![cfg_attr(fuzzing, no_main)]

kslots_fuzz::target!(schedstat);
