// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Self-tests that see, and re-enter, what the header calls. */

#include <linux/delay.h>
#include <linux/ftrace.h>
#include <linux/irq_work.h>
#include <linux/kthread.h>

/* ftrace cannot see into irq_work.c. */
static unsigned int syncs;
#define irq_work_sync(work) (syncs++, irq_work_sync(work))

#include "suite.h"

#define SLOTS 16

static struct ks_xol xol;
static unsigned long held[SLOTS];
static unsigned int nr_held;

static bool build(struct ks_test *t)
{
	static u32 slots[SLOTS];
	struct ks_xol_area area = {
		.base = (unsigned long)slots,
		.size = sizeof(slots),
		.slot_size = sizeof(*slots),
		.write = ks_xol_write_data,
	};

	nr_held = 0;
	return KS_EXPECT_EQ(t, ks_xol_init(&xol, &area, GFP_KERNEL), 0);
}

static void hold_all(void)
{
	while (nr_held < SLOTS && !ks_xol_try_acquire(&xol, "h", 1, &held[nr_held]))
		nr_held++;
}

static __always_inline void release_one(void)
{
	if (nr_held)
		ks_xol_release(&xol, held[--nr_held]);
}

static int wait_for_slot(void *done)
{
	unsigned long address;
	int err = ks_xol_acquire_timeout(&xol, "w", 1, 60 * HZ, &address);

	complete(done);
	return err;
}

/* Holds every slot, and expects @release to wake a task that then waits. */
static void wake_a_waiter(struct ks_test *t, void (*release)(void))
{
	DECLARE_COMPLETION_ONSTACK(done);
	struct task_struct *task;

	hold_all();
	task = kthread_create(wait_for_slot, &done, "kslots/waiter");
	if (!KS_EXPECT(t, !IS_ERR(task)))
		return;
	get_task_struct(task);
	wake_up_process(task);
	while (!wq_has_sleeper(&xol.waiters.queue) && !completion_done(&done))
		msleep(20);
	release();
	KS_EXPECT(t, wait_for_completion_timeout(&done, 20 * HZ));
	KS_EXPECT_EQ(t, kthread_stop(task), 0);
	put_task_struct(task);
}

static void release_masked(void)
{
	local_irq_disable();
	release_one();
	local_irq_enable();
}

void ks_xol_destroy_syncs(struct ks_test *t)
{
	syncs = 0;
	if (!build(t))
		return;
	hold_all();
	release_masked();
	ks_xol_destroy(&xol);
	KS_EXPECT_EQ(t, syncs, 0);

	syncs = 0;
	if (!build(t))
		return;
	wake_a_waiter(t, release_masked);
	ks_xol_destroy(&xol);
	KS_EXPECT_EQ(t, syncs, 1);
}

#ifdef KS_HAVE_FTRACE_FILTER

/* The task whose calls count, or NULL. */
static struct task_struct *traced;
static bool releasing;
static unsigned int calls, depth, deepest;

static void notrace callback(unsigned long ip, unsigned long parent_ip, struct ftrace_ops *op,
			     struct ftrace_regs *regs)
{
	if (current != READ_ONCE(traced) || !in_task())
		return;
	calls++;
	depth++;
	deepest = max(deepest, depth);
	if (releasing)
		release_one();
	depth--;
}

/* Runs @body on a new allocator, with the callback on the functions that match these @names. */
static void with_tracer(struct ks_test *t, const char *const *names, void (*body)(struct ks_test *))
{
	static struct ftrace_ops ops;
	char name[64];
	int err = 0;

	/* With none of ftrace's guards against recursion, which would hide ours. */
	ops = (struct ftrace_ops){ .func = callback };
	for (; *names && !err; names++)
		err = ftrace_set_filter(&ops, name, strscpy(name, *names, sizeof(name)), 0);
	if (KS_EXPECT_EQ(t, err ?: register_ftrace_function(&ops), 0)) {
		if (build(t))
			body(t);
		unregister_ftrace_function(&ops);
		ks_xol_destroy(&xol);
	}
	ftrace_free_filter(&ops);
}

/* How many of the traced functions this task calls in @action. */
static unsigned int count_calls(void (*action)(void))
{
	calls = 0;
	deepest = 0;
	WRITE_ONCE(traced, current);
	action();
	WRITE_ONCE(traced, NULL);
	return calls;
}

static void nap(void)
{
	msleep(20);
}

static void release_from_callback(void)
{
	releasing = true;
	count_calls(nap);
	releasing = false;
}

static void check_depth(struct ks_test *t)
{
	wake_a_waiter(t, release_from_callback);
	ks_note(t, "the callback ran %u deep", deepest);
	KS_EXPECT(t, deepest <= 3);
	/* Or the release called nothing that is traced here, as it may not on PREEMPT_RT. */
	KS_EXPECT(t, deepest >= (IS_ENABLED(CONFIG_PREEMPT_RT) ? 1 : 2));
}

void ks_xol_release_in_tracer(struct ks_test *t)
{
	static const char *const names[] = { "msleep", "__wake_up", "arch_irq_work_raise", NULL };

	with_tracer(t, names, check_depth);
}

static void time_out(void)
{
	unsigned long address;

	WARN_ON(ks_xol_acquire_timeout(&xol, "t", 1, 1, &address) != -ETIMEDOUT);
}

static void check_no_release(struct ks_test *t)
{
	hold_all();
	KS_EXPECT_EQ(t, count_calls(time_out), 0);
}

static void check_one_release(struct ks_test *t)
{
	hold_all();
	release_one();
	hold_all();
	KS_EXPECT_EQ(t, count_calls(time_out), 1);
	KS_EXPECT_EQ(t, count_calls(time_out), 0);
}

void ks_xol_first_wait_interrupts(struct ks_test *t)
{
	static const char *const names[] = {
		"smp_call_function", "smp_call_function_many", "smp_call_function_single",
		"on_each_cpu_cond_mask", "kick_all_cpus_sync", NULL,
	};

	with_tracer(t, names, check_no_release);
	with_tracer(t, names, check_one_release);
}

#else

void ks_xol_release_in_tracer(struct ks_test *t)
{
	ks_skip(t, "this kernel has no dynamic ftrace for modules");
}

void ks_xol_first_wait_interrupts(struct ks_test *t)
{
	ks_xol_release_in_tracer(t);
}

#endif
