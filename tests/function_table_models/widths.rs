//! The two languages' tables, with groups of one slot or of two.

use std::sync::OnceLock;

use kslots_c::function_table::Api;
use kslots_check::Checked;
use kslots_check::c::Source;
use kslots_support::function_table::{self, Build, CMap, RustMap};

pub type Narrowed<const WIDTH: usize> = Checked<1, 1, WIDTH>;

pub enum CheckedC<const WIDTH: usize> {}

impl<const WIDTH: usize> Build for CheckedC<WIDTH> {
    fn api() -> &'static Api {
        static BUILDS: [OnceLock<&Api>; 2] = [const { OnceLock::new() }; 2];
        BUILDS[WIDTH - 1].get_or_init(|| {
            let source = Source::new(kslots_c::glue("function_table"))
                .include(kslots_c::include())
                .define(format!("__KS_FT_WIDTH={WIDTH}U"));
            // SAFETY: `Api` mirrors the glue's table, and the glue has no globals.
            unsafe { source.export("ks_glue_function_table") }.unwrap()
        })
    }
}

pub trait Map: function_table::Map {
    /// The slots in a group.
    const WIDTH: usize;
}

impl<const WIDTH: usize, const REGISTERED: bool> Map for RustMap<Narrowed<WIDTH>, REGISTERED> {
    const WIDTH: usize = WIDTH;
}

impl<const WIDTH: usize> Map for CMap<CheckedC<WIDTH>> {
    const WIDTH: usize = WIDTH;
}

/// Like `scenario!`, but declares two tests, `$name::one_slot` and `$name::two_slots`.
///
/// The caller has `Rust<WIDTH>` and `C<WIDTH>` in scope.
macro_rules! at_each_width {
    ($(#[$attribute:meta])* fn $name:ident<$I:ident: $Trait:ident>() -> $Model:ty $body:block) => {
        at_each_width!($(#[$attribute])* fn $name<$I: $Trait = Rust, C>() -> $Model $body);
    };
    ($(#[$attribute:meta])* fn $name:ident<$I:ident: $Trait:ident = $Rust:ident, $C:ident>() -> $Model:ty $body:block) => {
        mod $name {
            use super::*;

            fn check<const WIDTH: usize>(name: &str) {
                fn model<$I: $Trait>() -> $Model $body
                let (rust, c) = (model::<$Rust<WIDTH>>(), model::<$C<WIDTH>>());
                println!("{}", rust.name(name).check_with_port(c.name(name)).unwrap());
            }

            #[test]
            $(#[$attribute])*
            fn one_slot() {
                check::<1>(stringify!($name));
            }

            #[test]
            $(#[$attribute])*
            fn two_slots() {
                check::<2>(concat!(stringify!($name), ", two slots a group"));
            }
        }
    };
}

pub(crate) use at_each_width;
