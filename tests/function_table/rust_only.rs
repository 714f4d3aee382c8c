//! Ownership, layout and cost, which the C leaves to its caller or shares by the drift check.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{Sender, channel};
use std::thread;
use std::time::Duration;

use kslots::function_table::{
    Builder, Dispatcher, FunctionTable, Handlers, Hit, Value, WriteError,
};
use kslots::{Error, MAX_CPUS, MAX_OBJECTS};
use kslots_support::allocator::measure;
use kslots_support::drops::{Drops, expect_planned_panic, planned_panic};
use kslots_support::scripted::{Scripted, trace};
use kslots_support::without_hanging;

use crate::map::{SECOND_SEED, colliding};
use crate::{ALLOCATIONS_LEFT, BYTES_GRANTED, FailingAlloc, addresses, functions, refusing_each};

/// rtrb#185.
#[test]
fn a_destructor_that_panics_drops_nothing_twice_and_leaves_the_table_usable() {
    let drops = Drops::panicking_at(1);
    let table = FunctionTable::new().unwrap();
    table
        .insert_batch((1..=4).map(|address| (address, Box::new(drops.make()))))
        .unwrap();
    table.remove_batch(&[1, 2, 3]).unwrap();
    assert_eq!(drops.counts(), [0; 4]);
    expect_planned_panic(|| table.synchronize());
    assert_eq!(drops.counts(), [1, 1, 1, 0]);
    assert_eq!(
        table.insert(4, Box::new(drops.make())),
        Err(WriteError::Present(4))
    );
    drop(table);
    assert_eq!(drops.counts(), [1; 5]);
}

#[test]
fn a_panic_while_the_table_is_dropped_leaks_no_other_value() {
    let (drops, table) = (Drops::panicking_at(1), FunctionTable::new().unwrap());
    let entries = (1..=4).map(|address| (address, Box::new(drops.make())));
    table.insert_batch(entries).unwrap();
    table.remove(4).unwrap();
    expect_planned_panic(|| drop(table));
    assert_eq!(drops.counts(), [1; 4]);
}

#[test]
fn a_removal_with_no_memory_drops_just_what_it_removes() {
    let table = Builder::new().platform::<FailingAlloc>().build().unwrap();
    let values = [(); 3].map(Arc::new);
    table.insert_batch((1..).zip(values.clone())).unwrap();
    let remove = || table.remove_batch(&[1, 3]).or(Err(0));
    assert_eq!(refusing_each(remove, || ()).0, 0);
    assert_eq!(values.each_ref().map(Arc::strong_count), [1, 2, 1]);
}

#[test]
fn a_panic_in_a_removal_with_no_memory_leaves_the_count_right() {
    let drops = Drops::panicking_at(0);
    let table = Builder::new().platform::<FailingAlloc>().build().unwrap();
    let entries = (1..=3).map(|address| (address, Box::new(drops.make())));
    table.insert_batch(entries).unwrap();
    ALLOCATIONS_LEFT.set(Some(0));
    expect_planned_panic(|| _ = table.remove_batch(&[1, 2]));
    ALLOCATIONS_LEFT.set(None);
    assert_eq!((drops.counts(), table.len()), (vec![1, 1, 0], 1));
}

#[test]
fn a_value_with_no_destructor_is_taken_back_if_its_word_owns_memory() {
    struct Wide([u64; 4]);
    // SAFETY: the word is a box's, and a lookup gets a shared reference.
    unsafe impl Value for Wide {
        type Ref<'a> = &'a Self;

        fn into_word(self) -> *mut () {
            Box::new(self).into_word()
        }

        unsafe fn from_word(word: *mut ()) -> Self {
            // SAFETY: `into_word` made the word from a `Box<Self>`, and it is taken back once.
            *unsafe { Box::<Self>::from_word(word) }
        }

        unsafe fn peek<'a>(word: *mut ()) -> Self::Ref<'a> {
            // SAFETY: `into_word` made the word from a `Box<Self>`, which outlives `'a`.
            unsafe { Box::<Self>::peek(word) }
        }
    }

    let table = FunctionTable::new().unwrap();
    let ((), usage) = measure(|| {
        table.insert(8, Wide([1; 4])).unwrap();
        table.replace(8, Wide([2; 4])).unwrap();
        assert_eq!(table.pin().get(8).unwrap().0, [2; 4]);
        table.remove(8).unwrap();
        table.synchronize();
    });
    assert_eq!(usage.kept, 0);
}

#[test]
#[ignore = "takes a gigabyte"]
fn a_full_table_names_the_cause_of_each_refusal() {
    let (table, absent) = (FunctionTable::new().unwrap(), MAX_OBJECTS + 1);
    table.insert_batch((1..absent).map(|at| (at, 0))).unwrap();
    assert_eq!(table.insert(absent, 0), Err(WriteError::TooManyFunctions));
    assert_eq!(table.replace(absent, 0), Err(WriteError::Absent(absent)));
    assert_eq!(table.insert(0, 0), Err(WriteError::NullAddress));
    assert_eq!(table.replace(1, 1), Ok(()));
}

#[test]
#[cfg_attr(miri, ignore = "too long for Miri")]
fn retired_values_are_bounded_without_a_call_to_synchronize() {
    let (table, value) = (FunctionTable::new().unwrap(), Arc::new(()));
    table.insert(8, Arc::clone(&value)).unwrap();
    for _ in 0..3_000 {
        table.replace(8, Arc::clone(&value)).unwrap();
        assert!(Arc::strong_count(&value) <= 2 + 1024);
    }
}

#[test]
fn every_bit_of_an_integer_comes_back() {
    let (wide, narrow) = (FunctionTable::new().unwrap(), FunctionTable::new().unwrap());
    wide.insert_batch([(1, 0), (2, u64::MAX)]).unwrap();
    narrow.insert(1, i8::MIN).unwrap();
    assert_eq!(Vec::from_iter(wide.pin().iter()), [(1, 0), (2, u64::MAX)]);
    assert_eq!(narrow.pin().get(1), Some(i8::MIN));
}

#[test]
fn a_panic_in_a_traced_call_leaves_no_pin_and_no_flag() {
    let (dispatcher, state) = (Dispatcher::<bool>::new().unwrap(), Arc::new(()));
    let handlers = Handlers::new(Arc::clone(&state)).on_exit(|_, _, _| ());
    let link = dispatcher.attach(
        handlers.on_entry(|_, hit| {
            if *hit.args {
                planned_panic()
            }
        }),
        &[(8, 0)],
    );
    let caller = dispatcher.caller().unwrap();
    for in_handler in [true, false] {
        let call = || caller.call(8, &in_handler, || planned_panic());
        assert!(catch_unwind(AssertUnwindSafe(call)).is_err());
    }
    drop(link);
    assert_eq!((caller.missed(), Arc::strong_count(&state)), (0, 1));
}

#[test]
fn each_link_gets_its_own_word_back_at_each_exit_even_by_a_panic() {
    for links in [1, 3] {
        let dispatcher = Dispatcher::<u64>::new().unwrap();
        let (tell, told) = channel();
        let attach = |cookie| {
            let handlers = Handlers::<_, u64>::new(tell.clone())
                .on_entry(|_, hit| hit.data.set(hit.data.get() + hit.args + hit.cookie))
                .on_modify_return(|_, hit| {
                    hit.data.set(hit.data.get() + 100);
                    None
                })
                .on_exit(|tell, hit, result| {
                    tell.send((hit.data.get(), hit.panicked, result)).unwrap();
                });
            dispatcher.attach(handlers, &[(8, cookie)]).unwrap()
        };
        let _links = Vec::from_iter((0..links).map(attach));
        let caller = dispatcher.caller().unwrap();
        let outer = || {
            caller.call(8, &20, || 7);
            planned_panic()
        };
        expect_planned_panic(|| _ = caller.call(8, &10, outer));
        let inner = (0..links).map(|cookie| (120 + cookie, false, 7));
        let outer = (0..links).map(|cookie| (110 + cookie, true, 0));
        assert_eq!(
            Vec::from_iter(told.try_iter()),
            Vec::from_iter(inner.chain(outer))
        );
    }
}

#[test]
fn a_handlers_panic_may_drop_a_function_that_owns_the_links() {
    for links in [1, 2] {
        without_hanging(move || {
            let dispatcher = Dispatcher::<()>::new().unwrap();
            let attach = |_| {
                let handlers = Handlers::new(()).on_entry(|_, _| planned_panic());
                dispatcher.attach(handlers, &[(8, 0)]).unwrap()
            };
            let links = Vec::from_iter((0..links).map(attach));
            let caller = dispatcher.caller().unwrap();
            let detach = || {
                drop(links);
                0
            };
            expect_planned_panic(|| _ = caller.call(8, &(), detach));
            assert_eq!(dispatcher.index_of(8), None);
        });
    }
}

#[test]
fn detach_waits_for_a_modify_return_handler() {
    for others in [0, 1] {
        let dispatcher = Dispatcher::<Sender<()>>::new().unwrap();
        let finished = Arc::new(AtomicBool::new(false));
        let handlers = Handlers::new(Arc::clone(&finished));
        let handlers = handlers.on_modify_return(|finished, hit: &Hit<Sender<()>>| {
            hit.args.send(()).unwrap();
            thread::sleep(Duration::from_millis(50));
            finished.store(true, Relaxed);
            None
        });
        let link = dispatcher.attach(handlers, &[(8, 0)]).unwrap();
        let attach = |_| dispatcher.attach(Handlers::new(()), &[(8, 0)]).unwrap();
        let _others = Vec::from_iter((0..others).map(attach));
        let (sender, started) = channel();
        thread::scope(|scope| {
            scope.spawn(|| dispatcher.caller().unwrap().call(8, &sender, || 0));
            started.recv().unwrap();
            drop(link);
            assert!(finished.load(Relaxed));
        });
    }
}

/// ringbuf#39 and obstack#4.
#[test]
fn values_may_be_empty_or_highly_aligned() {
    #[repr(align(256))]
    struct Aligned;
    let table = FunctionTable::new().unwrap();
    table
        .insert_batch((1..20).map(|address| (address, Box::new(Aligned))))
        .unwrap();
    let guard = table.pin();
    let aligned = guard
        .iter()
        .filter(|&(_, value)| std::ptr::from_ref(value).addr() % 256 == 0);
    assert_eq!(aligned.count(), 19);
}

#[test]
fn sizes_past_the_limits_are_refused_at_once() {
    for cpus in [0, MAX_CPUS + 1] {
        assert!(matches!(
            Builder::new().cpus(cpus).build::<u8>(),
            Err(Error::OutOfRange { .. })
        ));
    }
    let table = FunctionTable::new().unwrap();
    let (outcome, usage) = measure(|| table.insert_batch((1..MAX_OBJECTS + 2).map(|at| (at, 0))));
    assert_eq!(
        (outcome, usage.requests),
        (Err(WriteError::TooManyFunctions), 0)
    );
}

#[test]
#[cfg_attr(miri, ignore = "too long for Miri")]
fn memory_follows_the_count_up_and_down() {
    const SLACK: isize = 70 << 10;
    let (table, all) = (FunctionTable::new().unwrap(), functions(0..20_000));
    let mut kept = 0;
    for (count, &(address, value)) in (1..).zip(&all) {
        kept += measure(|| table.insert(address, value).unwrap()).1.kept;
        assert!(kept <= count * 58 + SLACK, "{kept} bytes for {count}");
    }
    for _ in 0..5 {
        kept += measure(|| table.replace_batch(all.iter().copied()).unwrap())
            .1
            .kept;
    }
    for &address in addresses(&all).iter().rev() {
        kept += measure(|| table.remove(address).unwrap()).1.kept;
    }
    assert!(kept <= SLACK, "{kept} bytes for none");
}

#[test]
#[cfg_attr(miri, ignore = "too long for Miri")]
fn a_lookup_compares_at_most_64_addresses_whatever_they_are() {
    let table = Builder::new()
        .platform::<Scripted>()
        .seed(0)
        .build()
        .unwrap();
    let hostile: Vec<_> = colliding(SECOND_SEED).take(100).collect();
    // This moves to the second seed, with room for them all.
    let mut random = fastrand::Rng::with_seed(1);
    (table.insert_batch((0..200).map(|_| (random.usize(1..), 0)))).unwrap();
    let mut most = 0;
    for &address in &hostile {
        table.insert(address, 0).unwrap();
        let guard = table.pin();
        most = most.max(trace(|| assert!(guard.get(address).is_some())).len());
    }
    // Beside the addresses: the generation twice, 8 words of tags, and the value.
    assert!((32..=64 + 12).contains(&most), "{most} accesses");
}

#[test]
#[cfg_attr(miri, ignore = "too long for Miri")]
fn evenly_spaced_addresses_are_nearly_all_found_at_the_first_match() {
    for seed in 0..40 {
        let builder = Builder::new().platform::<Scripted>().seed(seed);
        let (table, stride) = (builder.build().unwrap(), 16 << (seed % 20));
        let all = || (1..=1_000).map(|number| number * stride);
        table.insert_batch(all().map(|at| (at, 0))).unwrap();
        let guard = table.pin();
        let steps = Vec::from_iter(all().map(|at| trace(|| _ = guard.get(at)).len()));
        let least = steps.iter().min().unwrap();
        let slow = steps.iter().filter(|&steps| steps > least).count();
        assert!(slow <= 35, "{slow} with the seed {seed}");
    }
}

/// jemalloc#2054 too: a CPU number past the count.
#[test]
fn readers_on_different_cpus_write_no_common_line() {
    let table = Builder::new()
        .platform::<Scripted>()
        .cpus(3)
        .build()
        .unwrap();
    table.insert(8, 1).unwrap();
    let readers = [(); 2].map(|()| table.reader().unwrap());
    let mut traces = Vec::from(
        [0, 1, usize::MAX - 1].map(|cpu| trace(|| assert!(table.pin_on(cpu).get(8).is_some()))),
    );
    traces.extend(
        readers
            .iter()
            .map(|reader| trace(|| assert!(reader.pin().get(8).is_some()))),
    );
    for (place, ours) in traces.iter().enumerate() {
        let others = || {
            traces
                .iter()
                .enumerate()
                .filter(|(other, _)| *other != place)
                .flat_map(|(_, trace)| trace)
        };
        assert_eq!(ours.iter().filter(|access| access.writes).count(), 2);
        for write in ours.iter().filter(|access| access.writes) {
            assert!(others().all(|access| access.address / 64 != write.address / 64));
        }
    }
}

#[test]
#[cfg_attr(miri, ignore = "too long for Miri")]
fn a_full_table_refuses_a_batch_without_a_copy_of_itself() {
    let table = Builder::new().platform::<FailingAlloc>().build().unwrap();
    table.insert_batch(functions(0..10_000)).unwrap();
    table.insert_batch(functions(10_000..14_990)).unwrap();
    let (present, new) = (functions(0..1)[0].0, functions(20_000..20_100));
    for (last, error) in [
        (present, WriteError::Present(present)),
        (new[0].0, WriteError::Duplicate(new[0].0)),
        (0, WriteError::NullAddress),
    ] {
        let batch = new.iter().copied().chain([(last, 0)]);
        BYTES_GRANTED.set(0);
        assert_eq!(table.insert_batch(batch), Err(error));
        assert!(BYTES_GRANTED.get() < 20_000, "{}", BYTES_GRANTED.get());
    }
}

#[test]
fn a_call_takes_the_same_steps_after_other_links_have_gone() {
    let builder = Builder::new().platform::<Scripted>();
    let dispatcher = builder.build_dispatcher::<()>().unwrap();
    let attach = || dispatcher.attach(Handlers::new(()), &[(8, 0)]).unwrap();
    let caller = dispatcher.caller().unwrap();
    let steps = || trace(|| _ = caller.call(8, &(), || 0)).len();
    let first = attach();
    let alone = steps();
    let (_second, third) = (attach(), attach());
    assert!(steps() > alone);
    drop((first, third));
    assert_eq!(steps(), alone);
}

#[test]
fn a_dropped_readers_record_serves_the_next() {
    let table = FunctionTable::<u8>::new().unwrap();
    drop(table.reader());
    assert_eq!(measure(|| table.reader().map(drop)).1.requests, 0);
}

#[test]
fn a_detach_visits_only_the_callers_that_are_registered() {
    let builder = Builder::new().platform::<Scripted>();
    let dispatcher = builder.build_dispatcher::<()>().unwrap();
    let steps = || {
        let link = dispatcher.attach(Handlers::new(()), &[(8, 0)]).unwrap();
        trace(|| drop(link)).len()
    };
    let mut callers = vec![dispatcher.caller().unwrap()];
    let with_one = steps();
    callers.extend((0..20).map(|_| dispatcher.caller().unwrap()));
    assert!(steps() > with_one);
    let _middle = callers.swap_remove(10);
    drop(callers);
    assert_eq!(steps(), with_one);
}

#[test]
fn a_leaked_guard_ends_with_its_reader() {
    let (table, value) = (FunctionTable::new().unwrap(), Arc::new(()));
    table.insert(8, Arc::clone(&value)).unwrap();
    std::mem::forget(table.reader().unwrap().pin());
    table.remove(8).unwrap();
    without_hanging(|| table.synchronize());
    assert_eq!(Arc::strong_count(&value), 1);
}

/// rtrb#185, for the state of links.
#[test]
fn a_links_destructor_that_panics_leaks_no_other_link() {
    struct State(bool, Arc<()>);
    impl Drop for State {
        fn drop(&mut self) {
            assert!(Arc::strong_count(&self.1) > 1);
            if self.0 {
                planned_panic()
            }
        }
    }

    let (dispatcher, alive) = (Dispatcher::<()>::new().unwrap(), Arc::new(()));
    let links = [false, true, false].map(|panics| {
        let handlers = Handlers::new(State(panics, Arc::clone(&alive))).on_exit(|_, _, _| ());
        dispatcher.attach(handlers, &[(8, 0)]).unwrap()
    });
    dispatcher.caller().unwrap().call(8, &(), || {
        drop(links);
        0
    });
    assert_eq!(Arc::strong_count(&alive), 4);
    expect_planned_panic(|| drop(dispatcher));
    assert_eq!(Arc::strong_count(&alive), 1);
}
