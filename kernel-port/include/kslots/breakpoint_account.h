/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* One task's breakpoints, and how they are counted. Include <kslots/breakpoint.h>, not this. */
#ifndef _KSLOTS_BREAKPOINT_ACCOUNT_H
#define _KSLOTS_BREAKPOINT_ACCOUNT_H

#include "breakpoint_gate.h"

/* In place of a CPU: wherever the task runs. */
#define KS_BREAKPOINT_ANY_CPU (-1)

/**
 * struct ks_breakpoint - the registers held for one breakpoint
 *
 * Every field is private. It starts zeroed, and can be used again once it is
 * released. While it is held it must not move, and its own calls must not
 * overlap.
 */
struct ks_breakpoint {
	/* private: */
	struct ks_breakpoint_ledger *ledger;	/* NULL unless it is held. */
	struct ks_breakpoint_task *task;
	struct ks_breakpoint *next;
	int cpu;
	u8 class;
	u8 weight;
};

/**
 * struct ks_breakpoint_task - all of one task's state
 *
 * Every field is private. The ledger keeps no list of tasks, so one that holds
 * nothing needs no teardown. Its requests write to it, so keep it off the cache
 * lines of other tasks.
 */
struct ks_breakpoint_task {
	/* private: */
	struct ks_breakpoint_ledger *ledger;
	struct __ks_bp_lock lock;	/* Guards all that follows. */
	u32 exited;
	u8 unbound[__KS_BP_CLASSES];
	/* Its breakpoints that are bound to a CPU, sorted by it. */
	struct ks_breakpoint *head;
	/* Where the last search ended, so that requests in the order of their CPUs cost O(1). */
	struct ks_breakpoint *hint;
};

static inline struct __ks_bp_claim __ks_bp_held(const struct ks_breakpoint *bp)
{
	return (struct __ks_bp_claim){ bp->class, bp->weight };
}

static __always_inline void __ks_bp_unlock_task(struct ks_breakpoint_task *task,
						const struct __ks_bp_shard_guard *guard)
{
	struct ks_breakpoint_ledger *l = task->ledger;

	__ks_bp_unlock(&task->lock);
	__ks_bp_unlock_shard(l, guard);
}

/* Locks a shard and the task, for all that follows in this file. */
static __always_inline bool __ks_bp_lock_task(struct ks_breakpoint_task *task,
					      struct __ks_bp_shard_guard *guard, bool wait)
{
	if (!__ks_bp_lock_shard(task->ledger, guard, wait))
		return false;
	if (__ks_bp_take(&task->lock, wait))
		return true;
	__ks_bp_unlock_shard(task->ledger, guard);
	return false;
}

/* The link to the first breakpoint on @cpu or a later one. It leaves the hint before that. */
static inline struct ks_breakpoint **__ks_bp_seek(struct ks_breakpoint_task *task, int cpu)
{
	struct ks_breakpoint *last = task->hint && task->hint->cpu < cpu ? task->hint : NULL;
	struct ks_breakpoint **link = last ? &last->next : &task->head;

	while (*link && (*link)->cpu < cpu) {
		last = *link;
		link = &last->next;
	}
	task->hint = last;
	return link;
}

/* Sums the run of breakpoints on @cpu that starts at *@bp, and steps past it. */
static inline u32 __ks_bp_sum_run(struct ks_breakpoint **bp, int cpu, u32 class)
{
	u32 sum = 0;

	for (; *bp && (*bp)->cpu == cpu; *bp = (*bp)->next) {
		if ((*bp)->class == class)
			sum += (*bp)->weight;
	}
	return sum;
}

static inline u32 __ks_bp_bound_on(struct ks_breakpoint_task *task, int cpu, u32 class)
{
	struct ks_breakpoint *bp = *__ks_bp_seek(task, cpu);

	return __ks_bp_sum_run(&bp, cpu, class);
}

/* Steps to the next *@cpu that has weight bound to it, and returns that weight, or 0. */
static inline u32 __ks_bp_next_bound(struct ks_breakpoint **bp, u32 *cpu, u32 class)
{
	u32 bound = 0;

	while (*bp && !bound) {
		*cpu = (*bp)->cpu;
		bound = __ks_bp_sum_run(bp, *cpu, class);
	}
	return bound;
}

/* The weight that limits the task on @cpu; for any CPU, on the one where it is greatest. */
static inline struct __ks_bp_load __ks_bp_task_load(struct ks_breakpoint_task *task, int cpu,
						    u32 class)
{
	const struct ks_breakpoint_ledger *l = task->ledger;
	u32 other, bound, unbound = task->unbound[class];
	struct ks_breakpoint *bp = task->head;
	struct __ks_bp_load load, fullest;

	if (cpu != KS_BREAKPOINT_ANY_CPU)
		return __ks_bp_load(l, cpu, class, unbound + __ks_bp_bound_on(task, cpu, class));
	fullest = __ks_bp_fullest_load(l, class, unbound);
	while ((bound = __ks_bp_next_bound(&bp, &other, class))) {
		load = __ks_bp_load(l, other, class, unbound + bound);
		if (__ks_bp_total(load) > __ks_bp_total(fullest))
			fullest = load;
	}
	return fullest;
}

/* Sets the unbound weight, in the task and in the shard. */
static __always_inline void __ks_bp_count_unbound(struct ks_breakpoint_task *task,
						  struct __ks_bp_shard *shard, u32 class, u32 to)
{
	u64 *counts = shard->counts + __ks_bp_class_offset(task->ledger, class);
	u32 level, from = task->unbound[class];

	for (level = from; level < to; level++)
		counts[level]++;
	for (level = to; level < from; level++)
		counts[level]--;
	task->unbound[class] = to;
}

static inline void __ks_bp_set_unbound(struct ks_breakpoint_task *task,
				       struct __ks_bp_shard *shard, u32 class, u32 to)
{
	u32 cpu, bound, from = task->unbound[class];
	struct ks_breakpoint *bp = task->head;

	__ks_bp_count_unbound(task, shard, class, to);
	while ((bound = __ks_bp_next_bound(&bp, &cpu, class)))
		__ks_bp_shift(__ks_bp_bound(task->ledger, cpu, class), from + bound, to + bound);
}

/* Moves the task in @cpu's histogram, which counts it only while it has weight bound there. */
static inline void __ks_bp_shift_bound(struct ks_breakpoint_task *task, u32 cpu, u32 class,
				       u32 from, u32 to)
{
	u32 unbound = task->unbound[class];

	__ks_bp_shift(__ks_bp_bound(task->ledger, cpu, class), from ? unbound + from : 0,
		      to ? unbound + to : 0);
}

static inline void __ks_bp_link(struct ks_breakpoint *bp)
{
	u32 before = __ks_bp_bound_on(bp->task, bp->cpu, bp->class);
	struct ks_breakpoint **link = __ks_bp_seek(bp->task, bp->cpu);

	bp->next = *link;
	*link = bp;
	__ks_bp_shift_bound(bp->task, bp->cpu, bp->class, before, before + bp->weight);
}

static inline void __ks_bp_unlink(struct ks_breakpoint *bp)
{
	u32 before = __ks_bp_bound_on(bp->task, bp->cpu, bp->class);
	struct ks_breakpoint **link = __ks_bp_seek(bp->task, bp->cpu);

	while (*link != bp)
		link = &(*link)->next;
	*link = bp->next;
	__ks_bp_shift_bound(bp->task, bp->cpu, bp->class, before, before - bp->weight);
}

/* __ks_bp_task_change() in full, for a task that has or wants a breakpoint bound to a CPU. */
static noinline __maybe_unused bool
__ks_bp_change_with_bound(struct ks_breakpoint *bp, struct __ks_bp_shard *shard,
			  struct __ks_bp_claim new, struct __ks_bp_load *load)
{
	struct __ks_bp_claim old = __ks_bp_held(bp);
	bool bound = bp->cpu != KS_BREAKPOINT_ANY_CPU;
	struct ks_breakpoint_task *task = bp->task;

	if (new.weight) {
		*load = __ks_bp_task_load(task, bp->cpu, new.class);
		if (!__ks_bp_fits(task->ledger, *load, old, new))
			return false;
	}
	if (old.weight && bound)
		__ks_bp_unlink(bp);
	else if (old.weight)
		__ks_bp_set_unbound(task, shard, old.class, task->unbound[old.class] - old.weight);
	bp->class = new.class;
	bp->weight = new.weight;
	if (new.weight && bound)
		__ks_bp_link(bp);
	else if (new.weight)
		__ks_bp_set_unbound(task, shard, new.class, task->unbound[new.class] + new.weight);
	return true;
}

/* Replaces what @bp holds by @new, or gives false and the load that leaves no room. */
static __always_inline bool
__ks_bp_task_change(struct ks_breakpoint *bp, struct __ks_bp_shard *shard,
		    struct __ks_bp_claim new, struct __ks_bp_load *load)
{
	struct __ks_bp_claim old = __ks_bp_held(bp);
	struct ks_breakpoint_task *task = bp->task;
	struct __ks_bp_load fullest;

	if (bp->cpu != KS_BREAKPOINT_ANY_CPU || task->head)
		return __ks_bp_change_with_bound(bp, shard, new, load);
	if (new.weight) {
		fullest = __ks_bp_fullest_load(task->ledger, new.class, task->unbound[new.class]);
		if (unlikely(!__ks_bp_fits(task->ledger, fullest, old, new))) {
			*load = fullest;
			return false;
		}
	}
	if (old.weight)
		__ks_bp_count_unbound(task, shard, old.class,
				      task->unbound[old.class] - old.weight);
	if (new.weight)
		__ks_bp_count_unbound(task, shard, new.class,
				      task->unbound[new.class] + new.weight);
	bp->class = new.class;
	bp->weight = new.weight;
	return true;
}

static noinline __maybe_unused void __ks_bp_clear_bound(struct ks_breakpoint_task *task)
{
	u32 class, cpu, bound;

	for (class = 0; class < __KS_BP_CLASSES; class++) {
		struct ks_breakpoint *bp = task->head;

		while ((bound = __ks_bp_next_bound(&bp, &cpu, class)))
			__ks_bp_shift_bound(task, cpu, class, bound, 0);
	}
	task->head = NULL;
	task->hint = NULL;
}

static __always_inline void __ks_bp_clear(struct ks_breakpoint_task *task,
					  struct __ks_bp_shard *shard)
{
	u32 class;

	if (task->head)
		__ks_bp_clear_bound(task);
	for (class = 0; class < __KS_BP_CLASSES; class++)
		__ks_bp_count_unbound(task, shard, class, 0);
}

#endif /* _KSLOTS_BREAKPOINT_ACCOUNT_H */
