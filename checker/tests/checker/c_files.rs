//! The kernel's primitives, as a user's own C file meets them.

use kslots_check::c::Source;
use kslots_check::{Failure, FailureKind, Model, Report};

use crate::{fails, says};

/// Each text is built once for each value of `CASE` that its test tries.
pub fn check(text: &str, case: u32) -> Result<Report, Failure> {
    model(text, case)?.check()
}

pub fn model(text: &str, case: u32) -> Result<Model<()>, Failure> {
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("user.c");
    std::fs::write(&file, format!("#include <kslots/check.h>\n{text}\n")).unwrap();
    // SAFETY: no text here writes through a wild pointer.
    unsafe { Source::new(file).define(format!("CASE={case}")).model() }
}

#[test]
fn atomics_and_bit_operations_compute_what_the_kernels_do() {
    let text = "
        static atomic_t a = ATOMIC_INIT(-1); static atomic64_t b; static s8 small = -2;
        static DECLARE_BITMAP(map, 130); static int *pointer;
        KS_THREAD(t, 0) {
            int old = 5;
            ks_assert(atomic_inc_and_test(&a) && atomic_sub_return(3, &a) == -3);
            ks_assert(atomic_cmpxchg(&a, -3, 6) == -3 && !atomic_try_cmpxchg(&a, &old, 0) && old == 6);
            ks_assert(atomic_fetch_andnot(2, &a) == 6 && atomic_fetch_xor(5, &a) == 4 && atomic_dec_and_test(&a));
            ks_assert(!atomic_inc_not_zero(&a) && atomic_add_unless(&a, 2, 1) && atomic_read(&a) == 2);
            ks_assert(atomic64_add_return(1LL << 40, &b) == 1LL << 40 && atomic64_dec_return(&b) == (1LL << 40) - 1);
            ks_assert(cmpxchg(&small, -2, 3) == -2 && xchg(&small, -1) == 3 && READ_ONCE(small) == -1);
            ks_assert(!xchg(&pointer, &old) && *READ_ONCE(pointer) == 6);
            ks_assert(!test_and_set_bit(129, map) && test_and_set_bit_lock(129, map) && map[2] == 2);
            ks_assert(find_first_bit(map, 130) == 129 && find_first_bit(map, 129) == 129);
            map[0] = ~0UL;
            ks_assert(find_first_zero_bit(map, 130) == 64 && find_next_zero_bit(map, 130, 129) == 130);
            clear_bit(3, map);
            ks_assert(!test_bit(3, map) && ffz(map[0]) == 3 && test_and_change_bit(4, map) && !test_bit(4, map));
            ks_assert(CASE == 0);
        }";
    check(text, 0).unwrap();
    says(
        &fails(FailureKind::Assertion, check(text, 1)),
        &["CASE == 0 is false in t, at", "user.c:"],
    );
}

#[test]
fn masking_holds_back_an_irq_but_not_an_nmi() {
    let text = "
        static DEFINE_PER_CPU(int, count) = 10;
        KS_THREAD(t, 1) {
            unsigned long flags, nested;
            if (CASE == 3) return this_cpu_inc(count);
            if (CASE != 0) { local_irq_save(flags); local_irq_save(nested); local_irq_restore(nested); }
            __this_cpu_inc(count);
            if (CASE != 0) local_irq_restore(flags);
        }
        #if CASE < 2
        KS_IRQ(h, t) { ks_assert(in_hardirq() && irqs_disabled()); __this_cpu_inc(count); }
        #else
        KS_NMI(h, t) { ks_assert(in_nmi()); __this_cpu_inc(count); }
        #endif
        KS_FINALLY() { ks_assert(per_cpu(count, 1) == 12 && per_cpu(count, 0) == 10); }";
    says(
        &fails(FailureKind::Assertion, check(text, 0)),
        &["IRQ h in t", "count@cpu1"],
    );
    check(text, 1).unwrap();
    says(
        &fails(FailureKind::Assertion, check(text, 2)),
        &["IRQs off", "NMI h in t"],
    );
    check(text, 3).unwrap();
}

#[test]
fn a_per_cpu_variable_is_safe_only_with_preemption_off() {
    let text = "
        static int __percpu *count;
        static void bump(void) { if (CASE) preempt_disable(); ++*raw_cpu_ptr(count); if (CASE) preempt_enable(); }
        KS_SETUP() { count = alloc_percpu(int); }
        KS_THREAD(mover, 0) { bump(); bump(); }
        KS_MIGRATION(mover, 1);
        KS_THREAD(resident, 1) { bump(); }
        KS_FINALLY() { if (*per_cpu_ptr(count, 1) == 2) ks_reached(\"moved\"); }
        KS_REQUIRE(\"moved\");";
    says(
        &fails(FailureKind::Race, check(text, 0)),
        &["migrates", "@cpu1"],
    );
    check(text, 1).unwrap();
}

#[test]
fn a_local_operation_is_not_atomic_towards_another_cpu() {
    let text = "
        static local_t count;
        KS_THREAD(a, 0) { local_inc(&count); }
        #if CASE
        KS_THREAD(b, 1) { local_inc(&count); }
        #else
        KS_NMI(b, a) { local_inc(&count); }
        #endif
        KS_FINALLY() { ks_assert(local_read(&count) == 2); }";
    check(text, 0).unwrap();
    fails(FailureKind::Assertion, check(text, 1));
}

#[test]
fn a_value_returning_atomic_is_a_full_barrier_unless_it_fails() {
    let text = "
        static int flag[2], seen[2], scratch[2];
        static void side(int me) { WRITE_ONCE(flag[me], 1); cmpxchg(&scratch[me], CASE, 1); seen[me] = READ_ONCE(flag[!me]); }
        KS_THREAD(a, 0) { side(0); }
        KS_THREAD(b, 1) { side(1); }
        KS_FINALLY() { ks_assert(seen[0] || seen[1]); }";
    check(text, 0).unwrap();
    fails(FailureKind::Assertion, check(text, 1));
}

#[test]
fn rcu_protects_its_readers_alone() {
    let text = "
        struct item { int value; struct rcu_head rcu; };
        static struct item __rcu *shared;
        KS_SETUP() { shared = kzalloc(sizeof(*shared), GFP_KERNEL); }
        KS_THREAD(reader, 0) {
            struct item *item;
            if (CASE == 0) rcu_read_lock(); else if (CASE == 1) preempt_disable();
            item = CASE == 2 ? rcu_dereference_raw(shared) : rcu_dereference(shared);
            ks_assert(!item || item->value == 0);
            if (CASE == 0) rcu_read_unlock(); else if (CASE == 1) preempt_enable();
        }
        KS_THREAD(writer, 1) {
            struct item *old = shared;
            rcu_assign_pointer(shared, NULL);
            if (CASE == 0) { kfree_rcu(old, rcu); } else { synchronize_rcu(); kfree(old); }
        }";
    check(text, 0).unwrap();
    check(text, 1).unwrap();
    says(&fails(FailureKind::Race, check(text, 2)), &["heap0"]);
}

#[test]
fn copies_are_checked_for_races() {
    let text = "
        static struct { char bytes[40]; } from, to;
        KS_THREAD(a, 0) { if (CASE == 0) memcpy(&to, &from, 40); else if (CASE == 1) to = from; else memset(&to, 0, 39); }
        KS_THREAD(b, 1) { ks_assert(!to.bytes[39]); }";
    says(&fails(FailureKind::Race, check(text, 0)), &["to.bytes[39]"]);
    fails(FailureKind::Race, check(text, 1));
    check(text, 2).unwrap();
}

#[test]
fn a_sleep_can_time_out_or_be_killed() {
    let text = "
        static DECLARE_WAIT_QUEUE_HEAD(queue); static int ready;
        KS_THREAD(waker, 0) { WRITE_ONCE(ready, 1); wake_up(&queue); }
        KS_THREAD(sleeper, 1) {
            if (CASE == 1) ks_allow_kill();
            if (CASE ? wait_event_killable(queue, READ_ONCE(ready)) : !wait_event_timeout(queue, READ_ONCE(ready), HZ))
                ks_reached(\"cut short\");
            else
                ks_reached(\"ready\");
        }
        KS_REQUIRE(\"cut short\"); KS_REQUIRE(\"ready\");";
    check(text, 0).unwrap();
    check(text, 1).unwrap();
    fails(FailureKind::NotReached, check(text, 2));
}

#[test]
fn progress_can_be_declared() {
    let text = "
        static DEFINE_SPINLOCK(lock); static atomic_t count;
        KS_THREAD(a, 0) { spin_lock(&lock); spin_unlock(&lock); }
        KS_THREAD(b, 1) { atomic_inc(&count); if (CASE == 1) atomic_inc(&count); if (CASE == 2) { spin_lock(&lock); spin_unlock(&lock); } }
        #if CASE < 2
        KS_WAIT_FREE(b, 1);
        #else
        KS_LOCK_FREE(b);
        #endif";
    check(text, 0).unwrap();
    says(
        &fails(FailureKind::Progress, check(text, 1)),
        &["limit of 1 steps"],
    );
    says(
        &fails(FailureKind::Progress, check(text, 2)),
        &["b waits for the lock"],
    );
}

#[test]
fn each_misuse_and_endless_loop_is_named_with_its_line() {
    for (body, kind, message) in [
        (
            "int *p = kmalloc(4, 0); kfree(p); pr_info(\"%d\", *p);",
            FailureKind::BadAccess,
            "after it was freed",
        ),
        (
            "for (;;) ;",
            FailureKind::EndlessLoop,
            "4000000 turns of loops, at",
        ),
        (
            "while (!READ_ONCE(word)) ;",
            FailureKind::Deadlock,
            "t spins at",
        ),
        ("__ks_body_t();", FailureKind::EndlessLoop, "nested calls"),
        (
            "int *p = NULL; word = *p;",
            FailureKind::BadAccess,
            "a null pointer",
        ),
        (
            "preempt_disable(); mutex_lock(&mutex);",
            FailureKind::Misuse,
            "may sleep in atomic context",
        ),
        (
            "mutex_unlock(&mutex);",
            FailureKind::Misuse,
            "what is not locked",
        ),
        (
            "preempt_enable();",
            FailureKind::Misuse,
            "what is not disabled",
        ),
        (
            "this_cpu_inc(word);",
            FailureKind::BadAccess,
            "not to a per-CPU variable",
        ),
        (
            "kfree(kmalloc(1 << 30, GFP_KERNEL));",
            FailureKind::Limit,
            "limit of 16 MiB",
        ),
        (
            "WARN_ON_ONCE(!word);",
            FailureKind::Assertion,
            "WARN_ON(!word)",
        ),
    ] {
        let text =
            format!("static int word; static DEFINE_MUTEX(mutex); KS_THREAD(t, 0) {{ {body} }}");
        says(&fails(kind, check(&text, 0)), &[message, "user.c:2"]);
    }
}

#[test]
fn what_cannot_be_checked_is_named() {
    for (text, message) in [
        (
            "KS_THREAD(t, 0) { down_read(NULL); }",
            "not supported by the checker: `down_read`",
        ),
        (
            "static seqlock_t lock;",
            "not supported by the checker: `seqlock_t`",
        ),
        (
            "#include <linux/xarray.h>",
            "not supported by the checker: `linux/xarray.h`",
        ),
        (
            "void elsewhere(void); KS_THREAD(t, 0) { elsewhere(); }",
            "`elsewhere`",
        ),
        (
            "KS_THREAD(t, 0) { asm volatile(\"\" ::: \"memory\"); }",
            "`asm`",
        ),
        (
            "static int x; KS_THREAD(t, 0) { __atomic_store_n(&x, 1, 0); }",
            "the compiler's own atomics",
        ),
        ("KS_THREAD(t, 0) { int x = ; }", "it does not compile"),
        ("", "declares no thread"),
        ("KS_THREAD(t, -1) {}", "t has the negative number -1"),
        (
            "KS_THREAD(t, 0) {} KS_IRQ(i, t) {} KS_NMI(n, i) {}",
            "the NMI n must name a KS_THREAD",
        ),
    ] {
        says(&fails(FailureKind::Build, check(text, 0)), &[message]);
    }
}

#[test]
fn the_manuals_example_gives_the_manuals_verdict() {
    let manual = include_str!("../../../docs/checker.md");
    let example = manual
        .split("```c\n")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    says(
        &fails(FailureKind::Race, check(example, 0)),
        &["reader reads data", "the write by writer"],
    );
    check(
        &example.replace("READ_ONCE(ready)", "smp_load_acquire(&ready)"),
        0,
    )
    .unwrap();
}

/// No load sees anything stale.
#[test]
fn a_store_can_be_overtaken_by_a_later_write() {
    let text = "
        static int x, y, saw;
        KS_THREAD(a, 0) { WRITE_ONCE(x, 1); if (CASE == 5) smp_mb(); else if (CASE & 1) smp_wmb(); WRITE_ONCE(y, 2); }
        #if CASE < 2
        KS_THREAD(b, 1) { if (smp_load_acquire(&y)) ks_assert(xchg(&x, 0) == 1); }
        #elif CASE < 4
        KS_THREAD(b, 1) { saw = smp_load_acquire(&y); WRITE_ONCE(x, 2); }
        KS_FINALLY() { ks_assert(!saw || x == 2); }
        #else
        KS_THREAD(b, 1) { WRITE_ONCE(y, 1); smp_mb(); WRITE_ONCE(x, 2); }
        KS_FINALLY() { ks_assert(x == 2 || y == 2); }
        #endif";
    for shape in 0..3 {
        says(
            &fails(FailureKind::Assertion, check(text, 2 * shape)),
            &["a: no barrier or dependency orders line 4 before line 4"],
        );
        check(text, 2 * shape + 1).unwrap();
    }
}

#[test]
fn a_spin_that_gives_up_is_followed_to_its_end() {
    let text = "
        static int flag, data, copy;
        KS_THREAD(writer, 0) { data = 1; smp_store_release(&flag, 1); }
        KS_THREAD(reader, 1) {
            int turn;
            for (turn = 0; turn < 5 && !smp_load_acquire(&flag); turn++) cpu_relax();
            if (turn < 5 || CASE) copy = data;
        }
        KS_WAIT_FREE(reader, 5);";
    check(text, 0).unwrap();
    fails(FailureKind::Race, check(text, 1));
}

#[test]
fn a_thread_may_wait_for_its_own_interrupt_unless_it_masks_it() {
    let text = "
        static DECLARE_WAIT_QUEUE_HEAD(queue); static int done;
        KS_THREAD(t, 0) {
            if (CASE == 2) local_irq_disable();
            if (CASE == 0) wait_event(queue, READ_ONCE(done)); else while (!READ_ONCE(done)) cpu_relax();
            local_irq_enable();
        }
        KS_IRQ(h, t) { WRITE_ONCE(done, 1); wake_up(&queue); }";
    check(text, 0).unwrap();
    check(text, 1).unwrap();
    fails(FailureKind::Deadlock, check(text, 2));
}

#[test]
fn an_interrupt_can_tear_a_copy() {
    let text = "
        static long from[2] = { 1, 1 }, to[3];
        KS_THREAD(t, 0) { memcpy(to, from, sizeof(from)); memmove(to + 1, to, 2 * sizeof(long)); }
        KS_NMI(h, t) { ks_assert(CASE || to[0] == to[1]); }
        KS_FINALLY() { ks_assert(to[2] == 1 && memcmp(to, from, 16) == 0); }";
    fails(FailureKind::Assertion, check(text, 0));
    check(text, 1).unwrap();
}

#[test]
fn only_some_primitives_are_full_barriers() {
    let text = "
        static atomic_t flag[2]; static int seen[2];
        static void side(int me) {
            if (CASE == 1) atomic_inc(&flag[me]); else atomic_set(&flag[me], 1);
            if (CASE == 2) synchronize_rcu(); else smp_mb__after_atomic();
            seen[me] = atomic_read(&flag[!me]);
        }
        KS_THREAD(a, 0) { side(0); }
        KS_THREAD(b, 1) { side(1); }
        KS_FINALLY() { ks_assert(seen[0] || seen[1]); }";
    fails(FailureKind::Assertion, check(text, 0));
    check(text, 1).unwrap();
    check(text, 2).unwrap();
}

#[test]
fn part_of_an_atomic_races_with_it_or_is_refused() {
    let text = "
        static union { u32 whole; u16 half[2]; } word;
        KS_THREAD(a, 0) { WRITE_ONCE(word.whole, 1); }
        KS_THREAD(b, 1) { if (CASE) WRITE_ONCE(word.half[1], 1); else word.half[1] = 1; }";
    fails(FailureKind::Race, check(text, 0));
    says(
        &fails(FailureKind::Build, check(text, 1)),
        &["different sizes"],
    );
}
