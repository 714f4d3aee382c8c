//! Turns a scenario into a test of both implementations, or of one.

/// Declares the test `$name`, of the model that `$body` builds for the implementation `$I`.
///
/// The caller has `Rust` and `C` in scope. A test marked `#[ignore]` is in the deep tier.
#[macro_export]
macro_rules! scenario {
    ($(#[$attribute:meta])* fn $name:ident<$I:ident: $Trait:ident>() -> $Model:ty $body:block) => {
        $crate::scenario!($(#[$attribute])* fn $name<$I: $Trait = Rust, C>() -> $Model $body);
    };
    ($(#[$attribute:meta])* fn $name:ident<$I:ident: $Trait:ident = $Rust:ty, $C:ty>() -> $Model:ty $body:block) => {
        #[test]
        $(#[$attribute])*
        fn $name() {
            fn model<$I: $Trait>() -> $Model $body
            let name = stringify!($name);
            println!("{}", model::<$Rust>().name(name).check_with_port(model::<$C>().name(name)).unwrap());
        }
    };
}

/// Declares the test `$name`, of a model that has only one implementation.
#[macro_export]
macro_rules! model {
    ($(#[$attribute:meta])* fn $name:ident() $body:block) => {
        #[test]
        $(#[$attribute])*
        fn $name() {
            println!("{}", $body.name(stringify!($name)).check().unwrap());
        }
    };
}
