//! The fuzz target whose body is `src/function_table.rs`.

#![cfg_attr(fuzzing, no_main)]

kslots_fuzz::target!(function_table);
