//! What is said, and drawn, of an execution.

use super::*;

/// Line 12 is the second of thread 1.
struct Lines<'a>(&'a Graph, &'a [Vec<Done>]);

impl Names for Lines<'_> {
    fn thread(&self, thread: usize) -> String {
        format!("thread {thread}")
    }

    fn site(&self, event: EventId) -> String {
        let thread = self.0.events()[event as usize].thread;
        let before = self.1[thread].iter().filter(|done| done.event <= event);
        format!("line {}", 10 * thread + before.count())
    }

    fn location(&self, address: u64) -> String {
        ["x", "y", "z"][address as usize].into()
    }

    fn value(&self, event: EventId) -> String {
        self.0.events()[event as usize].value.to_string()
    }
}

/// The report on the first execution whose loads read these values, thread after thread.
fn report<T>(
    threads: &[&[Line]],
    values: &[u64],
    report: impl Fn(&Graph, &dyn Names, &[Race]) -> T,
) -> T {
    let mut found = None;
    explore(threads, |graph, done, races| {
        let lines = done.iter().flatten();
        let loads = lines.filter(|done| graph.events()[done.event as usize].is_read());
        if found.is_none() && loads.map(|load| load.value).eq(values.iter().copied()) {
            found = Some(report(graph, &Lines(graph, done), races));
        }
    });
    found.expect("the model allows it")
}

fn why(threads: &[&[Line]], values: &[u64]) -> Vec<String> {
    report(threads, values, |graph, names, _| explain(graph, names))
}

fn why_race(threads: &[&[Line]], values: &[u64]) -> Vec<String> {
    report(threads, values, |graph, names, races| {
        explain_race(graph, &races[0], names)
    })
}

const ACQUIRE_THEN_GET: &[Line] = &[Load(Y, Acquire), get(X)];

#[test]
fn an_interleaving_needs_no_explanation() {
    for values in [[0, 0], [0, 1], [1, 1]] {
        assert!(why(&[&[set(X), set(Y)], &[get(Y), get(X)]], &values).is_empty());
    }
}

#[test]
fn only_the_edge_that_nothing_orders_is_blamed() {
    assert_eq!(
        why(&[&[set(X), set(Y)], ACQUIRE_THEN_GET], &[1, 0]),
        [
            "no interleaving gives this: thread 0 stores x = 1 at line 1, then stores y = 1 at \
             line 2; thread 1 reads that at line 11, then reads x = 0 at line 12; thread 0 \
             overwrites that at line 1",
            "thread 0: no barrier or dependency orders line 1 before line 2"
        ]
    );
    // The update hands the release on, so the reader is at fault.
    let writer = [set(X), Store(Y, Release, None)];
    assert_eq!(
        why(
            &[&writer, &[Increment(Y, Relaxed)], &[get(Y), get(X)]],
            &[1, 2, 0]
        )[1..],
        ["thread 2: no barrier or dependency orders line 21 before line 22"]
    );
}

#[test]
fn a_barrier_of_the_wrong_kind_is_named() {
    assert_eq!(
        why(&[&[get(X), WMB, set(Y)], &[get(Y), MB, set(X)]], &[1, 1])[1..],
        [
            "thread 0: no barrier or dependency orders line 1 before line 3; smp_wmb() at line 2 \
          orders only stores"
        ]
    );
    let lines = why(&[&[set(X), MB, set(Y)], &[Claim(Y, Full), get(X)]], &[1, 0]);
    assert!(lines[1].ends_with("the update at line 11 failed, so it orders nothing"));
}

#[test]
fn an_ordering_that_is_too_weak_is_named() {
    let middle = [get(X), Store(Y, Relaxed, Some(0))];
    assert_eq!(
        why(&[&[set(X)], &middle, ACQUIRE_THEN_GET], &[1, 2, 0])[1..],
        [
            "thread 1: a data dependency orders line 11 before line 12, but is not cumulative: other \
          threads may see line 12 before the store to x at line 1 of thread 0; that needs a \
          release or smp_mb()"
        ]
    );
    let fenced = [get(Y), MB, get(X)];
    assert_eq!(
        why(
            &[&[set(X)], &[get(X), RMB, get(Y)], &[set(Y)], &fenced],
            &[1, 0, 1, 0]
        )[1..],
        [
            "thread 1: smp_rmb() at line 12 orders line 11 before line 13, but is not a full \
          barrier; this cycle needs smp_mb()"
        ]
    );
}

#[test]
fn each_execution_that_no_interleaving_gives_has_a_weak_edge() {
    let mut explained = 0;
    for seed in 0..500 {
        let threads = programs::marked(&mut fastrand::Rng::with_seed(seed));
        explore(&threads, |graph, done, _| {
            let lines = explain(graph, &Lines(graph, done));
            assert_ne!(lines.len(), 1, "seed {seed}: {threads:?}: {lines:?}");
            let is_buffered = load_buffering::has_cycle(graph);
            assert!(
                !is_buffered || !lines.is_empty(),
                "seed {seed}: {threads:?}"
            );
            explained += usize::from(!lines.is_empty());
        });
    }
    assert!(explained > 100);
}

#[test]
fn a_race_is_traced_to_its_missing_link() {
    let (write, read) = (Store(X, Order::Plain, None), Load(X, Order::Plain));
    assert_eq!(
        why_race(
            &[&[write, Store(Y, Release, None)], &[get(Y), read]],
            &[1, 1]
        )[1..],
        ["thread 1: no barrier or dependency orders line 11 before line 12"]
    );
    let lines = why_race(&[&[write, WMB, set(Y)], &[Load(Y, Acquire), write]], &[1]);
    assert!(
        lines[1].ends_with("a compiler may add a load to a plain store"),
        "{lines:?}"
    );
    let lines = why_race(&[&[write], &[read]], &[1]);
    assert!(lines[0].starts_with("nothing links line 1 of thread 0 and line 11 of thread 1"));
}

#[test]
fn a_drawing_has_each_kind_of_edge_and_keeps_text_as_text() {
    let writer = [Store(X, Order::Plain, None), WMB, set(Y), set(Z)];
    let reader = [get(Y), Load(X, Order::Plain), Store(Z, Relaxed, Some(0))];
    let text = report(&[&writer, &reader], &[1, 0], |graph, names, races| {
        draw(graph, names, "a\"]; b -> c \\N &lt;\r\n", races)
    });
    for part in [
        r#"label="a\"]; b -> c \\N &amp;lt; \n","#,
        r#"e1 [label="smp_wmb()\nline 2", group=t0"#,
        r#"e5 [label="load x = 0 (initial)\nline 12, plain", group=t1"#,
        "e0 -> e1 [weight",
        r#"e2 -> e4 [label=" rf ""#,
        r#"e3 -> e6 [label=" co ""#,
        r#"e5 -> e0 [label=" fr ""#,
        r#"e4 -> e6 [label=" data ""#,
        r#"e4 -> e5 [label=" unordered ""#,
        r#"e5 -> e0 [label=" race ""#,
    ] {
        assert!(text.contains(part), "no {part} in {text}");
    }
}

#[test]
fn a_drawing_has_only_the_hidden_events_that_link_threads() {
    let mut explorer = Explorer::new(Settings {
        threads: 2,
        ..Settings::default()
    });
    explorer.begin();
    for (thread, address, op) in [(0, X, Op::Store(1)), (0, Y, Op::Store(1)), (1, Y, Op::Load)] {
        let access = Access {
            role: Role::Hidden,
            ..Access::new(address, op, Relaxed)
        };
        explorer.access(thread, &access).unwrap();
    }
    let graph = explorer.graph();
    let text = draw(graph, &Lines(graph, &[Vec::new(), Vec::new()]), "", &[]);
    assert!(!text.contains("e0") && text.contains("e1 -> e2"), "{text}");
}
