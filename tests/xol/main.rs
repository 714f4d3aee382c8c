//! XOL slots on the real machine. Weak memory and all interleavings are the models' job.

#![cfg(all(feature = "std", target_os = "linux", target_pointer_width = "64"))]

/// Declares the tests `$name::rust` and `$name::c`.
macro_rules! both {
    ($($(#[$attribute:meta])* fn $name:ident<$A:ident>() $body:block)*) => {$(
        mod $name {
            #[allow(unused_imports, reason = "not every body needs more")]
            use super::*;

            fn test<$A: crate::Allocator>() $body

            #[test]
            $(#[$attribute])*
            fn rust() {
                kslots_support::without_hanging(test::<crate::Rust>);
            }

            #[test]
            #[cfg(not(miri))]
            $(#[$attribute])*
            fn c() {
                kslots_support::without_hanging(test::<crate::C>);
            }
        }
    )*};
}

#[cfg(all(any(target_arch = "x86_64", target_arch = "aarch64"), not(miri)))]
mod area;
#[cfg(not(miri))]
mod building;
#[cfg(not(miri))]
mod concurrent;
#[cfg(not(miri))]
mod moving;
mod sequential;

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::Relaxed};

use kslots::xol::{Builder, Memory};
use kslots_c::script;
use kslots_support::allocator::Watched;
use kslots_support::scripted::{self, Scripted};
use kslots_support::xol::{InC, InRust, Slots};

#[global_allocator]
static ALLOCATOR: Watched = Watched;

const BASE: usize = 0x7000;

/// Ordinary memory. While `failing`, a write spoils its slot and fails.
struct Page {
    bytes: Vec<AtomicU8>,
    failing: AtomicBool,
}

impl Page {
    fn new(size: usize) -> Self {
        Self {
            bytes: (0..size).map(|_| AtomicU8::new(0)).collect(),
            failing: false.into(),
        }
    }

    fn holds(&self, address: usize, bytes: &[u8]) -> bool {
        let found = self.bytes[address - BASE..][..bytes.len()].iter();
        found
            .map(|byte| byte.load(Relaxed))
            .eq(bytes.iter().copied())
    }
}

impl Memory for Page {
    type Error = i32;

    fn addresses(&self) -> Range<usize> {
        BASE..BASE + self.bytes.len()
    }

    fn write(&self, address: usize, bytes: &[u8]) -> Result<(), i32> {
        let failing = self.failing.load(Relaxed);
        for (place, &byte) in self.bytes[address - BASE..].iter().zip(bytes) {
            place.store(if failing { !byte } else { byte }, Relaxed);
        }
        if failing { Err(libc::EFAULT) } else { Ok(()) }
    }
}

type Rust = InRust<Page, Scripted>;
type C = InC<Page>;

trait Allocator: Slots<Page, Held: Send> + Sync + Sized {
    fn with_reserved(cpus: usize, slots: usize, slot_size: usize, reserved: usize) -> Self;

    fn build(cpus: usize, slots: usize, slot_size: usize) -> Self {
        Self::with_reserved(cpus, slots, slot_size, 0)
    }

    /// Acquires, checks the slot's bytes and releases. Returns its address, and whether it hit.
    fn step(&self, bytes: &[u8]) -> (usize, bool) {
        let hits = self.counts()[0];
        let held = self.try_acquire(bytes).unwrap();
        let address = Self::address(&held);
        assert!(self.memory().holds(address, bytes));
        self.release(held);
        (address, self.counts()[0] > hits)
    }
}

impl Allocator for Rust {
    fn with_reserved(cpus: usize, slots: usize, slot_size: usize, reserved: usize) -> Self {
        move_to(0);
        let builder = Builder::new().platform().cpus(cpus).reserved(reserved);
        Self(
            builder
                .build(Page::new(slots * slot_size), slot_size)
                .unwrap(),
        )
    }
}

impl Allocator for C {
    fn with_reserved(cpus: usize, slots: usize, slot_size: usize, reserved: usize) -> Self {
        move_to(0);
        script::set_cpus(Some(cpus as u32));
        let page = Page::new(slots * slot_size);
        Self::new(&kslots_c::xol::NATIVE, page, slot_size, reserved).unwrap()
    }
}

/// Sets this thread's CPU number, in both languages.
fn move_to(cpu: usize) {
    scripted::move_to(cpu);
    if !cfg!(miri) {
        script::set_cpu(Some(cpu as u16));
    }
}
