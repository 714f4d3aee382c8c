//! Random litmus tests. Each shape puts one part of the memory model where it decides the answer.

mod draft;

use fastrand::Rng;

use self::draft::{Draft, Kind};

/// Keeps herd7 to a few seconds for each test.
const MAX_CANDIDATES: u64 = 3000;

/// The same seed and number always give the same test.
pub fn test(seed: u32, number: u32) -> String {
    let mut random = Rng::with_seed(u64::from(seed) << 32 | u64::from(number));
    let (name, shape): (_, fn(&mut Draft)) = match number % 8 {
        0 | 1 => ("cycle", |draft| cycle(draft, |draft, body| body(draft))),
        2 => ("buffering", buffering),
        3 => ("locks", |draft| cycle(draft, under_lock)),
        4 => ("rcu", |draft| cycle(draft, under_rcu)),
        5 => ("message", message),
        6 => ("reclaim", reclaim),
        _ => ("medley", medley),
    };
    loop {
        let mut draft = Draft::new(random.fork());
        shape(&mut draft);
        if draft.candidates() <= MAX_CANDIDATES {
            return draft.finish(&format!("{name}-{seed}-{number}"));
        }
    }
}

type Body<'a> = &'a dyn Fn(&mut Draft);

/// A ring of threads, each of which shares a location with the next.
fn cycle(draft: &mut Draft, surround: fn(&mut Draft, Body)) {
    use Kind::{Load, Store};
    let threads = draft.pick(&[2, 2, 2, 3, 3, 4]);
    let edges = [(Store, Load), (Store, Load), (Load, Store), (Store, Store)];
    let edges = Vec::from_iter((0..threads).map(|_| draft.pick(&edges)));
    for thread in 0..threads {
        let previous = (thread + threads - 1) % threads;
        draft.begin_thread();
        surround(draft, &|draft| {
            draft.access((edges[previous].1, previous));
            draft.linked(|draft| draft.access((edges[thread].0, thread)));
        });
    }
    if threads < 4 && draft.one_in(5) {
        draft.begin_thread();
        draft.any_access(threads);
        draft.linked(|draft| draft.any_access(threads));
    }
}

/// A ring in which each load may read a store that follows from it, by way of other accesses.
fn buffering(draft: &mut Draft) {
    let threads = draft.pick(&[2, 2, 2, 3]);
    for thread in 0..threads {
        draft.begin_thread();
        draft.access((Kind::Load, thread));
        for _ in 0..draft.pick(&[0, 0, 1, 2]) {
            draft.linked(|draft| draft.any_access(threads + 1));
        }
        draft.linked(|draft| draft.access((Kind::Store, (thread + 1) % threads)));
    }
}

fn under_lock(draft: &mut Draft, body: Body) {
    match draft.below(6) {
        0 => body(draft),
        1 => {
            draft.test_lock();
            draft.linked(body);
        }
        2 => {
            draft.locked(|draft| draft.any_access(2));
            draft.locked(|draft| draft.any_access(2));
        }
        _ => draft.locked(body),
    }
}

fn domain(draft: &mut Draft) -> Option<&'static str> {
    draft.pick(&[None, None, None, Some("s"), Some("s"), Some("t")])
}

fn under_rcu(draft: &mut Draft, body: Body) {
    let (outer, inner) = (domain(draft), domain(draft));
    match draft.below(8) {
        0 => body(draft),
        1 => draft.reader(outer, |draft| draft.reader(inner, body)),
        2..=4 => draft.reader(outer, body),
        _ => {
            draft.link_by_grace_period(outer);
            body(draft);
        }
    }
}

/// A payload that is handed along a chain of threads, by flags or by a pointer.
fn message(draft: &mut Draft) {
    let (hops, by_pointer) = (draft.pick(&[1, 1, 2]), draft.one_in(3));
    draft.begin_thread();
    draft.payload(false);
    for hop in 1..=hops {
        if by_pointer && hop == hops {
            draft.linked(Draft::publish_pointer);
            draft.begin_thread();
            return draft.with_pointer(|draft| draft.payload(true));
        }
        draft.linked(|draft| draft.marked((Kind::Store, hop)));
        draft.begin_thread();
        draft.marked((Kind::Load, hop));
    }
    draft.if_nonzero(|draft| draft.linked(|draft| draft.payload(false)));
}

/// An updater that touches a payload after a grace period, and a reader.
fn reclaim(draft: &mut Draft) {
    let (updater, by_pointer) = (domain(draft), draft.one_in(3));
    let reader = if draft.one_in(5) {
        domain(draft)
    } else {
        updater
    };
    draft.begin_thread();
    match by_pointer {
        true => draft.publish_pointer(),
        false => draft.marked((Kind::Store, 1)),
    }
    match draft.below(12) {
        0 => draft.reader(None, |draft| draft.grace_period(updater)),
        _ => draft.sometimes_conditional(|draft| draft.grace_period(updater)),
    }
    draft.payload(false);
    draft.begin_thread();
    draft.reader(reader, |draft| {
        if by_pointer {
            return draft.with_pointer(|draft| draft.payload(true));
        }
        draft.marked((Kind::Load, 1));
        draft.sometimes_conditional(|draft| draft.payload(false));
    });
}

/// Accesses with no plan, to so few locations that they meet.
fn medley(draft: &mut Draft) {
    let locations = draft.pick(&[1, 2, 2, 3]);
    for _ in 0..draft.pick(&[2, 2, 3]) {
        draft.begin_thread();
        draft.any_access(locations);
        for _ in 0..draft.pick(&[1, 1, 2]) {
            draft.linked(|draft| draft.any_access(locations));
        }
    }
}

#[test]
fn a_seed_fixes_the_tests_and_few_are_alike() {
    let bodies = |seed| -> std::collections::BTreeSet<String> {
        let body = |number| test(seed, number).split_once('\n').unwrap().1.into();
        (0..200).map(body).collect()
    };
    assert_eq!(bodies(1), bodies(1));
    assert!(bodies(1).union(&bodies(2)).count() > 390);
}
