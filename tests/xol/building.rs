//! Limits, and running out of memory.

use std::ops::Range;

use kslots::xol::{Builder, MAX_SLOT_SIZE, Memory, Xol};
use kslots::{Error, MAX_CPUS, MAX_OBJECTS};
use kslots_c::{script, xol::NATIVE};
use kslots_support::allocator;
use kslots_support::xol::InC;
use libc::{E2BIG, EINVAL, ENOMEM};

/// Addresses with nothing behind them.
struct Nowhere(Range<usize>);

impl Memory for Nowhere {
    type Error = i32;

    fn addresses(&self) -> Range<usize> {
        self.0.clone()
    }

    fn write(&self, _: usize, _: &[u8]) -> Result<(), i32> {
        unreachable!("building writes nothing")
    }
}

#[test]
fn a_size_past_a_limit_is_refused_by_name() {
    for (end, slot_size, reserved, cpus, what, errno) in [
        (4096, 0, 0, 1, "slot size", EINVAL),
        (1 << 20, MAX_SLOT_SIZE + 1, 0, 1, "slot size", E2BIG),
        (127, 128, 0, 1, "slot count", EINVAL),
        (MAX_OBJECTS + 1, 1, 0, 1, "slot count", E2BIG),
        (usize::MAX, 4, 0, 1, "slot count", E2BIG),
        (4096, 128, 32, 1, "reserved slot count", EINVAL),
        (4096, 128, 0, MAX_CPUS + 1, "CPU count", E2BIG),
    ] {
        let builder = Builder::new().reserved(reserved).cpus(cpus);
        let error = builder.build(Nowhere(0..end), slot_size).unwrap_err();
        assert!(error.to_string().starts_with(what), "{error}");
        script::set_cpus(Some(cpus as u32));
        let built = InC::<_>::new(&NATIVE, Nowhere(0..end), slot_size, reserved);
        assert_eq!((built.err(), script::live_allocations()), (Some(errno), 0));
    }
}

#[test]
fn addresses_that_wrap_are_refused() {
    let wrapping = || {
        Nowhere(Range {
            start: usize::MAX - 63,
            end: 64,
        })
    };
    assert!(Xol::new(wrapping(), 4).is_err());
    assert_eq!(InC::<_>::new(&NATIVE, wrapping(), 4, 0).err(), Some(EINVAL));
}

#[test]
fn a_refused_allocation_is_an_error_and_leaks_nothing() {
    let build = || Xol::new(Nowhere(0..4096), 128).map(drop);
    build().unwrap();
    for granted in 0..3 {
        let (built, usage) = allocator::measure(|| allocator::refusing_after(granted, build));
        assert!(matches!(built, Err(Error::OutOfMemory { .. })) && usage.kept == 0);
    }

    script::set_cpus(Some(2));
    // The glue's own, the CPUs' modes and caches, the table of records, and four chunks of those.
    for granted in 0..=8 {
        script::fail_allocation_after(Some(granted));
        let error = InC::<_>::new(&NATIVE, Nowhere(0..4096), 128, 1).err();
        assert_eq!(
            (error, script::live_allocations()),
            ((granted < 8).then_some(ENOMEM), 0)
        );
    }
}

/// The manual's figures are those that this prints.
#[test]
fn the_state_for_one_page_fits_in_64_kib_on_up_to_256_cpus() {
    for cpus in 1..=256 {
        let builder = Builder::new().reserved(1).cpus(cpus);
        let (xol, usage) = allocator::measure(|| builder.build(Nowhere(0..4096), 128).unwrap());
        let rust = usage.kept as usize + size_of_val(&xol);

        script::set_cpus(Some(cpus as u32));
        let before = script::allocated_bytes();
        drop(InC::<_>::new(&NATIVE, Nowhere(0..4096), 128, 1).unwrap());
        let c = script::allocated_bytes() - before;

        if [2, 16, 256].contains(&cpus) {
            println!("31 slots, {cpus} CPUs: {rust} bytes in Rust, and {c} in C");
        }
        for bytes in [rust, c] {
            assert!((31 * 128..=64 << 10).contains(&bytes), "{bytes} on {cpus}");
        }
    }
}
