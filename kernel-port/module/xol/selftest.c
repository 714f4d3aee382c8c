// SPDX-License-Identifier: GPL-2.0 OR MIT
/* One promise a case, each quick and harmless. */

#include <linux/completion.h>
#include <linux/delay.h>
#include <linux/kthread.h>

#include "suite.h"

#define BASE 0x7000UL

/* An area with no memory behind it, whose writes return *@context. */
static int write_nothing(void *context, unsigned long address, const void *insn, size_t len)
{
	return context ? *(int *)context : 0;
}

static bool build(struct ks_test *t, struct ks_xol *xol, u32 slots, u32 slot_size, int *error)
{
	struct ks_xol_area area = {
		.base = BASE,
		.size = (slots + 1) * slot_size,
		.slot_size = slot_size,
		.reserved = 1,
		.write = write_nothing,
		.context = error,
	};

	return KS_EXPECT_EQ(t, ks_xol_init(xol, &area, GFP_KERNEL), 0);
}

static int step(struct ks_xol *xol, u32 insn)
{
	unsigned long address;

	return ks_xol_try_acquire(xol, &insn, sizeof(insn), &address) ?:
	       ks_xol_release(xol, address);
}

static void the_example_runs(struct ks_test *t)
{
	KS_EXPECT_EQ(t, ks_xol_example(), 0);
}

static void hold_all(struct ks_test *t, u32 slots, u32 slot_size)
{
	unsigned long address;
	struct ks_xol xol;
	u32 i;

	if (!build(t, &xol, slots, slot_size, NULL))
		return;
	for (i = 0; i < slots && !t->failures; i++)
		KS_EXPECT_EQ(t, ks_xol_try_acquire(&xol, &i, sizeof(i), &address), 0);
	KS_EXPECT_EQ(t, ks_xol_try_acquire(&xol, &i, sizeof(i), &address), -EBUSY);
	for (i = 1; i <= slots && !t->failures; i++)
		KS_EXPECT_EQ(t, ks_xol_release(&xol, BASE + i * slot_size), 0);
	KS_EXPECT_EQ(t, ks_xol_free_estimate(&xol), slots);
	ks_xol_destroy(&xol);
}

static void one_cpu_can_hold_every_slot(struct ks_test *t)
{
	hold_all(t, 31, 128);
	hold_all(t, 1023, 4);
	hold_all(t, 700, 24);
}

static void only_a_completed_write_is_reused(struct ks_test *t)
{
	struct ks_xol xol;
	int error = 0;

	if (!build(t, &xol, 1, 4, &error))
		return;
	KS_EXPECT_EQ(t, step(&xol, 0) ?: step(&xol, 0), 0);
	KS_EXPECT_EQ(t, ks_xol_read_counts(&xol).writes, 1);
	error = -EFAULT;
	KS_EXPECT_EQ(t, step(&xol, 1), -EFAULT);
	KS_EXPECT_EQ(t, step(&xol, 0), -EFAULT);
	error = 0;
	KS_EXPECT_EQ(t, step(&xol, 0), 0);
	ks_xol_invalidate(&xol);
	KS_EXPECT_EQ(t, step(&xol, 0), 0);
	KS_EXPECT_EQ(t, ks_xol_read_counts(&xol).writes, 3);
	KS_EXPECT_EQ(t, ks_xol_read_counts(&xol).hits, 1);
	ks_xol_destroy(&xol);
}

static void no_instruction_may_pass_the_longest_stated(struct ks_test *t)
{
	struct ks_xol_area area = { .size = 256, .slot_size = 128, .write = write_nothing };
	unsigned long address;
	struct ks_xol xol;
	u8 insn[25] = {};

	area.max_len = 129;
	KS_EXPECT_EQ(t, ks_xol_init(&xol, &area, GFP_KERNEL), -EINVAL);
	area.max_len = 24;
	if (!KS_EXPECT_EQ(t, ks_xol_init(&xol, &area, GFP_KERNEL), 0))
		return;
	KS_EXPECT_EQ(t, ks_xol_try_acquire(&xol, insn, 25, &address), -EINVAL);
	KS_EXPECT_EQ(t, ks_xol_try_acquire(&xol, insn, 24, &address), 0);
	ks_xol_destroy(&xol);
}

static void bad_calls_are_refused(struct ks_test *t)
{
	struct ks_xol_area area = { .size = PAGE_SIZE, .slot_size = 4 };
	unsigned long address;
	struct ks_xol xol;
	u64 insn = 0;

	KS_EXPECT_EQ(t, ks_xol_init(&xol, &area, GFP_KERNEL), -EINVAL);
	ks_xol_destroy(&xol);
	if (!build(t, &xol, 2, 4, NULL))
		return;
	KS_EXPECT_EQ(t, ks_xol_try_acquire(&xol, &insn, 0, &address), -EINVAL);
	KS_EXPECT_EQ(t, ks_xol_acquire(&xol, &insn, 5, &address), -EINVAL);
	KS_EXPECT_EQ(t, ks_xol_release(&xol, BASE), -EINVAL);
	KS_EXPECT_EQ(t, ks_xol_release(&xol, BASE + 5), -EINVAL);
	KS_EXPECT_EQ(t, ks_xol_release(&xol, BASE + 12), -EINVAL);
	KS_EXPECT_EQ(t, ks_xol_release(&xol, BASE + 4), -EALREADY);
	KS_EXPECT_EQ(t, ks_xol_free_estimate(&xol), 2);
	ks_xol_destroy(&xol);
	KS_EXPECT_EQ(t, step(&xol, 0), -EINVAL);
	KS_EXPECT_EQ(t, ks_xol_release(&xol, BASE + 4), -EINVAL);
}

struct waiter {
	struct ks_xol xol;
	struct completion done;
	unsigned long address;
	int result;
};

static int wait_for_slot(void *data)
{
	struct waiter *waiter = data;

	allow_signal(SIGKILL);
	waiter->result = ks_xol_acquire(&waiter->xol, "w", 1, &waiter->address);
	complete(&waiter->done);
	return 0;
}

/* With the only slot held, has @disturb end a task's sleep, with this @result. */
static void end_wait(struct ks_test *t, int result,
		     void (*disturb)(struct waiter *waiter, struct task_struct *task))
{
	struct task_struct *task;
	struct waiter waiter;
	unsigned long held;

	if (!build(t, &waiter.xol, 1, 4, NULL))
		return;
	init_completion(&waiter.done);
	KS_EXPECT_EQ(t, ks_xol_acquire(&waiter.xol, "h", 1, &held), 0);
	KS_EXPECT_EQ(t, ks_xol_acquire_timeout(&waiter.xol, "t", 1, 2, &held), -ETIMEDOUT);
	task = kthread_create(wait_for_slot, &waiter, "kslots/waiter");
	if (KS_EXPECT(t, !IS_ERR(task))) {
		get_task_struct(task);
		wake_up_process(task);
		while (ks_xol_read_counts(&waiter.xol).waits < 2)
			msleep(20);
		msleep(20);
		KS_EXPECT(t, !completion_done(&waiter.done));
		disturb(&waiter, task);
		if (!KS_EXPECT(t, wait_for_completion_timeout(&waiter.done, 20 * HZ))) {
			send_sig(SIGKILL, task, 1);
			ks_xol_release(&waiter.xol, held);
		}
		kthread_stop(task);
		put_task_struct(task);
		KS_EXPECT_EQ(t, waiter.result, result);
		/* The slot outlives whichever task took it. */
		KS_EXPECT_EQ(t, ks_xol_release(&waiter.xol, held), 0);
	}
	ks_xol_destroy(&waiter.xol);
}

static void release(struct waiter *waiter, struct task_struct *task)
{
	ks_xol_release(&waiter->xol, BASE + 4);
}

static void release_masked(struct waiter *waiter, struct task_struct *task)
{
	local_irq_disable();
	release(waiter, task);
	local_irq_enable();
}

/* As a probe inside wake_up() would. On PREEMPT_RT, nothing shows that the lock is held. */
static void release_under_lock(struct waiter *waiter, struct task_struct *task)
{
	spin_lock_irq(&waiter->xol.waiters.queue.lock);
	release(waiter, task);
	spin_unlock_irq(&waiter->xol.waiters.queue.lock);
}

static void release_under_raw_lock(struct waiter *waiter, struct task_struct *task)
{
	static DEFINE_RAW_SPINLOCK(lock);

	raw_spin_lock(&lock);
	release(waiter, task);
	raw_spin_unlock(&lock);
}

static void kill(struct waiter *waiter, struct task_struct *task)
{
	send_sig(SIGKILL, task, 1);
}

static void a_release_wakes_a_waiter(struct ks_test *t)
{
	end_wait(t, 0, release);
}

static void a_release_with_irqs_off_wakes_a_waiter(struct ks_test *t)
{
	end_wait(t, 0, release_masked);
}

static void a_release_under_the_queues_lock_wakes_a_waiter(struct ks_test *t)
{
	end_wait(t, 0, release_under_lock);
}

static void a_release_under_a_raw_lock_wakes_a_waiter(struct ks_test *t)
{
	end_wait(t, 0, release_under_raw_lock);
}

static void a_wait_is_killable(struct ks_test *t)
{
	end_wait(t, -EINTR, kill);
}

const struct ks_case ks_xol_selftests[] = {
	KS_CASE(the_example_runs),
	KS_CASE(one_cpu_can_hold_every_slot),
	KS_CASE(only_a_completed_write_is_reused),
	KS_CASE(no_instruction_may_pass_the_longest_stated),
	KS_CASE(bad_calls_are_refused),
	KS_CASE(a_release_wakes_a_waiter),
	KS_CASE(a_release_with_irqs_off_wakes_a_waiter),
	KS_CASE(a_release_under_the_queues_lock_wakes_a_waiter),
	KS_CASE(a_release_under_a_raw_lock_wakes_a_waiter),
	KS_CASE(a_wait_is_killable),
	{ "a_release_from_an_ftrace_callback_does_not_recurse", ks_xol_release_in_tracer },
	{ "destroy_waits_only_for_work_that_was_queued", ks_xol_destroy_syncs },
	{ "a_first_wait_interrupts_only_cpus_that_have_released", ks_xol_first_wait_interrupts },
	{}
};
