//! What the memory model allows, and what it flags.

use crate::{answer, states, text};

#[track_caller]
fn allows(bodies: &[&str], condition: &str) -> bool {
    let answer = answer(&text("", bodies, &format!("exists ({condition})")));
    assert!(!answer.contains("States 0"), "{answer}");
    answer.contains("\nOk\n")
}

#[track_caller]
fn flags(bodies: &[&str], clauses: &str) -> String {
    let answer = answer(&text("", bodies, clauses));
    let flags = answer.lines().filter_map(|line| line.strip_prefix("Flag "));
    flags.collect::<Vec<_>>().join(" ")
}

/// Whether `r0` can be 1 although only this code's store of 1 to `y` makes it so.
#[track_caller]
fn buffers_load(code: &str) -> bool {
    let first = format!("int r0 = READ_ONCE(*x); int r1; {code}");
    let second = "if (READ_ONCE(*y) == 1) WRITE_ONCE(*x, 1);";
    allows(&[&first, second], "0:r0=1")
}

#[test]
fn a_dependency_orders_a_load_before_a_store() {
    for code in [
        "WRITE_ONCE(*y, (r0 ^ r0) + 1);",
        "WRITE_ONCE(*(y + (r0 & 0)), 1);",
        "if (r0) WRITE_ONCE(*y, 1); else WRITE_ONCE(*y, 1);",
        "if (r0 >= 0) r1 = 1; if (r1) WRITE_ONCE(*y, 1);",
        "*z = r0; r1 = *z; WRITE_ONCE(*y, r1 - r1 + 1);",
        "xchg_relaxed(y, r0 - r0 + 1);",
    ] {
        assert!(!buffers_load(code), "{code}");
    }
}

#[test]
fn a_control_dependency_ends_with_its_if() {
    assert!(buffers_load(
        "if (r0) WRITE_ONCE(*z, 1); WRITE_ONCE(*y, 1);"
    ));
}

#[test]
fn a_store_can_cause_itself_where_the_model_sees_no_dependency() {
    for code in [
        "if (r0) r1 = 1; WRITE_ONCE(*y, r1);",
        "if (r0) WRITE_ONCE(*z, 1); WRITE_ONCE(*y, READ_ONCE(*z));",
        "cmpxchg_relaxed(y, r0 - 1, 1);",
        "if (r0) *y = 1;",
        "WRITE_ONCE(*z, r0); if (READ_ONCE(*z)) r1 = 1; WRITE_ONCE(*y, r1);",
    ] {
        assert!(buffers_load(code), "{code}");
    }
}

#[test]
fn a_store_can_cause_itself_through_a_thread_that_is_fully_ordered() {
    let first = "r0 = READ_ONCE(*x); r1 = 0; if (r0) r1 = 1; WRITE_ONCE(*y, r1);";
    let second = "r0 = READ_ONCE(*y); smp_mb(); WRITE_ONCE(*x, 1);";
    assert!(allows(&[first, second], "1:r0=1"));
    assert!(allows(&["if (*x) WRITE_ONCE(*y, 1);", second], "1:r0=1"));
}

#[test]
fn a_branch_can_skip_the_barrier_that_would_forbid_it() {
    let first = "r0 = READ_ONCE(*x); if (r0 == 0) smp_mb(); WRITE_ONCE(*y, 1);";
    for store in ["WRITE_ONCE(*x, 1);", "*x = 1;"] {
        let second = format!("r0 = smp_load_acquire(y); {store}");
        assert!(allows(&[first, &second], r"0:r0=1 /\ 1:r0=1"), "{store}");
    }
}

#[test]
fn a_branch_can_remove_the_dependency_that_would_forbid_it() {
    let code = "smp_rmb(); r1 = READ_ONCE(*z); if (r0) r1 = 0; WRITE_ONCE(*p, r1); smp_wmb(); \
                WRITE_ONCE(*y, 1);";
    assert!(buffers_load(code));
    assert!(!buffers_load(&code.replace("if (r0) r1 = 0;", "")));
}

#[test]
fn plain_copies_in_a_cycle_make_a_value_out_of_thin_air() {
    let found = states("", &["*x = *y;", "*y = *x;"], "locations [x; y]");
    assert_eq!(found, ["[x]=S1; [y]=S1;", "[x]=0; [y]=0;"]);
}

#[test]
fn an_update_orders_as_its_suffix_says_unless_it_fails() {
    let sees_stale = |update: &str| {
        let reader = format!("int r0 = {update}; int r1 = READ_ONCE(*x);");
        let writer = "WRITE_ONCE(*x, 1); smp_store_release(y, 1);";
        allows(&[writer, &reader], r"1:r0=1 /\ 1:r1=0")
    };
    assert!(!sees_stale("xchg(y, 2)") && !sees_stale("atomic_fetch_or_acquire(2, y)"));
    assert!(sees_stale("xchg_relaxed(y, 2)") && sees_stale("atomic_fetch_or_release(2, y)"));
    assert!(!sees_stale("cmpxchg(y, 1, 2)") && sees_stale("cmpxchg(y, 5, 2)"));
}

#[test]
fn a_lock_excludes_and_can_be_tested() {
    let increment = "spin_lock(l); *x = *x + 1; spin_unlock(l);";
    assert_eq!(states("", &[increment; 3], "locations [x]"), ["[x]=3;"]);
    assert_eq!(flags(&[increment; 3], ""), "");
    let attempt = "r0 = spin_trylock(l); r1 = spin_is_locked(l);";
    assert_eq!(
        states("", &[attempt; 2], "locations [0:r0; 1:r0; 1:r1]"),
        ["0:r0=0; 1:r0=1; 1:r1=1;", "0:r0=1; 1:r0=0; 1:r1=1;"]
    );
}

#[test]
fn a_deadlock_has_no_final_state() {
    let sleeper = "rcu_read_lock(); synchronize_rcu(); WRITE_ONCE(*x, 1); rcu_read_unlock();";
    for body in ["spin_lock(l); spin_lock(l);", sleeper] {
        let answer = answer(&text("", &[body], "exists (true)"));
        assert!(answer.ends_with("Never 0 0\n"), "{answer}");
    }
}

#[test]
fn a_grace_period_waits_only_for_its_own_readers() {
    let straddles = |lock: &str, unlock: &str, wait: &str| {
        let reader = format!("{lock}; r0 = READ_ONCE(*x); r1 = READ_ONCE(*y); {unlock};");
        let updater = format!("WRITE_ONCE(*x, 1); {wait}; WRITE_ONCE(*y, 1);");
        allows(&[&reader, &updater], r"0:r0=0 /\ 0:r1=1")
    };
    let rcu = |wait| straddles("rcu_read_lock()", "rcu_read_unlock()", wait);
    let srcu = |wait| straddles("r2 = srcu_read_lock(s)", "srcu_read_unlock(s, r2)", wait);
    assert!(!rcu("synchronize_rcu()") && rcu("synchronize_srcu(s)"));
    assert!(!srcu("synchronize_srcu(s)") && srcu("synchronize_srcu(z)"));
}

#[test]
fn an_srcu_section_can_end_in_another_thread() {
    let start = "r0 = srcu_down_read(s); r1 = READ_ONCE(*x); WRITE_ONCE(*p, r0); \
                 smp_store_release(z, 1);";
    let end = "r0 = smp_load_acquire(z); r1 = READ_ONCE(*y); srcu_up_read(s, READ_ONCE(*p));";
    let updater = "WRITE_ONCE(*x, 1); synchronize_srcu(s); WRITE_ONCE(*y, 1);";
    let condition = r"1:r0=1 /\ 0:r1=0 /\ 1:r1=1";
    assert!(!allows(&[start, end, updater], condition));
    let unmatched = end.replace("READ_ONCE(*p)", "0");
    assert!(allows(&[start, &unmatched, updater], condition));
}

#[test]
fn each_misuse_has_its_flag() {
    let enter = "r0 = srcu_read_lock(s);";
    for (body, flag) in [
        ("*x = 1; WRITE_ONCE(*x, 2);", "mixed-accesses"),
        ("spin_lock(l); READ_ONCE(*l);", "mixed-lock-accesses"),
        ("spin_unlock(l);", "unmatched-unlock"),
        ("rcu_read_lock();", "unmatched-rcu-lock"),
        ("rcu_read_unlock();", "unmatched-rcu-unlock"),
        (
            "rcu_read_lock(); synchronize_srcu(s); rcu_read_unlock();",
            "invalid-sleep",
        ),
        (enter, "unmatched-srcu-lock"),
        ("srcu_read_unlock(s, 0);", "unmatched-srcu-unlock"),
        (
            &format!("{enter} srcu_read_unlock(s, r0 + 1);"),
            "srcu-bad-value-match",
        ),
        (
            &format!("{enter} srcu_up_read(s, r0); srcu_up_read(s, r0);"),
            "multiple-srcu-matches",
        ),
    ] {
        assert_eq!(flags(&[body], ""), flag, "{body}");
    }
    assert_eq!(flags(&["spin_lock(l);"], "exists (l=1)"), "lock-final");
}

#[test]
fn a_race_counts_only_in_an_execution_that_passes_the_filter() {
    let bodies = [
        "*x = 1; smp_store_release(y, 1);",
        "r0 = smp_load_acquire(y); r1 = *x;",
    ];
    assert_eq!(flags(&bodies, ""), "data-race");
    assert_eq!(flags(&bodies, "filter (1:r0=1)"), "");
}

#[test]
fn a_message_passes_along_twenty_threads() {
    let mut test = "C chain\n{}\n".to_owned();
    for (n, next) in (0..20).zip(1..) {
        let body = match n {
            0 => "*x = 7; smp_store_release(f1, 1);".into(),
            19 => "r0 = 7; if (smp_load_acquire(f19)) r0 = *x;".into(),
            _ => format!("if (smp_load_acquire(f{n})) smp_store_release(f{next}, 1);"),
        };
        test += &format!("P{n}(int *x, int *f{n}, int *f{next}) {{ {body} }}\n");
    }
    let answer = answer(&(test + "forall (19:r0=7)"));
    assert!(
        answer.ends_with("Always 20 0\n") && !answer.contains("Flag"),
        "{answer}"
    );
}
