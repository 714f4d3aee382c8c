//! RCU callbacks, work items and `irq_work` run whenever Linux might run them.

use kslots_check::FailureKind::{Assertion, BadAccess, Deadlock, Misuse, Race};

use crate::c_files::{check, model};
use crate::stand_ins::cases;
use crate::{fails, says};

#[test]
fn what_is_given_to_rcu_lasts_only_as_long_as_a_reader() {
    let text = "
        struct item { struct rcu_head rcu; int value; };
        KS_THREAD(t, 0) {
            struct item *item = kzalloc(sizeof(*item), GFP_KERNEL), *none = NULL;
            kfree_rcu(none, rcu);
            rcu_read_lock();
            kfree_rcu(item, rcu);
            if (CASE == 1) rcu_read_unlock();
            ks_assert(!item->value);
            if (CASE != 1) rcu_read_unlock();
        }";
    cases(text, &[(Race, "RCU callback of t frees heap0")]);
}

#[test]
fn an_rcu_callback_is_a_softirq_that_only_rcu_barrier_waits_for() {
    let text = "
        static struct rcu_head head; static int count, queued;
        static void callback(struct rcu_head *head) { ks_assert(in_serving_softirq()); count++; if (CASE == 2) msleep(1); }
        KS_THREAD(a, 0) { count++; call_rcu(&head, callback); smp_store_release(&queued, 1); }
        KS_THREAD(b, 1) {
            smp_cond_load_acquire(&queued, VAL);
            if (CASE == 1) synchronize_rcu(); else rcu_barrier();
            ks_assert(count == 2);
        }";
    cases(
        text,
        &[(Race, "count"), (Misuse, "RCU callback of a may sleep")],
    );
}

#[test]
fn a_callback_shares_its_cpu_with_the_thread_that_queued_it() {
    let text = "
        static struct rcu_head head; static DEFINE_PER_CPU(int, count);
        static void callback(struct rcu_head *head) { __this_cpu_inc(count); }
        KS_THREAD(t, 1) { call_rcu(&head, callback); if (!CASE) local_bh_disable(); __this_cpu_inc(count); if (!CASE) local_bh_enable(); }
        KS_FINALLY() { ks_assert(per_cpu(count, 1) == 2); }";
    cases(text, &[(Race, "count@cpu1")]);
}

#[test]
fn work_runs_beside_its_caller_until_it_is_flushed() {
    let text = "
        struct job { struct work_struct work; int runs; };
        static void run(struct work_struct *work) { msleep(1); if (CASE != 2) container_of(work, struct job, work)->runs++; }
        KS_THREAD(t, 0) {
            struct job *job = kzalloc(sizeof(*job), GFP_KERNEL);
            int runs = 1;
            INIT_WORK(&job->work, run);
            ks_assert(schedule_work(&job->work));
            if (!CASE && schedule_work(&job->work)) { runs++; ks_reached(\"twice\"); } else ks_reached(\"once\");
            if (CASE == 0) flush_work(&job->work);
            if (CASE != 2) ks_assert(job->runs == runs || CASE);
            if (CASE != 1) kfree(job);
        }
        KS_REQUIRE(\"once\"); KS_REQUIRE(\"twice\");";
    cases(
        text,
        &[(Race, "work of t"), (BadAccess, "work of t uses heap0")],
    );
}

#[test]
fn work_may_poll_by_queueing_itself_and_may_free_itself() {
    let text = "
        static int ready, done;
        static void poll(struct work_struct *work) {
            if (!READ_ONCE(ready)) return (void)schedule_delayed_work(to_delayed_work(work), HZ);
            kfree(work);
            done = 1;
        }
        KS_THREAD(t, 0) {
            struct delayed_work *work = kmalloc(sizeof(*work), GFP_KERNEL);
            INIT_DELAYED_WORK(work, poll);
            schedule_delayed_work(work, 0);
            WRITE_ONCE(ready, !CASE);
        }
        KS_FINALLY() { ks_assert(done); }";
    cases(text, &[(Deadlock, "work of t spins")]);
}

const IRQ_WORK: &str = "
    static int runs; static DEFINE_SPINLOCK(lock);
    static void run(struct irq_work *work) {
        ks_assert(in_hardirq() && !in_nmi());
        spin_lock(&lock); runs++; spin_unlock(&lock);
        if (CASE == 4) kfree(work);
    }
    KS_THREAD(t, 0) {
        struct irq_work *work = kmalloc(sizeof(*work), GFP_KERNEL);
        init_irq_work(work, run);
        local_irq_disable();
        ks_assert(irq_work_queue(work) && !irq_work_queue(work) && !runs);
        local_irq_enable();
        if (CASE == 1) ks_assert(runs);
        if (CASE == 2) { spin_lock(&lock); spin_unlock(&lock); }
        if (CASE != 3) irq_work_sync(work);
        kfree(work);
    }
    KS_FINALLY() { ks_assert(runs == 1); }";

#[test]
fn an_irq_work_interrupts_its_caller_at_any_later_step() {
    let failures = [
        (Assertion, "runs is false"),
        (Deadlock, "irq_work in t waits for the lock"),
        (
            BadAccess,
            "irq_work in t uses heap0.flags after it was freed",
        ),
        (
            BadAccess,
            "irq_work in t uses heap0.flags after it was freed",
        ),
    ];
    cases(IRQ_WORK, &failures);
}

#[test]
fn a_token_replays_threads_and_events_that_no_one_declared() {
    let text = "
        static struct irq_work kick; static struct work_struct work; static int data;
        static void run(struct work_struct *work) { data++; }
        static void start(struct irq_work *kick) { schedule_work(&work); }
        KS_THREAD(t, 0) { INIT_WORK(&work, run); init_irq_work(&kick, start); irq_work_queue(&kick); data++; }";
    let failure = fails(Race, check(text, 0));
    let token = failure.replay().unwrap();
    let again = fails(Race, model(text, 0).unwrap().replay(token).check());
    assert_eq!(again.replay(), Some(token));
    says(&again, &["irq_work in t", "work of t reads data"]);
}

#[test]
fn a_lock_that_an_interrupt_takes_is_held_only_with_that_interrupt_off() {
    let text = "
        static struct rcu_head head; static DEFINE_SPINLOCK(soft); static DEFINE_SPINLOCK(hard);
        static void callback(struct rcu_head *head) { spin_lock(&soft); spin_unlock(&soft); }
        KS_THREAD(a, 0) {
            call_rcu(&head, callback);
            if (CASE == 1) { spin_lock(&soft); spin_unlock(&soft); }
            spin_lock_bh(&soft); spin_unlock_bh(&soft);
            spin_lock_irq(&hard);
            if (CASE == 2) local_irq_enable();
            spin_unlock_irq(&hard);
        }
        KS_THREAD(b, 1) {}
        KS_IRQ(tick, b) { spin_lock(&hard); spin_unlock(&hard); }";
    cases(
        text,
        &[(Deadlock, "with softirqs on"), (Deadlock, "with IRQs on")],
    );
}

#[test]
fn a_callback_strikes_a_task_that_has_only_preemption_off() {
    let text = "
        static struct rcu_head head; static DEFINE_PER_CPU(int, count);
        static void callback(struct rcu_head *head) { __this_cpu_inc(count); }
        KS_THREAD(a, 0) {
            call_rcu(&head, callback);
            preempt_disable();
            if (CASE) __this_cpu_inc(count); else this_cpu_inc(count);
            preempt_enable();
        }
        KS_THREAD(b, 0) { local_bh_disable(); __this_cpu_inc(count); local_bh_enable(); }
        KS_FINALLY() { ks_assert(per_cpu(count, 0) == 3); }";
    cases(text, &[(Assertion, "== 3")]);
}
