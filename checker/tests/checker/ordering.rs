//! What orders C's accesses under the kernel's memory model, and what does not.
//!
//! In each text `CASE` 0 is wrong, and each case after it is a way to put it right.

use std::fmt::Write;

use kslots_check::{Engine, Failure, FailureKind};

use crate::c_files::check;
use crate::{fails, says};

#[track_caller]
fn needs(kind: FailureKind, fixes: u32, text: &str) -> Failure {
    for case in 1..=fixes {
        let report = check(text, case).unwrap_or_else(|failure| panic!("case {case}: {failure}"));
        assert!(report.is_exhaustive() && report.executions(Engine::Lkmm) > 1);
    }
    fails(kind, check(text, 0))
}

#[test]
fn a_load_can_read_a_store_that_follows_from_its_own_threads_next() {
    let text = "static int x, y, a, b;
        KS_THREAD(one, 0) {
            a = CASE == 1 ? smp_load_acquire(&x) : READ_ONCE(x);
            if (CASE == 2) { if (a) WRITE_ONCE(y, 1); } else WRITE_ONCE(y, CASE == 3 ? a : 1);
        }
        KS_THREAD(two, 1) { b = smp_load_acquire(&y); WRITE_ONCE(x, 1); }
        KS_FINALLY() { ks_assert(!a || !b); }";
    says(
        &needs(FailureKind::Assertion, 3, text),
        &[
            "one: no barrier or dependency orders line 4 before line 5",
            "1 (from #",
        ],
    );
}

#[test]
fn a_control_dependency_ends_where_its_branches_join() {
    let text = "static int x, y, z, a, b;
        KS_THREAD(one, 0) {
            a = READ_ONCE(x);
            if (a) { WRITE_ONCE(z, 1); if (CASE) WRITE_ONCE(y, 1); }
            if (!CASE) WRITE_ONCE(y, 1);
        }
        KS_THREAD(two, 1) { b = READ_ONCE(y); smp_mb(); WRITE_ONCE(x, 1); }
        KS_FINALLY() { ks_assert(!a || !b); }";
    needs(FailureKind::Assertion, 1, text);
}

#[test]
fn a_control_dependency_orders_no_load() {
    let text = "static int data, ready;
        KS_THREAD(writer, 0) { WRITE_ONCE(data, 1); smp_wmb(); WRITE_ONCE(ready, 1); }
        KS_THREAD(reader, 1) {
            if (!READ_ONCE(ready)) return;
            if (CASE == 1) smp_rmb();
            if (CASE == 2) smp_acquire__after_ctrl_dep();
            ks_assert(READ_ONCE(data));
        }";
    says(
        &needs(FailureKind::Assertion, 2, text),
        &["0 (initial, stale)"],
    );
}

#[test]
fn a_pointer_orders_only_what_is_reached_through_it() {
    let text = "static int first, second, *pointer;
        KS_THREAD(writer, 0) { first = second = 1; rcu_assign_pointer(pointer, &first); }
        static int *next(int *p) { int *copy[2] = { p, p }; return copy[1]; }
        KS_THREAD(reader, 1) {
            int *p = CASE == 2 ? smp_load_acquire(&pointer) : rcu_dereference_raw(pointer);
            if (p) ks_assert(CASE == 1 ? *next(p) : second);
        }";
    says(&needs(FailureKind::Race, 2, text), &["reader reads second"]);
}

#[test]
fn a_write_barrier_is_no_release() {
    let text = "static int slot = 1, tail;
        KS_THREAD(consumer, 0) {
            int item = READ_ONCE(slot);
            if (CASE == 0) smp_wmb();
            if (CASE == 1) smp_mb();
            if (CASE == 2) smp_store_release(&tail, 1); else WRITE_ONCE(tail, 1);
            ks_assert(item == 1);
        }
        KS_THREAD(producer, 1) { if (smp_load_acquire(&tail)) WRITE_ONCE(slot, 2); }";
    says(&needs(FailureKind::Assertion, 2, text), &["smp_wmb()"]);
}

#[test]
fn a_read_barrier_does_not_order_an_update_that_returns_nothing() {
    let text = "static atomic_t count; static int data, seen;
        KS_THREAD(writer, 0) { WRITE_ONCE(data, 1); smp_wmb(); atomic_set(&count, 1); }
        KS_THREAD(reader, 1) {
            if (CASE == 1) atomic_inc_return_relaxed(&count); else atomic_inc(&count);
            if (CASE == 2) smp_mb__after_atomic(); else smp_rmb();
            seen = READ_ONCE(data);
        }
        KS_FINALLY() { ks_assert(atomic_read(&count) != 2 || seen); }";
    needs(FailureKind::Assertion, 2, text);
}

#[test]
fn clearing_a_bit_is_no_unlock() {
    let text = "static unsigned long lock = 1; static atomic_t work;
        KS_THREAD(holder, 0) {
            atomic_inc(&work);
            if (CASE == 1) smp_mb__before_atomic();
            if (CASE == 2) clear_bit_unlock(0, &lock); else clear_bit(0, &lock);
        }
        KS_THREAD(next, 1) { if (!test_and_set_bit_lock(0, &lock)) ks_assert(atomic_xchg(&work, 0)); }";
    needs(FailureKind::Assertion, 2, text);
}

#[test]
fn a_compare_and_swap_can_fail_on_a_stale_value() {
    let text = "static int held = 1, news;
        KS_THREAD(owner, 0) { WRITE_ONCE(held, 0); smp_store_release(&news, 1); }
        KS_THREAD(waiter, 1) {
            if (CASE ? smp_load_acquire(&news) : READ_ONCE(news))
                ks_assert(cmpxchg(&held, 0, 1) == 0);
        }";
    says(&needs(FailureKind::Assertion, 1, text), &["cmpxchg fails"]);
}

#[test]
fn an_unlock_and_then_a_lock_order_all_but_a_store_before_a_load() {
    let text = "static DEFINE_SPINLOCK(a); static DEFINE_SPINLOCK(b); static int x, y, mine, yours;
        KS_THREAD(one, 0) {
            spin_lock(&a); WRITE_ONCE(x, 1); spin_unlock(&a);
            spin_lock(&b);
            if (CASE == 1) smp_mb__after_unlock_lock();
            if (CASE == 2) WRITE_ONCE(y, 2); else mine = READ_ONCE(y);
            spin_unlock(&b);
        }
        KS_THREAD(two, 1) {
            if (CASE == 2) { mine = READ_ONCE(y) != 2; smp_rmb(); } else { WRITE_ONCE(y, 1); smp_mb(); }
            yours = READ_ONCE(x);
        }
        KS_FINALLY() { ks_assert(mine || yours); }";
    needs(FailureKind::Assertion, 2, text);
}

#[test]
fn a_release_passes_on_what_its_thread_has_read() {
    let text = "static int x, y;
        KS_THREAD(first, 0) { WRITE_ONCE(x, 1); }
        KS_THREAD(second, 1) {
            if (!READ_ONCE(x)) return;
            if (CASE) smp_store_release(&y, 1); else { smp_wmb(); WRITE_ONCE(y, 1); }
        }
        KS_THREAD(third, 2) { if (smp_load_acquire(&y)) ks_assert(READ_ONCE(x)); }";
    needs(FailureKind::Assertion, 1, text);
}

#[test]
fn a_grace_period_waits_only_for_its_own_kind_of_reader() {
    let text = "DEFINE_STATIC_SRCU(mine); DEFINE_STATIC_SRCU(other); static int data = 1, *pointer = &data;
        KS_THREAD(updater, 0) {
            WRITE_ONCE(pointer, NULL);
            synchronize_srcu(CASE ? &mine : &other);
            synchronize_rcu();
            data = 0;
        }
        KS_THREAD(reader, 1) {
            int index = srcu_read_lock(&mine), *p = READ_ONCE(pointer);
            if (p) ks_assert(*p);
            srcu_read_unlock(&mine, index);
        }";
    needs(FailureKind::Race, 1, text);
}

#[test]
fn a_reader_that_waits_for_what_follows_a_grace_period_is_a_deadlock() {
    let text = "static int done;
        KS_THREAD(updater, 0) { synchronize_rcu(); WRITE_ONCE(done, 1); }
        KS_THREAD(reader, 1) {
            rcu_read_lock();
            if (CASE) rcu_read_unlock();
            while (!READ_ONCE(done)) cpu_relax();
            if (!CASE) rcu_read_unlock();
        }";
    needs(FailureKind::Deadlock, 1, text);
}

#[test]
fn a_handler_is_ordered_as_part_of_its_thread() {
    let text = "static int x, y, mine, yours, late;
        KS_THREAD(one, 0) { WRITE_ONCE(x, 1); late = 1; }
        KS_NMI(sample, one) { if (CASE) smp_mb(); mine = !late || READ_ONCE(y); }
        KS_THREAD(two, 1) { WRITE_ONCE(y, 1); smp_mb(); yours = READ_ONCE(x); }
        KS_FINALLY() { ks_assert(mine || yours); }";
    says(
        &needs(FailureKind::Assertion, 1, text),
        &["NMI sample in one"],
    );
}

#[test]
fn a_message_is_passed_along_thirty_two_threads() {
    let mut text = String::from(
        "static int data, turn[32];
        static void pass(int me) {
            while (me && !smp_load_acquire(&turn[me])) cpu_relax();
            ks_assert(READ_ONCE(data) == me);
            WRITE_ONCE(data, me + 1);
            if (me == 31) return;
            if (CASE || me != 20) smp_store_release(&turn[me + 1], 1); else WRITE_ONCE(turn[21], 1);
        }",
    );
    for me in 0..32 {
        _ = write!(text, "\nKS_THREAD(t{me}, {me}) {{ pass({me}); }}");
    }
    says(
        &needs(FailureKind::Assertion, 1, &text),
        &["t20: no barrier"],
    );
}

#[test]
fn sixteen_waiters_cost_few_executions() {
    let mut text = String::from(
        "static int data, ready;
        static void wait(void) {
            while (!READ_ONCE(ready)) ;
            if (CASE) smp_rmb();
            ks_assert(READ_ONCE(data));
        }",
    );
    for me in 0..16 {
        _ = write!(text, "\nKS_THREAD(t{me}, {me}) {{ wait(); }}");
    }
    text += "KS_THREAD(last, 16) { WRITE_ONCE(data, 1); smp_store_release(&ready, 1); }";
    needs(FailureKind::Assertion, 1, &text);
    assert!(check(&text, 1).unwrap().executions(Engine::Lkmm) < 100);
}

/// A turn that changes nothing is not followed, so each of these changes something.
#[test]
fn what_a_failed_turn_of_a_loop_leaves_behind_is_seen() {
    let text = "static int ready, data, shared; static DEFINE_SPINLOCK(lock);
        static void set(int *mark) { *mark = 1; }
        KS_THREAD(waiter, 0) {
            int mark = 0, escaped = 0, held = 0;
            while (!smp_load_acquire(&ready)) {
                if (CASE == 0) mark = 1;
                if (CASE == 1) set(&escaped);
                if (CASE == 2 && !shared) shared = 1;
                if (CASE == 3 && !spin_is_locked(&lock)) spin_lock(&lock);
                if (CASE == 4) held = data;
                cpu_relax();
            }
            ks_assert(!mark && !escaped && !shared && !spin_is_locked(&lock));
        }
        KS_THREAD(other, 1) { data = 1; smp_store_release(&ready, 1); }";
    for case in 0..4 {
        fails(FailureKind::Assertion, check(text, case));
    }
    fails(FailureKind::Race, check(text, 4));
    check(text, 5).unwrap();
}

#[test]
fn a_flag_can_be_polled_under_a_lock() {
    let text = "static int ready; static DEFINE_SPINLOCK(lock);
        KS_THREAD(waiter, 0) {
            int seen;
            do { spin_lock(&lock); seen = ready; spin_unlock(&lock); } while (!seen);
        }
        KS_THREAD(other, 1) { spin_lock(&lock); ready = CASE; spin_unlock(&lock); }";
    says(&needs(FailureKind::Deadlock, 1, text), &["waiter spins at"]);
}

/// The second thread's barrier covers the first one's store only if they share a CPU.
#[test]
fn a_context_switch_passes_on_what_its_cpu_has_stored() {
    let text = "
        static int data, seen, flag;
        KS_THREAD(first, 0) { preempt_disable(); WRITE_ONCE(data, 1); preempt_enable(); }
        KS_THREAD(second, CASE) {
            preempt_disable();
            seen = READ_ONCE(data);
            smp_wmb();
            WRITE_ONCE(flag, seen ? 1 : 2);
            preempt_enable();
        }
        KS_THREAD(other, 2) { if (smp_load_acquire(&flag) == 1) ks_assert(READ_ONCE(data)); }";
    check(text, 0).unwrap();
    fails(FailureKind::Assertion, check(text, 1));
}
