//! Ordering, races and the heap.

use std::alloc::Layout;
use std::cell::Cell;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{self, Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicPtr, AtomicU64};

use kslots::platform::Platform;
use kslots_check::{Engine, Failure, FailureKind, Model, Plain, Report};

use crate::{P, Words, fails, says, words};

fn message_passing(store: Ordering, load: Ordering) -> Result<Report, Failure> {
    Model::new("message", <(AtomicU64, Plain<u64>)>::default)
        .thread(0, move |(flag, data)| {
            data.set(1);
            P::store(flag, 1, store);
        })
        .thread(1, move |(flag, data)| {
            if P::load(flag, load) == 1 {
                assert_eq!(data.get(), 1);
            }
        })
        .check()
}

#[test]
fn a_hand_off_needs_both_its_release_and_its_acquire() {
    assert!(message_passing(Release, Acquire).unwrap().is_exhaustive());
    fails(FailureKind::Race, message_passing(Relaxed, Acquire));
    let failure = fails(FailureKind::Race, message_passing(Release, Relaxed));
    says(
        &failure,
        &[
            "thread 1 reads state+8 at checker/memory.rs:",
            "the write by thread 0",
        ],
    );
}

#[test]
fn a_write_after_the_release_is_a_race() {
    let model = Model::new("late", <(AtomicU64, Plain<u64>)>::default)
        .thread(0, |(flag, data)| {
            P::store(flag, 1, Release);
            data.set(1);
        })
        .thread(1, |(flag, data)| {
            _ = (P::load(flag, Acquire) == 1).then(|| data.get())
        });
    fails(FailureKind::Race, model.check());
}

#[test]
fn neighbouring_bytes_do_not_race_but_overlapping_ones_do() {
    let model = |second: usize| {
        Model::new("bytes", <[Plain<u8>; 8]>::default)
            .thread(0, |bytes| P::writing(bytes.as_ptr().cast(), 3))
            .thread(1, move |bytes| bytes[second].set(1))
    };
    model(3).check().unwrap();
    fails(FailureKind::Race, model(2).check());
}

#[test]
fn an_acquire_fence_acquires_only_what_its_own_thread_has_read() {
    let model = |order| {
        Model::new("fence", <(Words, Plain<u8>)>::default)
            .thread(0, |(w, data)| {
                data.set(1);
                P::store(&w[0], 1, Release);
            })
            .thread(1, move |(w, _)| {
                P::store(&w[1], P::load(&w[0], order), Release)
            })
            .thread(2, |(w, data)| {
                let is_ready = P::load(&w[1], Acquire) == 1;
                P::fence(Acquire);
                is_ready.then(|| data.get());
            })
    };
    model(Acquire).check().unwrap();
    model(Relaxed).only(Engine::Loom).check().unwrap();
    fails(FailureKind::Race, model(Relaxed).check());
}

/// Thread 1 sees the flag that thread 0 raises, with no ordering, after `writes`.
fn after_a_relaxed_flag(writes: fn(&AtomicU64), check: fn(&AtomicU64)) {
    let model = || {
        let raise = move |w: &Words| {
            writes(&w[0]);
            P::store(&w[1], 1, Relaxed);
        };
        let look = move |w: &Words| _ = (P::load(&w[1], Relaxed) == 1).then(|| check(&w[0]));
        words().thread(0, raise).thread(1, look)
    };
    model().only(Engine::Loom).check().unwrap();
    fails(FailureKind::Assertion, model().check());
}

#[test]
fn a_load_may_read_a_value_of_any_age() {
    after_a_relaxed_flag(
        |word| (1..=9).for_each(|value| P::store(word, value, Relaxed)),
        |word| assert_ne!(P::load(word, Relaxed), 0),
    );
}

#[test]
fn an_update_may_overtake_a_store_and_may_fail_on_a_stale_value() {
    after_a_relaxed_flag(
        |word| P::store(word, 1, Relaxed),
        |word| assert_eq!(P::swap(word, 2, Relaxed), 1),
    );
    after_a_relaxed_flag(
        |word| P::store(word, 1, Relaxed),
        |word| P::compare_exchange(word, 1, 2, Relaxed).unwrap(),
    );
}

fn store_buffering(first: fn(), second: fn()) -> Result<Report, Failure> {
    let side = |me: usize, barrier: fn()| {
        move |(words, seen): &(Words, [Cell<u64>; 2])| {
            P::store(&words[me], 1, Relaxed);
            barrier();
            seen[me].set(P::load(&words[1 - me], Relaxed));
        }
    };
    Model::new("store buffering", Default::default)
        .thread(0, side(0, first))
        .thread(1, side(1, second))
        .finally(|(_, seen)| assert!(seen[0].get() + seen[1].get() > 0))
        .check()
}

#[test]
fn a_store_and_then_a_load_need_a_full_fence_on_both_sides() {
    store_buffering(|| P::fence(SeqCst), || P::fence(SeqCst)).unwrap();
    says(
        &fails(
            FailureKind::Assertion,
            store_buffering(|| P::fence(SeqCst), || ()),
        ),
        &["0 (stale)"],
    );
}

/// arc-swap#200: a writer missed a reader's announcement.
#[test]
fn a_light_barrier_pairs_with_a_heavy_one_and_with_nothing_else() {
    store_buffering(P::light_barrier, P::heavy_barrier).unwrap();
    store_buffering(P::heavy_barrier, P::light_barrier).unwrap();
    fails(
        FailureKind::Assertion,
        store_buffering(|| (), P::heavy_barrier),
    );
    fails(
        FailureKind::Assertion,
        store_buffering(P::light_barrier, P::light_barrier),
    );
    fails(
        FailureKind::Assertion,
        store_buffering(P::light_barrier, || P::fence(SeqCst)),
    );
}

/// To stock loom, the first of two full fences to run happens before the second.
#[test]
fn two_full_fences_do_not_hide_a_race() {
    let model = Model::new("fences", Plain::<u64>::default)
        .thread(0, |data| {
            data.set(1);
            P::fence(SeqCst);
        })
        .thread(1, |data| {
            P::fence(SeqCst);
            data.get();
        });
    fails(FailureKind::Race, model.check());
}

#[test]
fn a_read_modify_write_never_overwrites_a_store_that_it_did_not_read() {
    let model = words()
        .thread(0, |w| _ = P::fetch_add(&w[0], 1, Relaxed))
        .thread(1, |w| {
            P::store(&w[0], 5, Relaxed);
            assert_ne!(P::load(&w[0], Relaxed), 1);
        });
    model.check().unwrap();
}

fn allocate() -> *mut AtomicU64 {
    // SAFETY: the size is not zero, and the memory is fresh.
    unsafe {
        let word = P::allocate(Layout::new::<AtomicU64>())
            .unwrap()
            .cast::<AtomicU64>();
        word.write(AtomicU64::new(0));
        word.as_ptr()
    }
}

fn free(word: *mut AtomicU64) {
    // SAFETY: the checker's memory stays valid, and it reports a wrong free.
    unsafe {
        P::deallocate(
            NonNull::new(word).unwrap().cast(),
            Layout::new::<AtomicU64>(),
        )
    }
}

fn read(word: *mut AtomicU64) {
    // SAFETY: as for `free`.
    P::load(unsafe { &*word }, Relaxed);
}

#[test]
fn the_heap_is_watched() {
    let heap = || Model::new("heap", allocate);
    heap()
        .thread(0, |&word| read(word))
        .finally(|&word| free(word))
        .check()
        .unwrap();
    says(
        &fails(
            FailureKind::Leak,
            heap().thread(0, |&word| read(word)).check(),
        ),
        &["8 bytes allocated at checker/memory.rs"],
    );
    let racing = heap()
        .thread(0, |&word| read(word))
        .thread(1, |&word| free(word));
    says(
        &fails(FailureKind::BadAccess, racing.check()),
        &["heap0 after it was freed"],
    );
    let twice = heap()
        .thread(0, |&word| free(word))
        .finally(|&word| free(word));
    says(
        &fails(FailureKind::BadAccess, twice.check()),
        &["freed already"],
    );
    let overrun = heap().thread(0, |&word| read(word.wrapping_add(1)));
    says(
        &fails(FailureKind::BadAccess, overrun.check()),
        &["heap0+8, outside any allocation"],
    );
}

#[test]
fn new_memory_must_be_published() {
    let model = |order| {
        Model::new("publish", AtomicPtr::default)
            .thread(0, move |pointer| P::store(pointer, allocate(), order))
            .thread(1, |pointer| {
                _ = NonNull::new(P::load(pointer, Acquire)).map(|word| read(word.as_ptr()))
            })
            .finally(|pointer| free(P::load(pointer, Relaxed)))
    };
    model(Release).check().unwrap();
    fails(FailureKind::Race, model(Relaxed).check());
}

#[test]
fn a_structure_that_escapes_its_model_stays_valid() {
    let kept = std::rc::Rc::new(Cell::new(None));
    let keeper = std::rc::Rc::clone(&kept);
    let build = || {
        kslots::freelist::Builder::new()
            .platform::<P>()
            .build_from_fn(1, |_| 42u64)
    };
    let keep_first = move |_: &Words| {
        let earlier = keeper.take();
        let list = std::mem::ManuallyDrop::new(build().unwrap());
        keeper.set(earlier.or(Some(list)));
    };
    fails(FailureKind::Leak, words().thread(0, keep_first).check());
    // Dropping it would need a model.
    let list = std::mem::ManuallyDrop::into_inner(kept.take().unwrap());
    assert_eq!(
        std::mem::ManuallyDrop::new(list.into_iter()).next(),
        Some(42)
    );
}
