//! One thread at a time: reuse, eviction and errors.

use std::collections::BTreeSet;
use std::panic::catch_unwind;
use std::sync::atomic::Ordering::Relaxed;

use kslots::xol::{Memory, ReleaseError, Xol};
use kslots_support::scripted::trace;
use kslots_support::xol::Slots;
use libc::{EALREADY, EBUSY, EFAULT, EINVAL};

use crate::{Allocator, BASE, C, Page, Rust, move_to};

both! {
    #[cfg_attr(miri, ignore = "too long for Miri")]
    fn one_cpu_can_hold_every_slot_and_no_reserved_one<A>() {
        // x86-64, arm64, several pages, odd sizes, and far more than a CPU's cache names.
        for (cpus, slots, size, reserved) in [
            (256, 32, 128, 1), (2, 1024, 4, 1), (3, 96, 128, 5), (1, 1, 1, 0), (7, 61, 17, 2), (4097, 33_000, 3, 0),
        ] {
            let xol = A::with_reserved(cpus, slots, size, reserved);
            move_to(cpus - 1);
            let acquire = |_| A::into_address(xol.try_acquire(&vec![7; size]).unwrap());
            let held: BTreeSet<_> = (reserved..slots).map(acquire).collect();
            assert!(held.iter().copied().eq((reserved..slots).map(|slot| BASE + slot * size)));
            assert_eq!(xol.try_acquire(&[7]).err(), Some(EBUSY));
            assert!(xol.memory().holds(BASE, &vec![0; reserved * size]));
            held.iter().for_each(|&address| xol.release_address(address).unwrap());
            assert_eq!(xol.free_estimate(), slots - reserved);
        }
    }

    #[cfg_attr(miri, ignore = "too long for Miri")]
    fn any_four_hot_instructions_stay_in_their_slots<A>() {
        let mut random = fastrand::Rng::with_seed(4);
        for (cpus, slots) in [(1, 4), (1, 9), (2, 17), (2, 31), (7, 31), (2, 1023)] {
            let xol = A::build(cpus, slots, 4);
            for cpu in (0..cpus).cycle().take(20) {
                move_to(cpu);
                let hot = [(); 4].map(|()| random.u32(..).to_le_bytes());
                let round = || hot.iter().filter(|bytes| xol.step(*bytes).1).count();
                (0..8).for_each(|_| _ = round());
                assert_eq!(round(), 4, "{slots} slots on {cpus} CPUs");
            }
        }
    }

    #[cfg_attr(miri, ignore = "too long for Miri")]
    fn a_cpu_reuses_far_more_than_eight_slots<A>() {
        let xol = A::build(2, 1023, 4);
        let round = || (0..200u32).filter(|n| xol.step(&n.to_le_bytes()).1).count();
        assert_eq!((round(), round()), (0, 200));
    }

    #[cfg_attr(miri, ignore = "too long for Miri")]
    fn a_reused_instruction_outlives_a_stream_of_others<A>() {
        let xol = A::build(1, 8, 4);
        xol.step(&[0]);
        for other in 1..100 {
            assert!(xol.step(&[0]).1);
            xol.step(&[other]);
        }
    }

    #[cfg_attr(miri, ignore = "too long for Miri")]
    fn every_byte_and_the_length_are_compared<A>() {
        let xol = A::build(1, 1, 41);
        for len in 1..=41 {
            let mut bytes = vec![0; len];
            assert!(!xol.step(&bytes).1, "a fresh page or a prefix matched");
            for at in 0..len {
                for byte in [0x80, 0] {
                    bytes[at] = byte;
                    assert_eq!((xol.step(&bytes).1, xol.step(&bytes).1), (false, true));
                }
            }
        }
    }

    fn a_failed_write_frees_its_slot_and_spoils_no_other<A>() {
        let xol = A::build(1, 3, 4);
        (1..=3).for_each(|byte| _ = xol.step(&[byte]));
        assert!(xol.step(&[2]).1 && xol.step(&[3]).1);
        xol.memory().failing.store(true, Relaxed);
        assert_eq!(xol.try_acquire(&[4]).err(), Some(EFAULT));
        xol.memory().failing.store(false, Relaxed);
        assert_eq!((xol.free_estimate(), xol.counts()), (3, [2, 3, 0, 0]));
        assert!(xol.step(&[2]).1 && xol.step(&[3]).1);
        assert!(!xol.step(&[4]).1 && !xol.step(&[1]).1);
    }

    /// iceoryx2#986: a capacity of 10 met a counter's wrap. The epoch's comes at once.
    fn invalidation_forgets_free_and_held_slots_across_the_wrap<A>() {
        let xol = A::build(1, 10, 4);
        for _ in 0..5 {
            assert!(!xol.step(&[1]).1 && xol.step(&[1]).1);
            let held = xol.try_acquire(&[2]).unwrap();
            xol.invalidate();
            xol.release(held);
            assert!(!xol.step(&[2]).1);
        }
    }

    fn bad_instructions_and_addresses_change_nothing<A>() {
        for size in [12, 16] {
            let xol = A::with_reserved(1, 3, size, 1);
            let address = A::into_address(xol.try_acquire(&[1]).unwrap());
            for bytes in [vec![], vec![1; size + 1]] {
                assert_eq!(xol.try_acquire(&bytes).err(), Some(EINVAL));
                assert_eq!(xol.acquire(&bytes).err(), Some(EINVAL));
                assert_eq!(xol.acquire_timeout(&bytes, 1).err(), Some(EINVAL));
            }
            for foreign in [0, BASE - size, BASE, address + 1, BASE + 3 * size, address + (size << 32), usize::MAX] {
                assert_eq!(xol.release_address(foreign), Err(EINVAL));
            }
            assert_eq!(xol.release_address(BASE + 2 * size), Err(EALREADY));
            assert_eq!((xol.free_estimate(), xol.counts()), (1, [0, 1, 0, 0]));
            assert_eq!(xol.release_address(address), Ok(()));
            assert_eq!(xol.release_address(address), Err(EALREADY));
            assert_eq!((xol.free_estimate(), xol.step(&[1])), (2, (address, true)));
        }
    }

    #[cfg_attr(miri, ignore = "too long for Miri")]
    fn a_cpu_with_no_slot_steals_one_and_keeps_it<A>() {
        let xol = A::build(256, 31, 128);
        move_to(200);
        assert!(!xol.step(&[1]).1 && xol.step(&[1]).1);
        assert_eq!(xol.counts(), [1, 1, 1, 0]);
    }
}

/// What a seeded run of calls returned.
fn history<A: Allocator>(seed: u64) -> Vec<(Result<usize, i32>, [u64; 4])> {
    let mut random = fastrand::Rng::with_seed(seed);
    let (cpus, slots, size) = (random.usize(1..6), random.usize(1..40), random.usize(1..40));
    let xol = A::build(cpus, slots, size);
    let (mut held, mut history) = (Vec::new(), Vec::new());
    for _ in 0..400 {
        move_to(random.usize(..cpus + 2));
        xol.memory().failing.store(random.u8(..16) == 0, Relaxed);
        match random.u8(..32) {
            0 => xol.invalidate(),
            1..15 if !held.is_empty() => {
                let (slot, bytes): (_, Vec<u8>) = held.swap_remove(random.usize(..held.len()));
                assert!(xol.memory().holds(A::address(&slot), &bytes));
                xol.release(slot);
            }
            _ => {
                let bytes = vec![random.u8(..3); size.div_ceil(random.usize(1..4))];
                let got = xol.try_acquire(&bytes);
                assert_eq!(got.as_ref().err() == Some(&EBUSY), held.len() == slots);
                history.push((
                    got.as_ref().map(A::address).map_err(|errno| *errno),
                    xol.counts(),
                ));
                held.extend(got.map(|slot| (slot, bytes)));
            }
        }
        assert_eq!(xol.free_estimate() + held.len(), slots);
    }
    history
}

#[test]
#[cfg_attr(miri, ignore = "calls the C")]
fn the_c_chooses_the_same_slots_as_the_rust() {
    for seed in 0..100 {
        assert_eq!(history::<Rust>(seed), history::<C>(seed), "seed {seed}");
    }
}

#[test]
#[cfg_attr(miri, ignore = "too long for Miri")]
fn a_miss_makes_no_more_accesses_among_more_slots() {
    let mean = |slots| {
        let xol = Rust::build(1, slots, 4);
        let miss = |n: u32| trace(|| drop(xol.try_acquire(&n.to_le_bytes()).unwrap())).len();
        (0..slots as u32).for_each(|n| _ = miss(!n));
        (0..20_000).map(miss).sum::<usize>() / 20_000
    };
    let few = mean(31);
    for many in [mean(1023), mean(16_383)] {
        assert!(many <= few + few / 8, "{many} accesses, and {few} among 31");
    }
}

#[test]
fn a_hit_makes_ten_accesses() {
    let xol = Rust::build(1, 31, 4);
    let step = |byte: u8| trace(|| drop(xol.try_acquire(&[byte]).unwrap())).len();
    (0..4).for_each(|byte| _ = step(byte));
    // The entry, label, turn, claim, epoch, content, two for the count, the turn and the sleepers.
    assert_eq!(Vec::from_iter((0..4).map(step)), [10; 4]);
}

#[test]
fn an_address_cannot_release_a_slot_that_a_guard_holds() {
    let xol = Xol::new(Page::new(4), 4).unwrap();
    let slot = xol.try_acquire(&[1]).unwrap();
    assert_eq!(xol.release(slot.address()), Err(ReleaseError::NotHeld));
    assert_eq!(xol.free_estimate(), 0);
}

#[test]
fn a_write_that_panics_frees_its_slot_with_its_content_unknown() {
    struct Brittle(Page);
    impl Memory for Brittle {
        type Error = i32;
        fn addresses(&self) -> std::ops::Range<usize> {
            self.0.addresses()
        }
        fn write(&self, address: usize, bytes: &[u8]) -> Result<(), i32> {
            self.0.write(address, bytes)?;
            assert_ne!(bytes, [2], "the flush panics");
            Ok(())
        }
    }
    let xol = Xol::new(Brittle(Page::new(4)), 4).unwrap();
    drop(xol.try_acquire(&[1]).unwrap());
    assert!(catch_unwind(|| drop(xol.try_acquire(&[2]))).is_err());
    assert!(
        xol.memory()
            .0
            .holds(xol.try_acquire(&[1]).unwrap().address(), &[1])
    );
}
