/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Sleeping until an XOL slot is free, at almost no cost to a release until
 * somebody first does. Internal: include <kslots/xol.h>.
 *
 * A release frees its slot and looks for sleepers; a waiter counts itself and
 * looks for a slot. Each needs smp_mb() in between, which would double the cost
 * of a release. So releases skip theirs until the first waiter arms them, for
 * good, and makes up for it with an interrupt. A CPU's first release fences all the
 * same, and says that later ones may not, so a CPU that has made none is spared:
 *
 *           its first release           the first wait, which interrupts it
 *     NEW ---------------------> LIGHT ------------------------------------> ARMED
 *      '------------------------------------------------------------------> SPARED
 *                                       the first wait
 *
 * Each release wakes one sleeper, who always looks again before it gives up. It
 * leaves the queue first: otherwise it could absorb a second wake-up while it
 * takes the slot of the first. A waiter can sleep through a release only if it
 * stalls while a multiple of 2^32 others are made.
 */
#ifndef _KSLOTS_XOL_WAITERS_H
#define _KSLOTS_XOL_WAITERS_H

#include <linux/atomic.h>
#include <linux/cache.h>
#include <linux/container_of.h>
#include <linux/irq_work.h>
#include <linux/irqflags.h>
#include <linux/limits.h>
#include <linux/preempt.h>
#include <linux/sched.h>
#include <linux/sched/signal.h>
#include <linux/smp.h>
#include <linux/wait.h>

/* A CPU's modes. Its releases fence in all but LIGHT. */
#define __KS_XOL_NEW		0
#define __KS_XOL_LIGHT		1
#define __KS_XOL_ARMED		2
#define __KS_XOL_SPARED		3

/* The states of the irq_work. */
#define __KS_XOL_NEVER_QUEUED	0
#define __KS_XOL_QUEUED		1
#define __KS_XOL_IDLE		2

struct __ks_xol_waiters {
	u32 *modes;
	u32 cpus;

	/* Padded by hand, since kmalloc() need not honour an alignment. */
	u8 before[SMP_CACHE_BYTES];
	atomic64_t sleepers;
	atomic64_t waits;
	u32 wakes;		/* changes with each release that finds a sleeper */
	u32 work_state;
	u32 armed;		/* no release that skipped its fence is still unseen */
	wait_queue_head_t queue;
	struct irq_work work;
	u8 after[SMP_CACHE_BYTES];
};

/* One run may stand for several releases, so it wakes all. */
static inline void __ks_xol_wake_deferred(struct irq_work *work)
{
	struct __ks_xol_waiters *waiters = container_of(work, struct __ks_xol_waiters, work);

	WRITE_ONCE(waiters->work_state, __KS_XOL_IDLE);
	wake_up_all(&waiters->queue);
}

static inline void __ks_xol_waiters_init(struct __ks_xol_waiters *waiters)
{
	waiters->wakes = U32_MAX;
	init_waitqueue_head(&waiters->queue);
	init_irq_work(&waiters->work, __ks_xol_wake_deferred);
}

static inline void __ks_xol_waiters_destroy(struct __ks_xol_waiters *waiters)
{
	/* On PREEMPT_RT this takes a grace period, even for work that is idle. */
	if (READ_ONCE(waiters->work_state) != __KS_XOL_NEVER_QUEUED)
		irq_work_sync(&waiters->work);
}

/*
 * Whether the queue's lock and the scheduler's may be taken here. A preemptible
 * task holds no spinlock and is in no tracer's callback, except on PREEMPT_RT.
 * There the queue's lock leaves its holder preemptible, so a probe that fires
 * under it cannot tell.
 */
static __always_inline bool __ks_xol_may_wake(void)
{
#ifdef CONFIG_PREEMPT_RT
	return false;
#else
	return preemptible();
#endif
}

/*
 * Both ways of waking can be traced, and the tracer may release a slot. That
 * release finds preemption off, and the next one finds the work queued.
 *
 * A release that finds it queued has seen a sleeper, whom the work cannot miss:
 * a run that took the queue's lock before that sleeper had marked itself idle.
 */
static __always_inline void __ks_xol_wake(struct __ks_xol_waiters *waiters)
{
	bool may_wake = __ks_xol_may_wake();

	preempt_disable_notrace();
	if (may_wake)
		wake_up(&waiters->queue);
	else if (xchg_relaxed(&waiters->work_state, __KS_XOL_QUEUED) != __KS_XOL_QUEUED)
		irq_work_queue(&waiters->work);
	preempt_enable_notrace();
}

static noinline notrace __maybe_unused void
__ks_xol_wake_one(struct __ks_xol_waiters *waiters, u32 cpu, u32 mode)
{
	u32 seen;

	if (mode == __KS_XOL_NEW)
		cmpxchg_relaxed(&waiters->modes[cpu], __KS_XOL_NEW, __KS_XOL_LIGHT);
	/*
	 * ORDER freed: with counted, either this release sees the sleeper, or
	 * the sleeper sees its slot. It also releases the slot to whoever
	 * sees wakes change.
	 */
	smp_mb();
	if (!atomic64_read(&waiters->sleepers))
		return;
	seen = READ_ONCE(waiters->wakes);
	while (!try_cmpxchg_relaxed(&waiters->wakes, &seen, seen + 1))
		;
	/*
	 * Sleepers that are woken but have yet to run are off the queue, and every
	 * CPU would line up for its lock on their account.
	 *
	 * ORDER bumped: with the barrier in prepare_to_wait_exclusive(), either
	 * this release sees the sleeper on the queue, or it sees wakes change.
	 */
	if (wq_has_sleeper(&waiters->queue))
		__ks_xol_wake(waiters);
}

/* Follows the freeing of a slot. */
static __always_inline void __ks_xol_notify(struct __ks_xol_waiters *waiters)
{
	u32 cpu, mode;

	/*
	 * ORDER unarmed: with arm, either this release sees its CPU armed, or the
	 * waiter sees its slot. A migration from here on is a full barrier itself.
	 */
	barrier();
	cpu = raw_smp_processor_id();
	mode = likely(cpu < waiters->cpus) ? READ_ONCE(waiters->modes[cpu]) : __KS_XOL_SPARED;
	if (unlikely(mode != __KS_XOL_LIGHT))
		__ks_xol_wake_one(waiters, cpu, mode);
}

static inline void __ks_xol_waiter_fence(void)
{
	/*
	 * ORDER counted: pairs with freed. Before the interrupts, it also shows the
	 * modes to a CPU that is coming online and gets none. After them, it passes
	 * arm on to the waiters that see armed.
	 */
	smp_mb();
}

static inline void __ks_xol_interrupted(void *unused)
{
}

/* Waiters that race here each do all of it, so none has to wait for another. */
static inline void __ks_xol_arm(struct __ks_xol_waiters *waiters)
{
	u32 cpu, *modes = waiters->modes;

	for (cpu = 0; cpu < waiters->cpus; cpu++) {
		if (cmpxchg_relaxed(&modes[cpu], __KS_XOL_NEW, __KS_XOL_SPARED) == __KS_XOL_LIGHT)
			WRITE_ONCE(modes[cpu], __KS_XOL_ARMED);
	}
	__ks_xol_waiter_fence();
	for (cpu = 0; cpu < waiters->cpus; cpu++) {
		if (READ_ONCE(modes[cpu]) != __KS_XOL_ARMED)
			continue;
		/* ORDER arm: stands in for the fence that releases skipped; pairs with unarmed. */
		smp_call_function_single(cpu, __ks_xol_interrupted, NULL, true);
	}
}

static inline void __ks_xol_begin_wait(struct __ks_xol_waiters *waiters)
{
	bool armed;

	atomic64_inc(&waiters->waits);
	armed = READ_ONCE(waiters->armed);
	if (!armed)
		__ks_xol_arm(waiters);
	atomic64_inc(&waiters->sleepers);
	__ks_xol_waiter_fence();
	if (!armed)
		WRITE_ONCE(waiters->armed, true);
}

/* To be read before each look for a slot. */
static inline u32 __ks_xol_wakes(struct __ks_xol_waiters *waiters)
{
	/* A look fails only after its second-pass barrier, so it sees the slot of this wake-up. */
	return READ_ONCE(waiters->wakes);
}

/* Sleeps, unless there was a wake-up since @seen. Returns the jiffies left. */
static inline long __ks_xol_sleep(struct __ks_xol_waiters *waiters, u32 seen, long left)
{
	DEFINE_WAIT(entry);

	prepare_to_wait_exclusive(&waiters->queue, &entry, TASK_KILLABLE);
	if (READ_ONCE(waiters->wakes) == seen)
		left = schedule_timeout(left);
	finish_wait(&waiters->queue, &entry);
	cond_resched();
	return left;
}

static inline void __ks_xol_end_wait(struct __ks_xol_waiters *waiters)
{
	atomic64_add(-1, &waiters->sleepers);
}

#endif /* _KSLOTS_XOL_WAITERS_H */
