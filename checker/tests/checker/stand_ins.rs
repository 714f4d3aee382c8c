//! The stand-in headers are no kinder than Linux, in contexts, wake-ups and lifetimes.

use kslots_check::FailureKind::{self, Assertion, BadAccess, Deadlock, Misuse, Race};

use crate::c_files::check;
use crate::{fails, says};

/// Case 0 passes, and each later one fails in its own way.
#[track_caller]
pub fn cases(text: &str, failures: &[(FailureKind, &str)]) {
    check(text, 0).unwrap();
    for (case, &(kind, message)) in (1..).zip(failures) {
        says(&fails(kind, check(text, case)), &[message]);
    }
}

const OBJECTS: &str = "static DEFINE_MUTEX(m); static DECLARE_WAIT_QUEUE_HEAD(q); \
    static struct rcu_head head; static struct work_struct work; static long *p, words[4]; \
    static void callback(struct rcu_head *head) {}";

#[test]
fn an_nmi_may_not_call_what_takes_a_lock() {
    for (call, name) in [
        ("wake_up(&q)", "wake_up()"),
        ("kmalloc(8, GFP_ATOMIC)", "the allocator"),
        ("kfree(NULL)", "kfree()"),
        ("call_rcu(&head, callback)", "call_rcu()"),
        ("schedule_work(&work)", "queue_work()"),
    ] {
        let text = format!(
            "{OBJECTS} static void run(struct work_struct *work) {{}}
            KS_THREAD(t, 0) {{ INIT_WORK(&work, run); }}
            KS_THREAD(u, 1) {{}}
            KS_NMI(n, u) {{ {call}; }}"
        );
        let message = format!("NMI n in u calls {name} in an NMI");
        says(&fails(Misuse, check(&text, 0)), &[&message, "user.c:5"]);
    }
}

#[test]
fn an_irq_may_wake_and_allocate_but_not_sleep() {
    let text = format!(
        "{OBJECTS} KS_THREAD(t, 0) {{}}
        KS_IRQ(i, t) {{
            wake_up(&q); call_rcu(&head, callback);
            kfree(kzalloc(8, CASE == 1 ? GFP_KERNEL : GFP_ATOMIC));
            if (CASE == 2) mutex_trylock(&m);
            if (CASE == 3) local_irq_enable();
            if (CASE == 4) kick_all_cpus_sync();
        }}"
    );
    let failures = [
        "may sleep in atomic context",
        "mutex_trylock() in an interrupt",
        "enables IRQs in a handler",
        "kick_all_cpus_sync() in an interrupt",
    ];
    cases(&text, &failures.map(|message| (Misuse, message)));
}

#[test]
fn each_broken_rule_of_a_primitive_is_named() {
    for (body, message) in [
        ("rcu_read_lock(); alloc_percpu(int);", "may sleep in atomic"),
        (
            "p = kvmalloc(8, GFP_KERNEL); preempt_disable(); kvfree(p);",
            "may sleep in atomic",
        ),
        ("kfree(kvmalloc(8, GFP_KERNEL));", "needs kvfree()"),
        ("kfree(alloc_percpu(int));", "needs free_percpu()"),
        (
            "local_bh_disable(); local_irq_disable(); local_bh_enable();",
            "softirqs with IRQs off",
        ),
        ("rcu_read_lock();", "ends with the RCU read lock held"),
        (
            "preempt_disable(); rcu_read_unlock();",
            "RCU read lock is not held",
        ),
        ("rcu_dereference(p);", "follows an RCU pointer unprotected"),
        (
            "rcu_dereference_protected(p, lockdep_is_held(&m));",
            "unprotected",
        ),
        (
            "rcu_read_lock(); call_rcu(&head, callback); call_rcu(&head, callback);",
            "queued already",
        ),
        ("lockdep_assert_held(&m);", "does not hold &m"),
        (
            "mutex_lock(&m); mutex_destroy(&m);",
            "destroys a locked mutex",
        ),
        (
            "DEFINE_WAIT(w); prepare_to_wait(&q, &w, TASK_KILLABLE);",
            "no finish_wait()",
        ),
        (
            "mutex_lock(&m); mutex_unlock(&m); DEFINE_WAIT(w); prepare_to_wait(&q, &w, TASK_KILLABLE); msleep(1);",
            "between prepare_to_wait() and schedule()",
        ),
        ("memcpy(words, words + 1, 16);", "ranges that overlap"),
    ] {
        let text = format!("{OBJECTS} KS_THREAD(t, 0) {{ {body} }}");
        says(&fails(Misuse, check(&text, 0)), &[message]);
    }
}

#[test]
fn memory_ends_where_its_object_does() {
    let text = "
        static char *gone(void) { char local = 0, *p = &local; return p; }
        KS_THREAD(t, 0) {
            char *heap = kmalloc(5, GFP_KERNEL), *none = kmalloc(0, GFP_KERNEL), stack[8], after[8];
            int last = 7;
            heap[4 + (CASE == 1)] = stack[last + (CASE == 2)] = after[0] = 1;
            if (CASE == 3) *none = 1;
            if (CASE == 4) *gone() = 1;
            ks_assert(none);
            kfree(none);
        }";
    let failures = [
        "outside any allocation",
        "live local",
        "null pointer",
        "live local",
    ];
    cases(text, &failures.map(|message| (BadAccess, message)));
}

#[test]
fn a_local_must_outlive_its_use_by_another_thread() {
    let text = "
        static int *lent, returned;
        KS_THREAD(owner, 0) {
            int answer = 0;
            smp_store_release(&lent, &answer);
            smp_cond_load_acquire(CASE ? &answer : &returned, VAL);
        }
        KS_THREAD(borrower, 1) {
            int *answer = smp_cond_load_acquire(&lent, VAL);
            WRITE_ONCE(*answer, 1);
            WRITE_ONCE(*answer, 2);
            smp_store_release(&returned, 1);
        }";
    cases(text, &[(Race, "answer of owner")]);
    let last_word = "
        static int *lent;
        KS_THREAD(owner, 0) { int done = 0; smp_store_release(&lent, &done); smp_cond_load_relaxed(&done, VAL); }
        KS_THREAD(borrower, 1) { int *done = smp_cond_load_acquire(&lent, VAL); WRITE_ONCE(*done, 1); }";
    check(last_word, 0).unwrap();
}

#[test]
fn only_its_holder_unlocks_and_only_a_spinlock_may_be_freed_by_the_next() {
    let text = "
        static struct { spinlock_t spin; struct mutex mutex; int users; } *shared;
        static void put(void) {
            bool last;
            if (CASE == 1) mutex_lock(&shared->mutex); else spin_lock(&shared->spin);
            last = !--shared->users;
            if (CASE == 1) mutex_unlock(&shared->mutex); else spin_unlock(&shared->spin);
            if (last) kfree(shared);
        }
        KS_SETUP() { shared = kzalloc(sizeof(*shared), GFP_KERNEL); shared->users = 2; mutex_init(&shared->mutex); mutex_lock(&shared->mutex); if (CASE != 2) mutex_unlock(&shared->mutex); }
        KS_THREAD(a, 0) { if (CASE == 2) mutex_unlock(&shared->mutex); put(); }
        KS_THREAD(b, 1) { put(); }";
    cases(
        text,
        &[
            (Race, "frees heap0"),
            (Misuse, "what another thread has locked"),
        ],
    );
}

#[test]
fn a_thread_that_can_migrate_must_pin_itself_to_rely_on_its_cpu() {
    let text = "
        KS_THREAD(t, 0) { raw_smp_processor_id(); migrate_disable(); if (CASE) migrate_enable(); smp_processor_id(); if (!CASE) migrate_enable(); }
        KS_MIGRATION(t, 1);";
    cases(text, &[(Misuse, "relies on its CPU while preemptible")]);
}

#[test]
fn an_interruptible_wake_up_leaves_other_sleepers_asleep() {
    let text = "
        static DECLARE_WAIT_QUEUE_HEAD(q); static int set;
        KS_THREAD(waker, 0) { WRITE_ONCE(set, 1); ks_assert(wake_up_interruptible_all(&q) == 0); }
        KS_THREAD(sleeper, 1) {
            if (CASE == 0) wait_event_interruptible(q, READ_ONCE(set));
            if (CASE == 1) wait_event_killable(q, READ_ONCE(set));
            if (CASE == 2) wait_event(q, READ_ONCE(set));
        }";
    cases(text, &[(Deadlock, "sleeper sleeps at"); 2]);
}

#[test]
fn a_sleep_may_end_for_no_reason_and_a_lost_wake_up_still_shows() {
    let text = "
        static DECLARE_WAIT_QUEUE_HEAD(q); static int set;
        KS_THREAD(waker, 0) { WRITE_ONCE(set, 1); wake_up_all(&q); }
        KS_THREAD(sleeper, 1) {
            DEFINE_WAIT(w);
            do {
                bool early = READ_ONCE(set);
                prepare_to_wait(&q, &w, TASK_INTERRUPTIBLE);
                if (CASE == 2 ? !early : !READ_ONCE(set)) schedule();
            } while (CASE != 1 && !READ_ONCE(set));
            finish_wait(&q, &w);
            ks_assert(READ_ONCE(set));
        }";
    cases(
        text,
        &[
            (Assertion, "wakes spuriously"),
            (Deadlock, "sleeper sleeps at"),
        ],
    );
}

#[test]
fn assigning_a_null_rcu_pointer_releases_nothing() {
    let text = "
        static int data, other, *pointer = &data;
        KS_THREAD(a, 0) { data = 1; if (CASE) rcu_assign_pointer(pointer, NULL); else rcu_assign_pointer(pointer, &other); }
        KS_THREAD(b, 1) { if (smp_load_acquire(&pointer) != &data) ks_assert(data); }";
    cases(text, &[(Race, "b reads data")]);
}

#[test]
fn zeros_are_no_mutex() {
    let text = "static struct mutex m;
        KS_THREAD(t, 0) { if (!CASE) mutex_init(&m); mutex_lock(&m); mutex_unlock(&m); }";
    cases(text, &[(Misuse, "before mutex_init()")]);
}

#[test]
fn a_thread_may_not_end_with_a_mutex_locked() {
    let text =
        "static DEFINE_MUTEX(m); KS_THREAD(t, 0) { mutex_lock(&m); if (!CASE) mutex_unlock(&m); }";
    cases(text, &[(Misuse, "t ends with m")]);
}

#[test]
fn a_far_overrun_is_named_by_what_comes_before_it() {
    let text = "
        static int table[4];
        KS_THREAD(t, 0) {
            int *small = kzalloc(16, GFP_KERNEL), past = 20;
            if (CASE == 1) small[100] = 1;
            if (CASE == 2) table[past] = 1;
        }";
    cases(
        text,
        &[(BadAccess, "uses heap0+400"), (BadAccess, "uses table")],
    );
}

#[test]
fn a_trace_has_the_read_that_an_interrupt_came_after() {
    let text = "static int x;
        KS_THREAD(t, 0) { int old = x;
            x = old + 1; }
        KS_IRQ(tick, t) { x += 10; }
        KS_FINALLY() { ks_assert(x == 11); }";
    let failure = fails(Assertion, check(text, 0));
    says(&failure, &["user.c:3", "user.c:4"]);
    assert!(failure.graph().is_none());
}
