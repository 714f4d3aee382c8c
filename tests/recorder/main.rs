//! The recorder on the real machine. Weak memory and all interleavings are the models' job.

#![cfg(all(feature = "std", target_os = "linux", target_pointer_width = "64"))]

mod building;
#[cfg(not(miri))]
mod c;
#[cfg(not(miri))]
mod concurrent;
mod lengths;
#[cfg(not(miri))]
mod reserved;
mod rust;
mod sequential;
mod stalls;
#[cfg(not(miri))]
mod waiting;

use bytemuck::Pod;
use kslots::recorder::{Event, Mode};
use kslots_c::recorder::{Api, NATIVE};
use kslots_c::script;
use kslots_support::allocator::Watched;
use kslots_support::recorder::{Machine, Subject};
use kslots_support::scripted::{self, Scripted};

#[global_allocator]
static ALLOCATOR: Watched = Watched;

const MODES: [Mode; 2] = [Mode::DropNewest, Mode::OverwriteOldest];

/// A machine with this many CPUs, among which [`move_to`] chooses.
enum Cpus<const COUNT: usize> {}

impl<const COUNT: usize> Machine for Cpus<COUNT> {
    type Platform = Scripted;

    fn cpus() -> usize {
        COUNT
    }

    fn api() -> &'static Api {
        script::set_cpus(Some(COUNT as u32));
        move_to(0);
        &NATIVE
    }
}

/// The machine that the tests run on.
#[cfg(not(miri))]
enum Host {}

#[cfg(not(miri))]
impl Machine for Host {
    type Platform = kslots::platform::Native;

    fn cpus() -> usize {
        // SAFETY: `sysconf` has no preconditions. It is what the shim takes for `nr_cpu_ids`.
        unsafe { libc::sysconf(libc::_SC_NPROCESSORS_CONF) as usize }
    }

    fn api() -> &'static Api {
        &NATIVE
    }
}

fn move_to(cpu: usize) {
    scripted::move_to(cpu);
    script::set_cpu(Some(cpu as u16));
}

fn drained<T: Pod>(recorder: &impl Subject<T>, cpu: usize) -> Vec<Event<T>> {
    let mut events = Vec::new();
    recorder.drain(cpu, usize::MAX, |event| events.push(event));
    events
}
