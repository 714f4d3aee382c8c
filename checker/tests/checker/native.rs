//! What Rust does by itself: through std's atomics, and through raw pointers to the checker's boxes.

use std::hint::black_box;
use std::io::Write;
use std::sync::atomic::Ordering::{self, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::{cell, ptr};

use kslots_check::FailureKind::{BadAccess, Build, Race};
use kslots_check::boxed::Box;
use kslots_check::model::Builder;
use kslots_check::sync::atomic::{AtomicPtr, AtomicUsize};
use kslots_check::sync::{Arc, Mutex};
use kslots_check::{Failure, Model, Report, thread, unwatched};

use crate::{P, fails, says};

type State<S> = (AtomicU64, S);

/// Each thread calls the checker, and then does the rest by itself.
fn beside<S: 'static>(setup: fn() -> S, one: fn(&S), other: fn(&S)) -> Result<Report, Failure> {
    let thread = |act: fn(&S)| {
        move |(word, state): &State<S>| {
            P::fetch_add(word, 1, Relaxed);
            act(state);
        }
    };
    let model = Model::new("native", move || (AtomicU64::new(0), setup()));
    model
        .thread(0, thread(one))
        .thread(1, thread(other))
        .check()
}

#[track_caller]
fn is_exhaustive(result: Result<Report, Failure>) {
    let report = result.unwrap_or_else(|failure| panic!("{failure}"));
    assert!(report.is_exhaustive(), "{report}");
}

#[test]
fn stds_atomics_on_stds_heap_get_no_verdict() {
    let add = |words: &Vec<AtomicU64>| words[1].store(words[1].load(Relaxed) + 1, Relaxed);
    let zeros = || Vec::from([0, 0].map(AtomicU64::new));
    says(
        &fails(Build, beside(zeros, add, add)),
        &[
            "byte 8 of 16 on std's heap by itself after checker/native.rs:",
            "cannot see",
        ],
    );
    // These look like the counts of an `Arc`, until they are freed.
    fails(
        Build,
        beside(|| Vec::from([1, 1].map(AtomicU64::new)), add, add),
    );
    let flags = || vec![AtomicBool::new(false)];
    let (set, get) = (
        |flags: &Vec<AtomicBool>| flags[0].store(true, Release),
        |flags: &Vec<AtomicBool>| _ = black_box(flags[0].load(Acquire)),
    );
    fails(Build, beside(flags, set, get));
    is_exhaustive(beside(flags, get, get));
}

#[test]
#[cfg_attr(
    not(target_arch = "x86_64"),
    ignore = "only a page's first access is seen"
)]
fn a_load_that_forgot_the_checker_or_a_write_that_is_undone_gets_no_verdict() {
    let load = |word: &AtomicU64| _ = black_box(word.load(Relaxed));
    let store = |word: &AtomicU64| P::store(word, 1, Relaxed);
    says(
        &fails(Build, beside(AtomicU64::default, store, load)),
        &["reads state+8 by itself", "writes it at checker/native.rs:"],
    );
    let blink = |word: &AtomicU64| [1, 0].into_iter().for_each(|to| word.store(to, Relaxed));
    fails(Build, beside(AtomicU64::default, load, blink));
}

#[test]
fn a_rare_path_is_sampled_too() {
    let model = Model::new("rare", || (AtomicU64::new(0), vec![AtomicU64::new(0)]));
    let count = |(word, _): &State<_>| (0..4).for_each(|_| _ = P::fetch_add(word, 1, Relaxed));
    let model = model.thread(0, move |state| {
        count(state);
        state.1[0].store(1, Relaxed);
    });
    let model = model.thread(1, count).thread(2, |(word, hidden)| {
        if [(); 2].map(|()| P::fetch_add(word, 1, Relaxed)) == [0, 5] {
            P::load(word, Relaxed);
            black_box(hidden[0].load(Relaxed));
        }
    });
    fails(Build, model.check());
}

#[test]
fn a_result_or_a_tally_or_what_is_printed_is_no_sharing() {
    type Results = [cell::Cell<bool>; 2];
    is_exhaustive(beside(
        Results::default,
        |r| r[0].set(true),
        |r| r[1].set(true),
    ));
    type Tally = std::boxed::Box<cell::Cell<u8>>;
    let add = |tally: &Tally| tally.set(tally.get() + 1);
    is_exhaustive(beside(|| unwatched(Tally::default), add, add));
    fails(Build, beside(Tally::default, add, add));
    let print =
        |(file, text): &(std::fs::File, String)| (&*file).write_all(text.as_bytes()).unwrap();
    is_exhaustive(beside(
        || (tempfile::tempfile().unwrap(), "text".into()),
        print,
        print,
    ));
}

#[test]
fn stds_arc_may_hold_what_the_checker_sees_and_nothing_else() {
    let model = |hides: bool| {
        Builder::new().try_check(move || {
            let shared = (Mutex::new(vec![vec![1]]), AtomicU64::new(0));
            let shared = std::sync::Arc::new(shared);
            let theirs = shared.clone();
            thread::spawn(move || {
                theirs.0.lock().unwrap().push(vec![2]);
                hides.then(|| theirs.1.store(1, Relaxed));
            });
            shared.0.lock().unwrap()[0].push(3);
            black_box(shared.1.load(Relaxed));
        })
    };
    is_exhaustive(model(false));
    fails(Build, model(true));
}

#[test]
fn another_system_thread_may_use_and_free_what_is_watched() {
    is_exhaustive(Builder::new().try_check(|| {
        let (word, numbers) = (AtomicUsize::new(0), vec![7u64; 1000]);
        thread::spawn(|| AtomicUsize::new(0).load(Relaxed));
        word.load(Relaxed);
        let sum = move || numbers.into_iter().sum::<u64>();
        assert_eq!(unwatched(|| std::thread::spawn(sum).join().unwrap()), 7000);
    }));
}

struct Node {
    value: u64,
    next: *mut Node,
}

/// One thread pushes a node, and another looks at it; `frees` says when it is freed.
fn stack(push: Ordering, frees: fn(&AtomicPtr<Node>), is_joined: bool) -> Result<Report, Failure> {
    Builder::new().try_check(move || {
        let head = Arc::new(AtomicPtr::<Node>::default());
        let theirs = head.clone();
        let reader = thread::spawn(move || {
            // SAFETY: the checker's memory stays valid, and it stops each wrong use.
            let node = unsafe { theirs.load(Acquire).as_ref() };
            assert!(node.is_none_or(|node| node.value == 7 && node.next.is_null()));
        });
        let next = ptr::dangling_mut();
        let node = Box::into_raw(Box::new(Node { value: 7, next }));
        let old = head.load(Relaxed);
        // SAFETY: the node is this thread's until the next line.
        unsafe { (*node).next = old };
        head.store(node, push);
        is_joined.then(|| reader.join());
        frees(&head);
    })
}

// SAFETY: the node is from `into_raw`, and the swap makes this its one owner.
const POP: fn(&AtomicPtr<Node>) =
    |head| drop(unsafe { Box::from_raw(head.swap(ptr::null_mut(), Acquire)) });

#[test]
fn a_read_through_a_raw_pointer_races_with_a_boxs_allocation_and_its_free() {
    is_exhaustive(stack(Release, POP, true));
    says(
        &fails(Race, stack(Relaxed, POP, true)),
        &[
            "thread 0.1 uses",
            "raw pointer",
            "the allocation by thread 0",
        ],
    );
    let failure = stack(Release, POP, false).unwrap_err();
    assert!(matches!(failure.kind(), Race | BadAccess), "{failure}");
    says(&failure, &["raw pointer", "free"]);
}

#[test]
fn a_thread_cannot_read_what_it_has_freed() {
    let peek = |head: &AtomicPtr<Node>| {
        let node = head.load(Relaxed);
        POP(head);
        // SAFETY: the checker's memory stays valid, and it stops each wrong use.
        black_box(unsafe { (*node).value });
    };
    says(
        &fails(BadAccess, stack(Release, peek, true)),
        &["after it was freed; it was allocated at checker/native.rs"],
    );
}

#[test]
fn a_pointer_into_stds_heap_gets_no_verdict_unless_it_is_trusted() {
    let body = || {
        let mut node = std::boxed::Box::new(5);
        AtomicPtr::new(&raw mut *node).load(Relaxed);
    };
    let mut builder = Builder::new();
    says(
        &fails(Build, builder.try_check(body)),
        &["use that of kslots_check"],
    );
    builder.trust_pointers = true;
    assert!(!builder.try_check(body).unwrap().is_exhaustive());
}

#[test]
fn a_free_on_stds_heap_must_come_after_each_use() {
    let model = |order: Ordering| {
        Builder::new().try_check(move || {
            let shared = (AtomicUsize::new(2), 7u64);
            let shared = std::boxed::Box::into_raw(shared.into());
            // SAFETY: the threads really take turns, so the last frees it after every use.
            let put = move || unsafe {
                black_box((*shared).1);
                if (*shared).0.fetch_sub(1, order) == 1 {
                    drop(std::boxed::Box::from_raw(shared));
                }
            };
            thread::spawn(put);
            put();
        })
    };
    is_exhaustive(model(Ordering::AcqRel));
    says(
        &fails(Build, model(Relaxed)),
        &["frees", "In place of std's Box"],
    );
}

#[test]
fn a_model_may_not_depend_on_the_count_of_stds_arc() {
    let result = Builder::new().try_check(|| {
        let shared = std::sync::Arc::new(AtomicUsize::new(0));
        let theirs = shared.clone();
        thread::spawn(move || theirs.load(Relaxed));
        assert_eq!(std::sync::Arc::strong_count(&shared), 2);
    });
    says(&fails(Build, result), &["byte 0 of"]);
}

#[test]
fn a_wild_pointer_fails_its_model_and_not_the_process() {
    let result = Builder::new().try_check(|| {
        let wild = AtomicUsize::new(0x40).load(Relaxed);
        // SAFETY: the address is in no mapping, and the checker never lets the read go on.
        unsafe { ptr::with_exposed_provenance::<u8>(wild).read_volatile() };
    });
    says(
        &fails(BadAccess, result),
        &["thread 0 uses a wild pointer, 0x40"],
    );
}
