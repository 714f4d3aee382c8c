//! Ordering, races and the heap.

use std::alloc::Layout;
use std::cell::Cell;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{self, Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicPtr, AtomicU64};

use kslots::platform::Platform;
use kslots_check::{Failure, FailureKind, Model, Plain, Report};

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
fn a_plain_that_the_checker_cannot_watch_is_refused() {
    let model = Model::new("boxed", || Box::new(Plain::new(0))).thread(0, |data| data.set(1));
    says(
        &fails(FailureKind::Assertion, model.check()),
        &["does not track"],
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
