//! KCSAN's annotations, waivers, and names that are declared and not defined.

use kslots_check::FailureKind;
use kslots_check::c::Source;

use crate::c_files::check;
use crate::{fails, says};

/// `writes` and `reads` each run on a thread.
fn pair(before: &str, writes: &str, reads: &str) -> String {
    format!(
        "static int x; {before}\nKS_THREAD(w, 0) {{ {writes}; }} KS_THREAD(r, 1) {{ {reads}; }}"
    )
}

#[test]
fn an_annotation_excuses_only_its_own_races() {
    let quiet = "static __no_kcsan int quiet(void) { return x; }";
    let atomic = "kcsan_nestable_atomic_begin(); x = 1; kcsan_nestable_atomic_end()";
    for (before, writes, reads, races) in [
        ("", "x = 1", "data_race(x)", false),
        ("", "x = 1", "data_race(READ_ONCE(x))", false),
        (quiet, "x = 1", "quiet()", false),
        ("", atomic, "kcsan_atomic_next(1); (void)x", false),
        ("static int __data_racy y;", "y = 1", "(void)y", false),
        ("", "data_race(x = 1)", "(void)x", true),
        ("", atomic, "kcsan_atomic_next(1); (void)x; (void)x", true),
        ("", "x = 1", "*(volatile int *)&x", true),
        ("", "x = 1", "if (data_race(x)) (void)x", true),
        ("", "x = 1", "if (data_race(x)) x = 2", true),
        (
            "static int *p; KS_SETUP() { p = kzalloc(4, GFP_KERNEL); }",
            "data_race(*p)",
            "kfree(p)",
            true,
        ),
    ] {
        let result = check(&pair(before, writes, reads), 0);
        let kind = result.map_err(|failure| failure.kind()).err();
        assert_eq!(kind.is_some(), races, "{writes}; {reads}: {kind:?}");
        assert!(matches!(
            kind,
            None | Some(FailureKind::Race | FailureKind::BadAccess)
        ));
    }
}

#[test]
fn assertions_of_exclusive_access_hold_against_marked_accesses() {
    for (other, assertion, failure) in [
        ("READ_ONCE(x)", "ASSERT_EXCLUSIVE_WRITER(x)", None),
        (
            "WRITE_ONCE(x, 0)",
            "ASSERT_EXCLUSIVE_WRITER(x)",
            Some(FailureKind::Race),
        ),
        (
            "WRITE_ONCE(x, 0)",
            "ASSERT_EXCLUSIVE_WRITER_SCOPED(x)",
            Some(FailureKind::Race),
        ),
        (
            "READ_ONCE(x)",
            "ASSERT_EXCLUSIVE_ACCESS(x)",
            Some(FailureKind::Race),
        ),
        (
            "WRITE_ONCE(x, 2)",
            "ASSERT_EXCLUSIVE_BITS(x, 1); (void)x",
            None,
        ),
        (
            "WRITE_ONCE(x, 1)",
            "ASSERT_EXCLUSIVE_BITS(x, 1)",
            Some(FailureKind::Assertion),
        ),
    ] {
        let result = check(&pair("", other, assertion), 0);
        assert_eq!(
            result.err().map(|failure| failure.kind()),
            failure,
            "{assertion}"
        );
    }
}

#[test]
fn the_search_goes_on_past_a_waived_race() {
    let text = |name: &str| {
        format!(
            "static struct {{ int flag; }} state; static int data; KS_WAIVE(\"{name}\");
            static int peek(void) {{ return state.flag; }}
            KS_THREAD(w, 0) {{ WRITE_ONCE(data, 1); smp_wmb(); state.flag = 1; }}
            KS_THREAD(r, 1) {{
                if (!peek()) return;
                if (CASE == 0) smp_rmb();
                ks_assert(READ_ONCE(data));
            }}"
        )
    };
    for name in ["peek", "user.c:3", "state", "flag", "state.flag"] {
        let report = check(&text(name), 0).unwrap().to_string();
        assert!(
            report.ends_with(&format!("; races waived: {name}")),
            "{report}"
        );
    }
    fails(FailureKind::Assertion, check(&text("peek"), 1));
    for name in ["data", "user.c:2", "ser.c:3", "fla"] {
        fails(FailureKind::Race, check(&text(name), 0));
    }
}

#[test]
fn a_waiver_names_a_field_on_the_heap() {
    let text = "static struct pair { int a, b; } *p; KS_WAIVE(\"b\");
        KS_SETUP() { p = kzalloc(sizeof(*p), GFP_KERNEL); }
        KS_THREAD(w, 0) { p->a = p->b = 1; }
        KS_THREAD(r, 1) { (void)(CASE ? p->a : p->b); }";
    check(text, 0).unwrap();
    says(&fails(FailureKind::Race, check(text, 1)), &["heap0.a"]);
}

#[test]
fn a_waiver_hides_no_other_race_of_the_same_line() {
    let text = "static int x; KS_WAIVE(\"peek\");
        static int peek(void) { return x; }
        static void count(void) { x++; }
        KS_THREAD(r, 0) { peek(); }
        KS_THREAD(a, 1) { count(); }
        KS_THREAD(b, 2) { static int late; if (CASE && READ_ONCE(late) + peek()) count(); }";
    check(text, 0).unwrap();
    says(
        &fails(FailureKind::Race, check(text, 1)),
        &["b ", "by a at"],
    );
}

#[test]
fn an_undefined_name_is_refused_only_if_it_is_used() {
    let text = "void absent(int); extern int missing[]; static int zero;
        static void (*const table[])(int) = { absent };
        KS_THREAD(t, 0) {
            if (zero + CASE == 1) table[zero](1);
            if (zero + CASE == 2) missing[3] = 1;
        }";
    check(text, 0).unwrap();
    for (case, words) in [(1, "user.c:5 `absent`"), (2, "user.c:6 `missing`")] {
        says(&fails(FailureKind::Build, check(text, case)), &[words]);
    }
}

#[test]
fn a_directory_that_is_not_linux_is_refused() {
    let root = env!("CARGO_MANIFEST_DIR");
    let source = Source::new(format!("{root}/linux-gallery/llist.c")).linux(root);
    // SAFETY: nothing runs.
    let failure = unsafe { source.model() }.err().unwrap();
    says(&failure, &["is not Linux's source"]);
}
