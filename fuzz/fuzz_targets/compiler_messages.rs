//! The fuzz target whose body is `src/compiler_messages.rs`.

#![cfg_attr(fuzzing, no_main)]

kslots_fuzz::target!(compiler_messages);
