//! Where things lie in memory, how much of it there is, and which words a call touches.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use kslots::freelist::{Builder, Lease};
use kslots::{Freelist, StaticFreelist};
use kslots_support::allocator::measure;
use kslots_support::scripted::{LINE, Scripted, disturbs, move_to, trace};

use crate::{assert_whole, drain, numbered};

#[derive(Clone, Copy)]
#[repr(align(256))]
struct Aligned<T>(T);

/// Each object is aligned, has an address of its own, and comes back from a raw pointer.
fn check_addresses<T: Copy>(value: T) {
    fn check<'a, T: 'a>(
        capacity: usize,
        get: impl Fn() -> Option<Lease<'a, T>>,
        adopt: impl Fn(Lease<'a, T>) -> Lease<'a, T>,
    ) {
        for _ in 0..2 {
            let held = Vec::from_iter(std::iter::from_fn(&get).take(capacity + 1).map(&adopt));
            let addresses =
                BTreeSet::from_iter(held.iter().map(|lease| (&raw const **lease).addr()));
            assert_eq!((held.len(), addresses.len()), (capacity, capacity));
            assert!(
                addresses
                    .iter()
                    .all(|address| address.is_multiple_of(align_of::<T>()))
            );
        }
    }

    let sizes = [(1, 1), (1, 10), (3, 2), (3, 31), (5, 200)];
    for (cpus, capacity) in sizes.into_iter().take(if cfg!(miri) { 3 } else { 5 }) {
        let list = Builder::new()
            .cpus(cpus)
            .build_from_fn(capacity, |_| value)
            .unwrap();
        assert!(list.try_add(value).is_err());
        // SAFETY: the pointer is from a lease of this list, and is turned back once.
        check(
            capacity,
            || list.try_get(),
            |lease| unsafe { list.lease_from_raw(Lease::into_raw(lease)) },
        );
        assert_eq!(list.into_iter().count(), capacity);
    }
    let list = StaticFreelist::<T, 3, 11>::new([[value; 11]; 3]);
    // SAFETY: as above.
    check(
        33,
        || list.try_get_on(1),
        |lease| unsafe { list.lease_from_raw(Lease::into_raw(lease)) },
    );
}

/// As in ringbuf#39.
#[test]
fn a_zero_sized_type_has_its_exact_capacity() {
    check_addresses(());
    check_addresses(Aligned(()));
}

/// As in obstack#4.
#[test]
fn a_type_aligned_to_256_gets_aligned_references() {
    check_addresses(Aligned(1u8));
    check_addresses(Aligned([1u8; 257]));
}

#[test]
#[cfg_attr(miri, ignore = "too long for Miri")]
fn objects_of_odd_sizes_do_not_overlap() {
    check_addresses([0u8; 3]);
    let list = Builder::new()
        .cpus(3)
        .build_from_fn(200, |index| [index as u8; 37])
        .unwrap();
    drain(&list)
        .iter_mut()
        .for_each(|lease| lease.iter_mut().for_each(|byte| *byte = !*byte));
    assert!(list.into_iter().eq((0..200).map(|index: u8| [!index; 37])));
}

#[test]
#[cfg_attr(miri, ignore = "too long for Miri")]
fn memory_beyond_the_objects_is_8_bytes_each_and_a_constant_for_each_cpu() {
    fn check<T>(cpus: usize, capacity: usize) {
        let build = || {
            Builder::new()
                .cpus(cpus)
                .build_empty::<T>(capacity)
                .unwrap()
        };
        // The first list of a process also reads the CPU count.
        build();
        let size = size_of::<T>();
        let beyond = measure(build).1.kept as usize - capacity * size;
        let padding = match capacity.div_ceil(cpus) {
            0..=32 => capacity * (2 * LINE - 9),
            _ if capacity.is_multiple_of(cpus * LINE) => 0,
            _ => cpus * LINE.div_ceil(size).max(LINE / 8) * (8 + size),
        };
        let most = 8 * capacity + cpus * 2 * LINE.max(128) + padding + 3 * LINE;
        assert!(
            beyond <= most,
            "{capacity} on {cpus} CPUs: {beyond} > {most}"
        );
    }

    for cpus in [1, 3, 256, 8192] {
        for capacity in [0, 1, 1000, 256 * cpus, 100_003] {
            check::<u8>(cpus, capacity);
            check::<[u64; 9]>(cpus, capacity.min(100_003));
            check::<&mut [u8; 4096]>(cpus, capacity);
        }
    }
}

/// Has each CPU take its whole share, write to it and put it back.
fn check_locality<'a, L>(
    list: &L,
    cpus: usize,
    share: impl Fn(usize) -> usize,
    get: impl Fn(usize) -> Lease<'a, u8, Scripted>,
) -> BTreeSet<usize> {
    let mut users = BTreeMap::<usize, BTreeSet<usize>>::new();
    let mut written = BTreeSet::new();
    for cpu in 0..cpus {
        let accesses = trace(|| {
            Vec::from_iter((0..share(cpu)).map(|_| get(cpu)))
                .iter_mut()
                .for_each(|lease| **lease += 1)
        });
        for access in &accesses {
            access
                .lines()
                .for_each(|line| _ = users.entry(line).or_default().insert(cpu));
            written.extend(access.lines().filter(|_| access.writes));
        }
    }
    assert!(written.len() >= cpus);
    for line in &written {
        assert_eq!(
            users[line].len(),
            1,
            "CPUs {:?} share a written line of {list:p}",
            users[line]
        );
    }
    written
}

#[test]
#[cfg_attr(miri, ignore = "too long for Miri")]
fn cpus_served_from_their_own_shares_write_no_line_that_another_uses() {
    for (cpus, capacity) in [(2, 2), (3, 10), (4, 32), (5, 63), (7, 500), (64, 700)] {
        let list: Freelist<u8, Scripted> = Builder::new()
            .platform()
            .cpus(cpus)
            .build_from_fn(capacity, |_| 0)
            .unwrap();
        let share = |cpu: usize| (capacity - cpu).div_ceil(cpus);
        let written = check_locality(&list, cpus, share, |cpu| list.try_get_on(cpu).unwrap());
        // Every CPU reads the handle, with plain loads that the trace does not show.
        let start = (&raw const list).addr();
        assert_eq!(
            written
                .range(start / LINE..=(start + size_of_val(&list) - 1) / LINE)
                .count(),
            0
        );
    }
    let list = StaticFreelist::<u8, 3, 11, Scripted>::new([[0; 11]; 3]);
    check_locality(&list, 3, |_| 11, |cpu| list.try_get_on(cpu).unwrap());
}

#[test]
#[cfg_attr(miri, ignore = "too long for Miri")]
fn a_get_on_an_empty_list_writes_no_line_that_another_cpu_scans() {
    let list = numbered::<Scripted>(3, 30);
    let _held = drain(&list);
    let [first, second] = [0, 1].map(|cpu| trace(|| assert!(list.try_get_on(cpu).is_none())));
    assert!(!disturbs(&first, &second));
}

#[test]
#[cfg_attr(miri, ignore = "too long for Miri")]
fn no_calls_cost_grows_with_the_capacity() {
    let steps = |capacity| {
        let list = numbered::<Scripted>(4, capacity);
        let full = trace(|| _ = (list.try_get_on(0), list.free_estimate(), list.misses()));
        let mut held = drain(&list);
        let empty = trace(|| assert!(list.try_get_on(0).is_none()));
        let last = trace(|| {
            held.pop();
            assert!(list.try_get_on(0).is_some());
        });
        [full.len(), empty.len(), last.len()]
    };
    assert_eq!(steps(64), steps(16_384));
}

/// As in iceoryx2#986.
#[test]
fn a_capacity_of_10_survives_its_counters_wrap() {
    let list = numbered::<Scripted>(1, 10);
    let mut history = BTreeMap::<usize, Vec<u64>>::new();
    for access in trace(|| (0..4).for_each(|_| assert_whole(&list, &[]))) {
        if let Some(value) = access.replaced {
            history.entry(access.address).or_default().push(value);
        }
    }
    assert!(history.len() > 1, "neither cells nor a stack were used");
    for values in history.values() {
        let (first, last) = (values[0], values[values.len() - 1]);
        assert!(
            first > u64::MAX / 2 && last < u64::MAX / 2,
            "no wrap in {values:x?}"
        );
    }
}

#[test]
#[cfg_attr(miri, ignore = "too long for Miri")]
fn a_getter_and_a_putter_on_two_cpus_lock_different_lines() {
    const IN_FLIGHT: usize = 16;
    const TURNS: usize = 1000;
    let list = numbered::<Scripted>(2, 1000);
    let mut flying = VecDeque::from_iter((0..IN_FLIGHT).map(|_| list.try_get().unwrap()));
    let locked = |cpu, call: &mut dyn FnMut()| {
        move_to(cpu);
        let accesses = trace(call).into_iter();
        let lines = accesses.filter(|access| access.replaced.is_some());
        BTreeSet::from_iter(lines.map(|access| access.address / 64))
    };
    for _ in 0..TURNS {
        let get = locked(0, &mut || flying.push_back(list.try_get().unwrap()));
        let put = locked(1, &mut || drop(flying.pop_front()));
        assert_eq!(get.len(), 1);
        assert!(get.is_disjoint(&put));
    }
}

#[test]
#[cfg_attr(miri, ignore = "too long for Miri")]
fn after_a_burst_a_get_and_its_put_take_one_locked_instruction_again() {
    let list = numbered::<Scripted>(2, 100);
    // Whatever CPU the gets name, and wherever the burst is put back.
    for (named, putter) in [(0, 0), (1, 0), (0, 1)] {
        move_to(0);
        let burst = Vec::from_iter((0..20).map(|_| list.try_get_on(named).unwrap()));
        move_to(putter);
        drop(burst);
        move_to(0);
        drop(list.try_get_on(named));
        let accesses = trace(|| drop(list.try_get_on(named)));
        assert_eq!(accesses.iter().filter(|a| a.replaced.is_some()).count(), 1);
    }
}

#[test]
#[cfg_attr(miri, ignore = "too long for Miri")]
fn a_miss_reads_only_the_cells_that_were_used_and_a_repeated_one_reads_them_once() {
    let list = numbered::<Scripted>(256, 512);
    let _held = Vec::from_iter((0..512).map(|number| list.try_get_on(number % 256)));
    // Each shard's two cells, and the unused one that ends its scan.
    let pass = 3 * 256;
    for passes in [2, 1, 1] {
        let accesses = trace(|| assert!(list.try_get().is_none())).len();
        assert!(
            (passes * pass..passes * pass + 30).contains(&accesses),
            "{accesses}"
        );
    }
}

/// The locked instructions of a get and its put on `cpu`.
fn locked_instructions(list: &Freelist<usize, Scripted>, cpu: usize) -> usize {
    move_to(cpu);
    let accesses = trace(|| drop(list.try_get().unwrap()));
    accesses.iter().filter(|a| a.replaced.is_some()).count()
}

#[test]
fn objects_move_to_the_cpus_that_need_them_and_then_no_line_is_shared() {
    // Two objects for each CPU, as a kretprobe has; then one CPU that needs a stack as well.
    for demand in [[3, 1, 3, 1], [0, 0, 8, 0], [1, 29, 1, 1]] {
        let builder = Builder::new().platform::<Scripted>().cpus(4);
        let list = builder.build_from_fn(demand.iter().sum(), |_| 0).unwrap();
        let get = |cpu| {
            move_to(cpu);
            list.try_get().unwrap()
        };
        let all = (0..4).flat_map(|cpu| (0..demand[cpu]).map(move |_| get(cpu)));
        drop(Vec::from_iter(all));
        let busy = Vec::from_iter((0..4).filter(|&cpu| demand[cpu] > 0));
        check_locality(&list, busy.len(), |at| demand[busy[at]], |at| get(busy[at]));
    }
}

#[test]
fn a_stolen_object_goes_back_to_its_thief_whoever_puts_it() {
    let list = numbered::<Scripted>(3, 1);
    let stolen = list.try_get_on(1).unwrap();
    move_to(2);
    drop(stolen);
    assert_eq!(locked_instructions(&list, 1), 1);
    // A move costs one more.
    assert_eq!([2, 2].map(|cpu| locked_instructions(&list, cpu)), [2, 1]);
}

#[test]
fn a_cpu_whose_cells_are_all_held_for_long_gets_its_one_store_put_back() {
    let list = numbered::<Scripted>(1, 100);
    let _kept = Vec::from_iter((0..50).map(|_| list.try_get().unwrap()));
    assert_eq!(locked_instructions(&list, 0), 2);
    (0..32).for_each(|_| drop(list.try_get()));
    assert_eq!(locked_instructions(&list, 0), 1);
}

#[test]
fn a_batch_of_32_takes_one_locked_instruction_each_way() {
    let list = numbered::<Scripted>(1, 100);
    let _past_the_cells = Vec::from_iter((0..9).map(|_| list.try_get().unwrap()));
    let mut batch = [const { None }; 32];
    let get = trace(|| assert_eq!(list.try_get_batch(&mut batch), 32));
    let put = trace(|| list.put_batch(batch.into_iter().flatten()));
    let locked = [get, put].map(|call| call.iter().filter(|a| a.replaced.is_some()).count());
    assert_eq!((locked, list.free_estimate()), ([1, 1], 91));
}
