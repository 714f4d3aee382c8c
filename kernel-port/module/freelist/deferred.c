// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Teardowns that end later: where one may begin, and what it logs while it waits. */

#include <kslots/freelist.h>
#include <linux/completion.h>
#include <linux/hrtimer.h>
#include <linux/string.h>
#include <linux/tracepoint.h>

#include "harness/nmi.h"
#include "suite.h"

#define CAPACITY 37
/* How long to wait for an interrupt, a probe or a line in the log. */
#define PATIENCE (30 * HZ)

#ifdef KS_HAVE_WQ_PERCPU
#define BOUND WQ_PERCPU
#else
#define BOUND 0
#endif

struct item {
	struct ks_freelist_node node;
};

/* A list that its teardown frees. */
struct doomed {
	struct ks_freelist *list;
	struct workqueue_struct *queue;
	struct ks_freelist_node *held[2];
	u32 nr_held;
	u32 released;
	atomic_t begun;
	/* The interrupt_context_level() in which it began. */
	unsigned int level;
	bool logged;
	struct completion done;
};

static void count_release(struct ks_freelist_node *node, void *context)
{
	struct doomed *d = context;

	WRITE_ONCE(d->released, d->released + 1);
}

static void free_list(void *context)
{
	struct doomed *d = context;

	/* Whatever still used it would trip over this. */
	memset(d->list, 0x6b, sizeof(*d->list));
	barrier_data(d->list);
	kfree(d->list);
	complete(&d->done);
}

/* On failure there is nothing to finish. */
static bool set_up(struct ks_test *t, struct doomed *d, u32 out)
{
	const struct ks_freelist_objects *objects = KS_FREELIST_OBJECTS(struct item, node);

	*d = (struct doomed){};
	init_completion(&d->done);
	d->list = kmalloc(sizeof(*d->list), GFP_KERNEL);
	/* Work wakes this CPU's own worker, which is seldom awake: that needs our run queue. */
	d->queue = alloc_workqueue("kslots", BOUND | WQ_HIGHPRI, 0);
	if (KS_EXPECT(t, d->list && d->queue) &&
	    KS_EXPECT_EQ(t, ks_freelist_init_inline(d->list, CAPACITY, objects, GFP_KERNEL), 0)) {
		d->nr_held = ks_freelist_get_batch(d->list, d->held, out);
		return true;
	}
	if (d->queue)
		destroy_workqueue(d->queue);
	kfree(d->list);
	return false;
}

/* Only the first call does anything. */
static void begin(void *context)
{
	struct doomed *d = context;

	if (atomic_xchg(&d->begun, 1))
		return;
	d->level = interrupt_context_level();
	ks_freelist_destroy_async(d->list, d->queue, count_release, free_list, d);
}

/* Waits for the end. No other call of begin() may be under way. */
static void finish(struct ks_test *t, struct doomed *d)
{
	begin(d);
	if (d->nr_held)
		KS_EXPECT_EQ(t, READ_ONCE(d->released), 0);
	while (d->nr_held)
		KS_EXPECT_EQ(t, ks_freelist_put(d->list, d->held[--d->nr_held]), 0);
	wait_for_completion(&d->done);
	destroy_workqueue(d->queue);
	KS_EXPECT_EQ(t, d->released, CAPACITY);
}

static void await_begun(struct ks_test *t, struct doomed *d, void (*provoke)(void))
{
	unsigned long deadline = jiffies + PATIENCE;

	while (!atomic_read(&d->begun) && time_before(jiffies, deadline)) {
		if (provoke)
			provoke();
		msleep(20);
	}
	KS_EXPECT(t, atomic_read(&d->begun));
}

struct alarm_clock {
	struct hrtimer timer;
	struct doomed d;
};

static enum hrtimer_restart on_timer(struct hrtimer *timer)
{
	begin(&container_of(timer, struct alarm_clock, timer)->d);
	return HRTIMER_NORESTART;
}

void ks_freelist_destroy_in_hardirq(struct ks_test *t)
{
	static struct alarm_clock clock;
	u32 out;

#ifdef KS_HAVE_HRTIMER_SETUP
	hrtimer_setup(&clock.timer, on_timer, CLOCK_MONOTONIC, HRTIMER_MODE_REL_HARD);
#else
	hrtimer_init(&clock.timer, CLOCK_MONOTONIC, HRTIMER_MODE_REL_HARD);
	clock.timer.function = on_timer;
#endif
	for (out = 0; out < 2 && set_up(t, &clock.d, out); out++) {
		hrtimer_start(&clock.timer, NSEC_PER_MSEC, HRTIMER_MODE_REL_HARD);
		await_begun(t, &clock.d, NULL);
		hrtimer_cancel(&clock.timer);
		finish(t, &clock.d);
		KS_EXPECT_EQ(t, clock.d.level, 2);
	}
}

static void provoke_nmi(void)
{
	local_irq_disable();
	ks_nmi_send(smp_processor_id());
	local_irq_enable();
	/* An NMI that comes from the cycle counter needs cycles. */
	mdelay(2);
}

void ks_freelist_destroy_in_nmi(struct ks_test *t)
{
	struct doomed d;
	int err = 0;
	u32 out;

	for (out = 0; out < 2 && !err && set_up(t, &d, out); out++) {
		err = ks_nmi_start(begin, &d);
		if (!err) {
			await_begun(t, &d, provoke_nmi);
			ks_nmi_stop();
		}
		finish(t, &d);
		if (err == -EOPNOTSUPP)
			ks_skip(t, "this machine has no NMI for us");
		else if (KS_EXPECT_EQ(t, err, 0))
			KS_EXPECT_EQ(t, d.level, 3);
	}
}

#ifdef KS_HAVE_TRACEPOINTS
struct hook {
	const char *name;
	void *probe;
	void *data;
	struct tracepoint *point;
};

static void match(struct tracepoint *point, void *context)
{
	struct hook *hook = context;

	if (!strcmp(point->name, hook->name))
		hook->point = point;
}

static bool attach(struct ks_test *t, struct hook *hook)
{
	for_each_kernel_tracepoint(match, hook);
	return KS_EXPECT(t, hook->point) &&
	       KS_EXPECT_EQ(t, tracepoint_probe_register(hook->point, hook->probe, hook->data), 0);
}

static void detach(struct hook *hook)
{
	tracepoint_probe_unregister(hook->point, hook->probe, hook->data);
	tracepoint_synchronize_unregister();
}

/* The scheduler calls this with its CPU's run queue locked. */
static void on_switch(void *d, bool preempt, struct task_struct *prev, struct task_struct *next,
		      unsigned int prev_state)
{
	begin(d);
}

void ks_freelist_destroy_in_scheduler(struct ks_test *t)
{
	struct doomed d;
	struct hook hook = { "sched_switch", on_switch, &d };
	u32 out;

	for (out = 0; out < 2 && set_up(t, &d, out); out++) {
		if (attach(t, &hook)) {
			await_begun(t, &d, NULL);
			detach(&hook);
		}
		finish(t, &d);
	}
}

/* @context is two lists, with one object out and with two. */
static void on_log(void *context, const char *text, size_t len)
{
	struct doomed *d = context;

	if (strnstr(text, ": 1 of its " __stringify(CAPACITY) " objects are still out", len))
		WRITE_ONCE(d[0].logged, true);
	if (strnstr(text, ": 2 of its " __stringify(CAPACITY) " objects are still out", len))
		WRITE_ONCE(d[1].logged, true);
}

struct waiters {
	struct work_struct work;
	struct doomed d[2];
};

static void destroy_the_first(struct work_struct *work)
{
	struct doomed *d = container_of(work, struct waiters, work)->d;

	ks_freelist_destroy(d->list, count_release, d);
	free_list(d);
}

/* Both kinds at once, since each takes a second. */
void ks_freelist_destroy_logs(struct ks_test *t)
{
	static struct waiters w;
	struct hook hook = { "console", on_log, w.d };
	unsigned long deadline = jiffies + PATIENCE;

	if (!set_up(t, &w.d[0], 1))
		return;
	if (set_up(t, &w.d[1], 2)) {
		if (attach(t, &hook)) {
			ks_note(t, "two warnings of objects that are still out should follow");
			atomic_set(&w.d[0].begun, 1);
			INIT_WORK(&w.work, destroy_the_first);
			queue_work(w.d[0].queue, &w.work);
			begin(&w.d[1]);
			while (!(READ_ONCE(w.d[0].logged) && READ_ONCE(w.d[1].logged)) &&
			       time_before(jiffies, deadline))
				msleep(20);
			detach(&hook);
			KS_EXPECT(t, w.d[0].logged);
			KS_EXPECT(t, w.d[1].logged);
		}
		finish(t, &w.d[1]);
	}
	finish(t, &w.d[0]);
}
#else
void ks_freelist_destroy_in_scheduler(struct ks_test *t)
{
	ks_skip(t, "this kernel has no tracepoints");
}

void ks_freelist_destroy_logs(struct ks_test *t)
{
	ks_skip(t, "this kernel has no tracepoints");
}
#endif
