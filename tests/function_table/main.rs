//! The function table on the real machine. Weak memory and all interleavings are the models' job.

#![cfg(all(feature = "std", target_os = "linux", target_pointer_width = "64"))]
#![cfg_attr(miri, allow(dead_code, reason = "the tests of the C are left out"))]

/// Declares a module `$name` with the test for each implementation. `Rust` and `C` are in scope.
macro_rules! both {
    ($(#[$attribute:meta])* fn $name:ident<$I:ident: $Trait:ident>() $body:block) => {
        fn $name<$I: $Trait>() $body

        mod $name {
            #[test]
            $(#[$attribute])*
            fn rust() {
                kslots_support::without_hanging(super::$name::<super::Rust>);
            }

            #[test]
            #[cfg(not(miri))]
            $(#[$attribute])*
            fn c() {
                kslots_c::script::set_cpu(Some(0));
                kslots_support::without_hanging(super::$name::<super::C>);
                assert_eq!(kslots_c::script::live_allocations(), 0);
            }
        }
    };
}

#[cfg(not(miri))]
mod concurrent;
mod detaching;
#[cfg(not(miri))]
mod forks;
mod guards;
mod hit_path;
mod links;
mod map;
mod rust_only;
#[cfg(not(miri))]
mod sandbox;

use kslots_support::allocator::Watched;

#[global_allocator]
static ALLOCATOR: Watched = Watched;

enum NativeC {}

impl kslots_support::function_table::Build for NativeC {
    fn api() -> &'static kslots_c::function_table::Api {
        &kslots_c::function_table::NATIVE
    }
}

/// Functions 64 bytes apart in a kernel's text, each with its address as its value.
fn functions(numbers: std::ops::Range<usize>) -> Vec<(usize, u64)> {
    let addresses = numbers.map(|number| 0xffff_ffff_8100_0000 + 64 * number);
    addresses.map(|address| (address, address as u64)).collect()
}

fn addresses(functions: &[(usize, u64)]) -> Vec<usize> {
    functions.iter().map(|&(address, _)| address).collect()
}

/// Runs `attempt`, refusing the first allocation of either language, then the second, and so on
/// until it succeeds. Returns how often it failed, and its result.
fn refusing_each<T>(
    attempt: impl Fn() -> kslots_support::function_table::Outcome<T>,
    unchanged: impl Fn(),
) -> (u32, T) {
    for granted in 0.. {
        ALLOCATIONS_LEFT.set(Some(granted));
        if !cfg!(miri) {
            kslots_c::script::fail_allocation_after(Some(granted));
        }
        let outcome = attempt();
        ALLOCATIONS_LEFT.set(None);
        if !cfg!(miri) {
            kslots_c::script::fail_allocation_after(None);
        }
        match outcome {
            Ok(result) => return (granted, result),
            Err(errno) => assert_eq!(errno, libc::ENOMEM),
        }
        unchanged();
    }
    unreachable!()
}

thread_local! {
    static ALLOCATIONS_LEFT: std::cell::Cell<Option<u32>> = const { std::cell::Cell::new(None) };
    static BYTES_GRANTED: std::cell::Cell<usize> = const { std::cell::Cell::new(0) };
}

/// The native platform, with an allocator that [`refusing_each`] controls.
enum FailingAlloc {}

// SAFETY: it only refuses some of the default's allocations.
unsafe impl kslots::platform::Platform for FailingAlloc {
    unsafe fn allocate(layout: std::alloc::Layout) -> Option<std::ptr::NonNull<u8>> {
        if let Some(left) = ALLOCATIONS_LEFT.get() {
            ALLOCATIONS_LEFT.set(Some(left.checked_sub(1)?));
        }
        BYTES_GRANTED.set(BYTES_GRANTED.get() + layout.size());
        // SAFETY: the caller gives a size that is not zero.
        unsafe { kslots::platform::Native::allocate(layout) }
    }
}
