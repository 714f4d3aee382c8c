//! Limits, descriptors, and each way in which an init can fail.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::{iter, ptr, slice};

use kslots_c::freelist::{Freelist, NATIVE};
use kslots_c::freelist_raw::*;
use kslots_c::script;
use libc::{E2BIG, EINVAL, EIO, ENOMEM, ENOSPC, EOVERFLOW};

use super::pool::{KINDS, Kind, Log, Object, Pool, release, status};

/// Objects with no callbacks.
fn plain(size: usize, align: usize, node_offset: usize) -> Objects {
    Objects {
        size,
        align,
        node_offset,
        init: None,
        release: None,
        context: ptr::null_mut(),
    }
}

/// Inits a list (caller-owned without `objects`), lends it to `inspect` if that worked, and
/// destroys it either way. Nothing may leak.
fn init_then(
    cpus: u32,
    capacity: u32,
    objects: Option<Objects>,
    may_sleep: bool,
    inspect: impl FnOnce(&List),
) -> Result<(), c_int> {
    let (list, live) = (List::uninit(), script::live_allocations());
    script::set_cpus(Some(cpus));
    // SAFETY: the list is ours, and each descriptor with callbacks is true of `Object`.
    let result = status(unsafe {
        match objects {
            Some(objects) => raw_freelist_init_inline(&*list, capacity, &objects, may_sleep),
            None => raw_freelist_init(&*list, capacity, may_sleep),
        }
    });
    let log = Log::default();
    match result {
        Ok(()) => inspect(&list),
        Err(_) => assert_eq!(script::live_allocations(), live, "a failed init leaks"),
    }
    // SAFETY: a list may be destroyed after any init, and a failed one has nothing to release.
    assert!(unsafe {
        raw_freelist_try_destroy(&*list, result.is_err().then_some(release), log.context())
    });
    assert_eq!((script::live_allocations(), log.released()), (live, vec![]));
    result
}

fn init(cpus: u32, capacity: u32, objects: Option<Objects>) -> Result<(), c_int> {
    init_then(cpus, capacity, objects, true, |_| ())
}

#[test]
fn a_list_of_capacity_0_is_always_empty() {
    for kind in KINDS {
        let pool = Pool::new(kind, 3, 0);
        // SAFETY: the list refuses the object.
        let added = unsafe { raw_freelist_try_add(&*pool.list, Object::new(0).handle().node()) };
        assert_eq!(added, -ENOSPC);
        assert!(pool.get().is_none());
        assert_eq!(pool.counts(), (0, 1));
    }
}

/// On one CPU, the last slot and the stack's depth take all of their bits.
#[test]
fn the_largest_capacity_works() {
    let inspect = |list: &List| {
        // SAFETY: the list is initialized, and each node is put back once.
        unsafe {
            for _ in 0..2 {
                let held = [(); 64].map(|()| raw_freelist_get(list));
                let (first, last) = (held.iter().min().unwrap(), held.iter().max().unwrap());
                assert_eq!(last.addr() - first.addr(), 8 * ((1 << 24) - 1));
                assert_eq!(raw_freelist_free_estimate(list), (1 << 24) - 64);
                assert_eq!(held.map(|node| raw_freelist_put(list, node)), [0; 64]);
                assert_eq!(raw_freelist_free_estimate(list), 1 << 24);
            }
        }
    };
    assert_eq!(
        init_then(1, 1 << 24, Some(plain(8, 8, 0)), true, inspect),
        Ok(())
    );
}

/// The last CPU's number fills its field in a ticket, of a home cell and of the stack.
#[test]
fn the_most_cpus_work() {
    let pool = Pool::new(Kind::Inline, 8192, 10 * 8192);
    script::set_cpu(Some(8191));
    let held = [(); 10].map(|()| pool.get().unwrap());
    assert_eq!(held.map(|object| object.id() % 8192), [8191; 10]);
    pool.put_all(held);
    assert_eq!(pool.counts(), (10 * 8192, 0));
}

#[test]
fn a_size_past_a_limit_is_refused() {
    for objects in [None, Some(plain(8, 8, 0))] {
        assert_eq!(init(1, (1 << 24) + 1, objects), Err(E2BIG));
        assert_eq!(init(2, u32::MAX, objects), Err(E2BIG));
        assert_eq!(init(8193, 1, objects), Err(E2BIG));
    }
    for (capacity, size, align) in [
        (1, usize::MAX, 8),
        (1, 1 << 31, 8),
        (2, 1 << 30, 8),
        (1 << 24, 128, 8),
        (1, 8, 1 << 30),
        (0, 8, 1 << 63),
    ] {
        assert_eq!(
            init(1, capacity, Some(plain(size, align, 0))),
            Err(EOVERFLOW),
            "{capacity} of {size}, aligned to {align}"
        );
    }
}

#[test]
fn a_bad_descriptor_is_refused() {
    for objects in [
        plain(16, 0, 0),
        plain(48, 24, 0),
        plain(0, 8, 0),
        plain(7, 1, 0),
        plain(16, 8, 4),
        plain(16, 8, 16),
        plain(23, 8, 16),
        plain(16, 8, usize::MAX - 7),
    ] {
        assert_eq!(init(2, 4, Some(objects)), Err(EINVAL), "{objects:?}");
    }
}

/// As in obstack#4, for the alignment of 256.
#[test]
fn inline_objects_are_aligned_zeroed_disjoint_and_on_their_own_cpus_lines() {
    const CPUS: u32 = 3;
    const EACH: usize = 11;
    const LINE: usize = 128;
    for (size, align, offset) in [
        (8, 8, 0),
        (13, 1, 0),
        (24, 8, 16),
        (256, 256, 8),
        (300, 256, 288),
        (16, 8192, 8),
    ] {
        let inspect = |list: &List| {
            let (mut held, mut lines) = (Vec::new(), BTreeMap::new());
            for cpu in (0..CPUS as u16).flat_map(|cpu| iter::repeat_n(cpu, EACH)) {
                script::set_cpu(Some(cpu));
                // SAFETY: the list is initialized.
                let node = unsafe { raw_freelist_get(list) };
                assert!(!node.is_null());
                let start = node.cast::<u8>().wrapping_sub(offset);
                assert_eq!(start.addr() % align.max(8), 0);
                // SAFETY: we hold the object, which has `size` bytes.
                let bytes = unsafe { slice::from_raw_parts_mut(start, size) };
                for at in (0..offset).chain(offset + 8..size) {
                    assert_eq!(std::mem::replace(&mut bytes[at], 0xff), 0);
                }
                for line in start.addr() / LINE..=(start.addr() + size - 1) / LINE {
                    assert_eq!(*lines.entry(line).or_insert(cpu), cpu);
                }
                held.push(node);
            }
            for node in held {
                // SAFETY: each node is put back once.
                assert_eq!(unsafe { raw_freelist_put(list, node) }, 0);
            }
        };
        assert_eq!(
            init_then(
                CPUS,
                CPUS * EACH as u32,
                Some(plain(size, align, offset)),
                true,
                inspect
            ),
            Ok(())
        );
    }
}

#[test]
fn an_init_callback_that_fails_has_the_earlier_objects_released() {
    for index in 0..22 {
        let log = Log {
            fails_at: Some(index),
            ..Log::default()
        };
        assert_eq!(init(2, 22, Some(log.objects())), Err(EIO));
        assert_eq!(log.released(), Vec::from_iter(0..index));
        assert_eq!(
            init(
                2,
                22,
                Some(Objects {
                    release: None,
                    ..log.objects()
                })
            ),
            Err(EIO)
        );
    }
}

#[test]
fn each_refused_allocation_is_an_error_and_leaks_nothing() {
    const CPUS: u32 = 5;
    let log = Log::default();
    for objects in [None, Some(log.objects())] {
        for may_sleep in [false, true] {
            let mut refusals = 0;
            loop {
                script::fail_allocation_after(Some(refusals));
                match init_then(CPUS, 13, objects, may_sleep, |_| ()) {
                    Ok(()) => break,
                    Err(error) => assert_eq!(error, ENOMEM),
                }
                refusals += 1;
            }
            assert!(refusals >= CPUS, "each CPU's shard is a site");
        }
    }
    assert_eq!(log.released(), []);
}

/// Linking this binary shows that the header defines no symbol twice; this shows that it keeps no
/// state of its own in either file.
#[test]
fn two_source_files_share_one_list() {
    script::set_cpus(Some(2));
    let first = Freelist::full(&NATIVE, 22).unwrap();
    let second = first.as_raw();
    // SAFETY: the list lives until the destroy, and each node is put back once.
    unsafe {
        let held = [(); 22].map(|()| raw_freelist_get(second));
        assert_eq!((first.get(), raw_freelist_misses(second)), (None, 1));
        assert_eq!(held.map(|node| raw_freelist_put(second, node)), [0; 22]);
        assert_eq!(first.free_estimate(), 22);
        first.destroy();
    }
}
