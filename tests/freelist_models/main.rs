//! The freelist under the checker. A scenario is written once, and runs on the Rust and the C.

/// Declares the test `$name`, of a model that has only one implementation.
macro_rules! model {
    ($(#[$attribute:meta])* fn $name:ident() $body:block) => {
        #[test]
        $(#[$attribute])*
        fn $name() {
            println!("{}", $body.name(stringify!($name)).check().unwrap());
        }
    };
}

mod pool;
mod spec;

mod cumulativity;
mod interrupts;
mod lifetime;
mod moving;
mod reserved;
mod rust_only;
mod threads;
