//! What is past the checker's limits gets no verdict, and what users bring is within them.

use kslots_check::FailureKind;

use crate::c_files::{check, model};
use crate::command::{expect, run};
use crate::{fails, says};

#[test]
fn a_million_turns_and_a_thousand_nested_calls_pass() {
    let text = "
        static int flag, sum, marked; static atomic_t count; static DEFINE_SPINLOCK(lock);
        static int down(int n) { int pad[8] = { n }; return n ? down(n - 1) + !!pad[0] : 0; }
        KS_THREAD(t, 0) {
            for (int i = 0; i < 1000000; i++) {
                sum++;
                if (i % 64) continue;
                WRITE_ONCE(marked, READ_ONCE(marked) + 1);
                spin_lock(&lock); atomic_inc_return(&count); spin_unlock(&lock);
            }
            ks_assert(down(1000) == 1000);
            smp_store_release(&flag, 1);
        }
        KS_THREAD(u, 1) { WRITE_ONCE(flag, 2); }
        KS_FINALLY() { ks_assert(sum == 1000000 && marked == 15625 && atomic_read(&count) == 15625); }";
    check(text, 0).unwrap();
}

/// Only the private load has the read barrier before it and the store after it.
#[test]
fn a_private_access_still_orders_what_it_must() {
    let text = "
        static int x, y, mine = 1, seen[2];
        KS_THREAD(a, 0) {
            seen[0] = READ_ONCE(x);
            if (CASE == 1) smp_rmb();
            for (int i = 0; i < 5; i++)
                if (CASE == 2) xchg(&mine, 1);
            WRITE_ONCE(y, READ_ONCE(mine));
        }
        KS_THREAD(b, 1) { seen[1] = smp_load_acquire(&y); WRITE_ONCE(x, 1); }
        KS_FINALLY() { ks_assert(!seen[0] || !seen[1]); }";
    fails(FailureKind::Assertion, check(text, 0));
    check(text, 1).unwrap();
    check(text, 2).unwrap();
}

#[test]
fn a_limit_says_how_to_raise_it_and_can_be_raised() {
    let text = "#include <kslots/check.h>
        static int down(int n) { return n ? down(n - 1) : 0; }
        KS_THREAD(t, 0) { for (int i = 0; i < 500; i++) ; down(5000); }";
    let said = expect(run(text, &[], &[]), 2, "4000 nested calls");
    assert!(said.contains("no verdict") && said.contains("--depth"));
    let said = expect(run(text, &["--turns=99"], &[]), 2, "99 turns");
    assert!(said.contains("no verdict") && said.contains("--turns"));
    expect(run(text, &["--depth=20000"], &[]), 0, "passed");
    expect(run(text, &["--depth=20001"], &[]), 2, "1 to 20000");
}

#[test]
fn exit_is_never_a_pass() {
    let direct = "#include <kslots/check.h>\nvoid exit(int);\nKS_THREAD(t, 0) { exit(0); }";
    let said = expect(run(direct, &[], &[]), 2, "calls exit()");
    assert!(said.contains("model).c:3"), "{said}");
    let hidden = direct.replace("exit(0);", "void (*leave)(int) = exit; leave(0);");
    expect(run(&hidden, &[], &[]), 2, "no verdict");
}

#[test]
fn a_wild_pointer_for_a_library_function_gets_its_line() {
    let text = "int atoi(const char *);\nKS_THREAD(t, 0) { ks_assert(atoi(CASE ? (char *)(1UL << 62) : \"1\")); }";
    check(text, 0).unwrap();
    says(
        &fails(FailureKind::BadAccess, check(text, 1)),
        &["wild pointer", "user.c:3"],
    );
}

#[test]
fn a_wait_that_counts_its_turns_may_give_up() {
    let text = "
        static int flag;
        KS_THREAD(a, 0) {
            int left = 300;
            while (!READ_ONCE(flag) && --left) udelay(1);
            ks_assert(left || !CASE);
        }
        KS_THREAD(b, 1) { if (CASE) WRITE_ONCE(flag, 1); }";
    check(text, 0).unwrap();
    fails(FailureKind::Assertion, check(text, 1));
    let within = |turns| model(text, 0).unwrap().turn_limit(turns).check();
    fails(FailureKind::Deadlock, within(500));
    within(700).unwrap();
}

#[test]
fn one_execution_learns_of_a_whole_array() {
    let text = "
        static int table[200], ready;
        KS_THREAD(a, 0) { for (int i = 0; i < 200; i++) table[i] = i; smp_store_release(&ready, 1); }
        KS_THREAD(b, 1) {
            if (CASE ? READ_ONCE(ready) : smp_load_acquire(&ready))
                for (int i = 0; i < 200; i++) ks_assert(table[i] == i);
        }";
    model(text, 0).unwrap().execution_limit(20).check().unwrap();
    fails(FailureKind::Race, check(text, 1));
}

#[test]
fn a_fixed_limit_says_so_and_where_it_was_passed() {
    let threads = String::from_iter((0..33).map(|n| format!("KS_THREAD(t{n}, 0) {{}}")));
    for (text, place) in [
        (
            "KS_THREAD(t, 0) { kvzalloc(32 << 20, GFP_KERNEL); }",
            "user.c:2",
        ),
        (
            "KS_THREAD(t, 0) { char big[2 << 20]; big[0] = 1; }",
            "user.c:2",
        ),
        (&threads, "t32"),
    ] {
        let failure = fails(FailureKind::Limit, check(text, 0));
        says(&failure, &["no verdict", place, "limit is fixed"]);
    }
}
