//! The same calls on the same CPUs give the same objects in the C as in the Rust.

use std::iter;

use kslots::freelist::{Builder, Lease};
use kslots_c::freelist::{Freelist, NATIVE, Object};
use kslots_c::script;
use kslots_support::scripted::{Scripted, move_to};
use kslots_support::seeded;
use proptest::prelude::*;
use proptest::sample::Index;

#[derive(Clone, Debug)]
enum Call {
    Get,
    Batch(usize),
    Put(Index, usize),
    Add(usize),
}

fn calls() -> impl Strategy<Value = Vec<(u16, Call)>> {
    let call = prop_oneof![
        3 => Just(Call::Get),
        2 => (0..40usize).prop_map(Call::Batch),
        3 => (any::<Index>(), 1..12usize).prop_map(|(first, count)| Call::Put(first, count)),
        1 => (1..24usize).prop_map(Call::Add),
    ];
    prop::collection::vec((prop_oneof![8 => 0..8u16, 1 => any::<u16>()], call), 0..60)
}

struct Pair<'a> {
    rust: &'a kslots::Freelist<u64, Scripted>,
    c: Freelist,
    held: Vec<(Lease<'a, u64, Scripted>, Object)>,
    /// A value that no object has had.
    fresh: u64,
}

impl<'a> Pair<'a> {
    /// Compares what the two gets gave, and writes to both for the next holder to find.
    fn hold(&mut self, lease: Option<Lease<'a, u64, Scripted>>, object: Option<Object>) {
        assert_eq!(lease.is_some(), object.is_some());
        if let Some((mut lease, object)) = lease.zip(object) {
            self.fresh += 1;
            // SAFETY: the get has just lent us the object.
            assert_eq!(unsafe { self.c.replace(object, self.fresh) }, *lease);
            *lease = self.fresh;
            self.held.push((lease, object));
        }
    }

    fn put(&mut self, which: usize) {
        let (_lease, object) = self.held.swap_remove(which);
        // SAFETY: we held the object.
        assert_eq!(unsafe { self.c.put(object) }, Ok(()));
    }

    fn call(&mut self, call: &Call) {
        match *call {
            Call::Get => self.hold(self.rust.try_get(), self.c.get()),
            Call::Batch(room) => {
                let mut leases = Vec::from_iter(iter::repeat_with(|| None).take(room));
                let mut objects = vec![None; room];
                assert_eq!(
                    self.c.get_batch(&mut objects),
                    self.rust.try_get_batch(&mut leases)
                );
                iter::zip(leases, objects).for_each(|(lease, object)| self.hold(lease, object));
            }
            Call::Put(first, count) => {
                for _ in 0..count.min(self.held.len()) {
                    self.put(first.index(self.held.len()));
                }
            }
            Call::Add(count) => {
                for _ in 0..count {
                    self.fresh += 1;
                    assert_eq!(
                        self.c.try_add(self.fresh),
                        self.rust.try_add(self.fresh).or(Err(libc::ENOSPC))
                    );
                }
            }
        }
        assert_eq!(self.c.free_estimate(), self.rust.free_estimate());
        assert_eq!(self.c.misses(), self.rust.misses());
    }
}

fn compare(inline: bool, cpus: u32, capacity: u32, calls: &[(u16, Call)]) {
    let live = script::live_allocations();
    script::set_cpus(Some(cpus));
    let builder = Builder::new().platform().cpus(cpus as usize);
    let (rust, c) = if inline {
        (
            builder.build_from_iter(0..capacity.into()),
            Freelist::full(&NATIVE, capacity),
        )
    } else {
        (
            builder.build_empty(capacity as usize),
            Freelist::empty(&NATIVE, capacity),
        )
    };
    let mut pair = Pair {
        rust: &rust.unwrap(),
        c: c.unwrap(),
        held: Vec::new(),
        fresh: capacity.into(),
    };
    for (cpu, call) in calls {
        move_to((*cpu).into());
        script::set_cpu(Some(*cpu));
        pair.call(call);
    }
    (0..pair.held.len()).rev().for_each(|which| pair.put(which));
    // With an object lost, the destroy would wait for ever.
    assert_eq!(pair.c.free_estimate(), pair.rust.free_estimate());
    // SAFETY: the list is not used again.
    unsafe { pair.c.destroy() };
    assert_eq!(script::live_allocations(), live);
}

fn cpus() -> impl Strategy<Value = u32> {
    prop_oneof![4 => 1..8u32, 1 => 8..70u32]
}

proptest! {
    #![proptest_config(seeded(192))]

    #[test]
    fn inline_objects_come_as_in_the_rust(cpus in cpus(), capacity in 0..70u32, calls in calls()) {
        compare(true, cpus, capacity, &calls);
    }

    #[test]
    fn caller_owned_objects_come_as_in_the_rust(cpus in cpus(), capacity in 0..70u32, calls in calls()) {
        compare(false, cpus, capacity, &calls);
    }
}
