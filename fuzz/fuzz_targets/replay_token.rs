//! The fuzz target whose body is `src/replay_token.rs`.

#![cfg_attr(fuzzing, no_main)]

kslots_fuzz::target!(replay_token);
