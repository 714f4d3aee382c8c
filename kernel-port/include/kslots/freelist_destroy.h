/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Destroying a freelist. Include <kslots/freelist.h>. */
#ifndef _KSLOTS_FREELIST_DESTROY_H
#define _KSLOTS_FREELIST_DESTROY_H

#ifndef _KSLOTS_FREELIST_H
#error "include <kslots/freelist.h>"
#endif

#include <linux/container_of.h>
#include <linux/delay.h>
#include <linux/irq_work.h>
#include <linux/jiffies.h>
#include <linux/minmax.h>
#include <linux/printk.h>
#include <linux/rcupdate.h>
#include <linux/workqueue.h>

/* The longest that teardown waits between two looks for the last objects. */
#define __KS_FREELIST_MAX_POLL_MS	128
/* It logs once it has waited for the first of these, and then ever more seldom. */
#define __KS_FREELIST_FIRST_LOG_MS	1000
#define __KS_FREELIST_MAX_LOG_MS	120000

static inline bool __ks_freelist_try_destroy(struct ks_freelist *fl, ks_freelist_release_fn release,
					     void *context, bool may_sleep)
{
	struct ks_freelist_node *node;
	u32 cpu;

	for (cpu = 0; cpu < fl->shards.count; cpu++) {
		while ((node = __ks_shards_borrow_from(&fl->shards, cpu))) {
			/* A double put must not count the object twice. */
			__ks_shards_retire(node);
			__ks_maybe_resched(may_sleep, fl->teardown.collected++);
		}
	}
	if (fl->teardown.collected < fl->added)
		return false;
	__ks_freelist_free(fl, release, context, may_sleep);
	return true;
}

/* Returns the milliseconds until the next look, and now and then says what it is waiting for. */
static inline unsigned int __ks_freelist_next_poll(struct ks_freelist *fl)
{
	struct __ks_freelist_teardown *teardown = &fl->teardown;
	unsigned int patience = teardown->patience_ms ?: __KS_FREELIST_FIRST_LOG_MS;

	if (teardown->waited_ms >= patience) {
		pr_warn("kslots: destroying a freelist: %u of its %u objects are still out\n",
			(u32)fl->added - teardown->collected, (u32)fl->added);
		teardown->waited_ms = 0;
		teardown->patience_ms = min_t(unsigned int, 2 * patience, __KS_FREELIST_MAX_LOG_MS);
	}
	teardown->poll_ms = min_t(unsigned int, 2 * teardown->poll_ms ?: 1,
				  __KS_FREELIST_MAX_POLL_MS);
	teardown->waited_ms += teardown->poll_ms;
	return teardown->poll_ms;
}

/**
 * ks_freelist_try_destroy - destroy a list if all its objects are back
 * @fl: the list. From the first call on, only ks_freelist_put() and, one at a
 *	time, the destroy calls may use it.
 * @release: optional; called once for each object, and may free one that the
 *	caller owns
 * @context: passed to @release
 *
 * Collects the objects that are back. None is released until all are, because
 * a put that is under way may still look at another object's node.
 *
 * Context: Any in which kvfree() and @release may be called.
 * Return: true if @fl is destroyed; false if some object is still out.
 */
static inline __must_check bool
ks_freelist_try_destroy(struct ks_freelist *fl, ks_freelist_release_fn release, void *context)
{
	return __ks_freelist_try_destroy(fl, release, context, false);
}

/**
 * ks_freelist_destroy - destroy a list, sleeping until its objects are back
 * @fl: as for ks_freelist_try_destroy()
 * @release: likewise
 * @context: likewise
 *
 * It polls, because a put signals nothing: that keeps a put to one store. After
 * a second it logs how many objects are out. If one may never come back, use
 * ks_freelist_force_destroy().
 *
 * Context: Process context. May sleep.
 */
static inline void
ks_freelist_destroy(struct ks_freelist *fl, ks_freelist_release_fn release, void *context)
{
	while (!__ks_freelist_try_destroy(fl, release, context, true))
		msleep(__ks_freelist_next_poll(fl));
}

/**
 * ks_freelist_force_destroy - destroy a list at once, with the objects that are out
 * @fl: the list. Every get and put has returned, and no holder will run again:
 *	say, the probes are unregistered and a grace period has passed. It may
 *	follow a ks_freelist_try_destroy() that returned false.
 * @release: optional; called once for each object, whether it is out or not
 * @context: passed to @release
 *
 * This is the teardown for entry and exit tracing, where an exit may never come.
 *
 * Context: Any in which kvfree() and @release may be called, such as an RCU callback.
 * Return: how many objects were out.
 */
static inline u32
ks_freelist_force_destroy(struct ks_freelist *fl, ks_freelist_release_fn release, void *context)
{
	u32 out = fl->added - fl->teardown.collected - ks_freelist_free_estimate(fl);

	__ks_freelist_free(fl, release, context, false);
	return out;
}

static inline void __ks_freelist_destroy_work(struct work_struct *work)
{
	struct ks_freelist *fl = container_of(to_delayed_work(work), struct ks_freelist,
					      teardown.work);
	struct __ks_freelist_teardown *teardown = &fl->teardown;

	if (!__ks_freelist_try_destroy(fl, teardown->release, teardown->context, true)) {
		queue_delayed_work(teardown->queue, &teardown->work,
				   msecs_to_jiffies(__ks_freelist_next_poll(fl)));
		return;
	}
	/*
	 * @done may free the irq_work, which Linux still uses after queueing it and
	 * after running it, both times with preemption off. irq_work_sync() waits
	 * only for the busy flag, and PREEMPT_RT reads the work after clearing that.
	 */
	synchronize_rcu();
	if (teardown->done)
		teardown->done(teardown->context);
}

static inline void __ks_freelist_destroy_start(struct irq_work *start)
{
	struct __ks_freelist_teardown *teardown =
		container_of(start, struct __ks_freelist_teardown, start);

	INIT_DELAYED_WORK(&teardown->work, __ks_freelist_destroy_work);
	queue_delayed_work(teardown->queue, &teardown->work, 0);
}

/**
 * ks_freelist_destroy_async - destroy a list once its objects are back
 * @fl: as for ks_freelist_try_destroy(). It must stay valid until @done, and
 *	no other destroy call may follow.
 * @queue: the workqueue that collects the objects and runs the callbacks. It
 *	must last until @done.
 * @release: as for ks_freelist_try_destroy()
 * @done: optional; called last, after an RCU grace period, and may free the
 *	memory that holds @fl
 * @context: passed to both callbacks
 *
 * It logs as ks_freelist_destroy() does. The work's code is in the caller's
 * module. Before that unloads, wait for @done, and then flush or destroy @queue.
 *
 * Context: Any. Queueing work may wake a worker, which would deadlock under a
 * run-queue lock, so an irq_work does that.
 */
static inline void
ks_freelist_destroy_async(struct ks_freelist *fl, struct workqueue_struct *queue,
			  ks_freelist_release_fn release, ks_freelist_done_fn done, void *context)
{
	struct __ks_freelist_teardown *teardown = &fl->teardown;

	teardown->release = release;
	teardown->done = done;
	teardown->context = context;
	teardown->queue = queue;
	/* Hard, so that a grace period waits for it on PREEMPT_RT too. */
	teardown->start = IRQ_WORK_INIT_HARD(__ks_freelist_destroy_start);
	irq_work_queue(&teardown->start);
}

#endif /* _KSLOTS_FREELIST_DESTROY_H */
