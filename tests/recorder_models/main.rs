//! The recorder under the checker. A scenario is written once, and runs on the Rust and the C.

/// Declares the test `$name`, of a model that only the Rust has.
macro_rules! model {
    ($(#[$attribute:meta])* fn $name:ident() $body:block) => {
        #[test]
        $(#[$attribute])*
        fn $name() {
            println!("{}", $body.name(stringify!($name)).check().unwrap());
        }
    };
}

mod audited;

mod empty;
mod frozen;
mod interrupts;
mod lengths;
mod preempted;
mod reserved;
mod threads;
mod waiting;
