//! No pass for what the checker did not see, and no harm to memory that it does not own.

use std::cell::{Cell, RefCell};
use std::hint::black_box;
use std::rc::Rc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64};

use kslots_check::FailureKind::Build;
use kslots_check::model::Builder;
use kslots_check::{Engine, Model, Plain, sync, thread};

use crate::{P, Words, fails, says, words};

#[test]
fn a_thread_that_never_calls_the_checker_gets_no_verdict() {
    let native = |w: &Words| w[0].store(w[0].load(Relaxed) + 1, Relaxed);
    let checked = |w: &Words| _ = P::load(&w[1], Relaxed);
    let model = words().thread(0, checked).thread(1, native);
    says(
        &fails(Build, model.check()),
        &["thread 1 does nothing that the checker sees"],
    );
    fails(Build, words().thread(0, native).signal(native).check());
    fails(Build, Builder::new().try_check(|| ()));

    let borrow = |list: &kslots::Freelist<u64>| _ = list.try_get();
    let build = || {
        kslots::freelist::Builder::new()
            .build_from_fn(1, |_| 0)
            .unwrap()
    };
    let model = Model::new("native", build)
        .thread(0, borrow)
        .thread(1, borrow);
    says(&fails(Build, model.check()), &["the Checked platform"]);
}

#[test]
fn an_unseen_write_is_exhaustive_only_if_what_is_seen_orders_it() {
    let model = |order| {
        let publish = move |w: &Words| {
            w[1].fetch_add(1, Relaxed);
            P::store(&w[0], 1, order);
        };
        let consume =
            |w: &Words| _ = (P::load(&w[0], Acquire) == 1).then(|| w[1].fetch_add(1, Relaxed));
        words().thread(0, publish).thread(1, consume).check()
    };
    assert!(model(Release).unwrap().is_exhaustive());
    says(
        &fails(Build, model(Relaxed)),
        &["changes state+8 in a way that the checker cannot see"],
    );
}

#[test]
fn one_of_stds_atomics_in_the_checkers_arc_gets_no_verdict() {
    let failure = Builder::new().try_check(|| {
        let flag = sync::Arc::new(AtomicU64::new(0));
        let theirs = flag.clone();
        thread::spawn(move || theirs.store(1, Relaxed));
        flag.load(Relaxed);
    });
    says(&fails(Build, failure), &["cannot see"]);
}

#[test]
fn a_model_that_uses_stds_heap_is_not_exhaustive() {
    let boxed = |name| Model::new(name, || Box::new(AtomicU64::new(0)));
    let pointer = Model::new("the target of the pointer", || {
        let mut node = Box::new(0u8);
        (AtomicPtr::new(&raw mut *node), node)
    });
    let reports = [
        boxed("the atomic")
            .thread(0, |word| P::store(&**word, 1, Relaxed))
            .check(),
        boxed("the plain access")
            .thread(0, |word| P::writing(word.as_ptr().cast(), 8))
            .check(),
        pointer
            .thread(0, |(node, _)| _ = P::load(node, Relaxed))
            .check(),
    ];
    for report in reports.map(Result::unwrap) {
        let text = report.to_string();
        let what = text.split(':').next().unwrap();
        assert!(
            !report.is_exhaustive() && !text.contains("exhaustive"),
            "{text}"
        );
        assert!(
            text.contains(&format!("{what} at checker/unseen.rs:")),
            "{text}"
        );
    }
    let local = |_: &Words| P::store(&AtomicU64::new(0), 1, Relaxed);
    assert!(words().thread(0, local).check().unwrap().is_exhaustive());
    let model = Model::new("boxed", || Box::new(Plain::new(0))).thread(0, |data| data.set(1));
    says(&fails(Build, model.check()), &["does not track"]);
}

#[test]
fn no_store_lands_in_memory_that_has_become_something_else() {
    enum Either {
        Atomic(AtomicU64),
        Number(u64),
    }
    let spoiled = Rc::new(Cell::new(false));
    let flag = Rc::clone(&spoiled);
    let setup = || {
        (
            Words::default(),
            RefCell::new(Either::Atomic(AtomicU64::new(0))),
        )
    };
    let model = Model::new("reuse", setup).thread(0, move |(w, either)| {
        let boxed = Box::new(AtomicU64::new(0));
        P::store(&*boxed, 0xbad, Relaxed);
        if let Either::Atomic(word) = &*either.borrow() {
            P::store(word, 0xbad, Relaxed);
        }
        P::store(&w[0], 1, Relaxed);
        drop(boxed);
        let reused = black_box(Box::new(1u64));
        either.replace(Either::Number(1));
        P::store(&w[0], 2, Release);
        let is_kept = matches!(*black_box(either).borrow(), Either::Number(1));
        flag.set(flag.get() || **black_box(&reused) != 1 || !is_kept);
    });
    model
        .thread(1, |(w, _)| _ = P::load(&w[0], Relaxed))
        .check()
        .unwrap();
    assert!(!spoiled.get());
}

#[test]
fn a_spin_may_have_read_an_atomic_that_is_gone() {
    let model = words().thread(0, |w| {
        // It is large enough to be unmapped when it is freed.
        let mut gone = vec![AtomicU64::new(0)];
        gone.reserve_exact(8 << 20);
        for _ in 0..2 {
            P::relax();
            P::load(&gone[0], Relaxed);
        }
        drop(gone);
        P::relax();
        P::store(&w[0], 1, Relaxed);
    });
    model.check().unwrap();
}

#[test]
fn lkmm_refuses_a_model_of_rust_alone() {
    let model = words().thread(0, |w| P::store(&w[0], 1, Relaxed));
    says(
        &fails(Build, model.only(Engine::Lkmm).check()),
        &["use Engine::C11"],
    );
}
