/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The ledger's locking: many tasks' requests at once, or one request that has
 * frozen it. Include <kslots/breakpoint.h>, not this.
 *
 * A task's request locks its CPU's shard, and goes ahead unless the ledger is
 * frozen. A freezer sets the flag and then passes through each active shard's
 * lock in turn, after which that shard cannot change. So it never holds two
 * shards, and may be preempted between them.
 *
 * A shard is active from a request until the next freezer passes. An idle one
 * costs the freezer one load, from a dense array.
 *
 * The flag is set only under freeze_lock. A blocking freezer holds freeze_mutex
 * until it thaws, and a non-blocking one holds freeze_lock. So whoever has both
 * knows that the flag is clear, and nobody has to retry. Lock order:
 * freeze_mutex, freeze_lock, a shard, a task.
 */
#ifndef _KSLOTS_BREAKPOINT_GATE_H
#define _KSLOTS_BREAKPOINT_GATE_H

#include <linux/smp.h>

#include "breakpoint_usage.h"

static inline bool __ks_bp_is_frozen(const struct ks_breakpoint_ledger *l)
{
	/*
	 * ORDER thaw: acquires the store in __ks_bp_thaw(), so the freezer's
	 * writes are visible.
	 * ENOUGH (rmb): each caller takes another lock before it changes the
	 * ledger, and that acquire orders the stores.
	 */
	return smp_load_acquire(&l->frozen);
}

/* One shard's lock, held. No freeze completes meanwhile. */
struct __ks_bp_shard_guard {
	struct __ks_bp_shard *shard;
	bool has_mutex;
};

static inline void __ks_bp_activate(struct ks_breakpoint_ledger *l, u32 cpu)
{
	__ks_bp_set_active(l, cpu, true);
	/*
	 * ORDER active: pairs with the barrier in __ks_bp_collect_all(), so either
	 * the freezer sees this shard active, or this request sees the ledger frozen.
	 */
	smp_mb();
}

static __always_inline bool __ks_bp_lock_shard(struct ks_breakpoint_ledger *l,
					       struct __ks_bp_shard_guard *guard, bool wait)
{
	u32 cpu = raw_smp_processor_id();
	struct __ks_bp_shard *shard;

	if (wait)
		might_sleep();
	if (unlikely(cpu >= l->cpus))
		cpu %= l->cpus;
	shard = per_cpu_ptr(l->shards, cpu);
	*guard = (struct __ks_bp_shard_guard){ .shard = shard };
	if (!__ks_bp_take(&shard->lock, wait))
		return false;
	if (unlikely(!shard->active))
		__ks_bp_activate(l, cpu);
	if (likely(!__ks_bp_is_frozen(l)))
		return true;
	__ks_bp_unlock(&shard->lock);
	if (!wait)
		return false;

	mutex_lock(&l->freeze_mutex);
	__ks_bp_take(&l->freeze_lock, true);
	__ks_bp_take(&shard->lock, true);
	/* The next freezer takes freeze_lock first, so it sees this with no barrier. */
	__ks_bp_set_active(l, cpu, true);
	__ks_bp_unlock(&l->freeze_lock);
	guard->has_mutex = true;
	return true;
}

static __always_inline void __ks_bp_unlock_shard(struct ks_breakpoint_ledger *l,
						 const struct __ks_bp_shard_guard *guard)
{
	__ks_bp_unlock(&guard->shard->lock);
	if (unlikely(guard->has_mutex))
		mutex_unlock(&l->freeze_mutex);
}

static __always_inline void __ks_bp_thaw(struct ks_breakpoint_ledger *l, bool wait)
{
	/* ORDER thaw: requests that go ahead without the mutex see the new pinned weights. */
	smp_store_release(&l->frozen, 0);
	if (wait)
		mutex_unlock(&l->freeze_mutex);
	else
		__ks_bp_unlock(&l->freeze_lock);
}

/* Waits for an active shard's request, takes its counts, and leaves it idle. */
static inline bool __ks_bp_collect(struct ks_breakpoint_ledger *l, u32 cpu, bool wait)
{
	struct __ks_bp_shard *shard = per_cpu_ptr(l->shards, cpu);
	u32 i;

	if (!__ks_bp_take(&shard->lock, wait))
		return false;
	for (i = 0; i < l->slots[0] + l->slots[1]; i++) {
		l->totals[i] += shard->counts[i];
		shard->counts[i] = 0;
	}
	__ks_bp_set_active(l, cpu, false);
	__ks_bp_unlock(&shard->lock);
	return true;
}

static inline bool __ks_bp_collect_all(struct ks_breakpoint_ledger *l, bool wait)
{
	u32 cpu, cpus = l->cpus, *active = l->active;

	/*
	 * ORDER active: pairs with the barrier in __ks_bp_activate(), so either
	 * this sees a shard active, or its request sees the ledger frozen.
	 */
	smp_mb();
	for (cpu = 0; cpu < cpus; cpu++) {
		if (unlikely(READ_ONCE(active[cpu])) && !__ks_bp_collect(l, cpu, wait))
			return false;
	}
	return true;
}

/* Gives exclusive access to the whole ledger, until __ks_bp_thaw(). What follows needs that. */
static __always_inline bool __ks_bp_freeze(struct ks_breakpoint_ledger *l, bool wait)
{
	if (wait)
		mutex_lock(&l->freeze_mutex);
	if (!__ks_bp_take(&l->freeze_lock, wait))
		return false;
	if (!wait && __ks_bp_is_frozen(l)) {
		__ks_bp_unlock(&l->freeze_lock);
		return false;
	}
	WRITE_ONCE(l->frozen, 1);
	if (wait)
		__ks_bp_unlock(&l->freeze_lock);

	if (__ks_bp_collect_all(l, wait))
		return true;
	__ks_bp_thaw(l, wait);
	return false;
}

/* The most that any task holds unbound. */
static inline u32 __ks_bp_most_unbound(const struct ks_breakpoint_ledger *l, u32 class)
{
	const u64 *levels = l->totals + __ks_bp_class_offset(l, class);
	u32 most = 0;

	while (most < l->slots[class] && levels[most])
		most++;
	return most;
}

static inline struct __ks_bp_load __ks_bp_cpu_load(const struct ks_breakpoint_ledger *l, u32 cpu,
						   u32 class)
{
	u32 bound = __ks_bp_highest(__ks_bp_bound(l, cpu, class), l->slots[class], NULL, 0);

	return __ks_bp_load(l, cpu, class, max(bound, __ks_bp_most_unbound(l, class)));
}

static inline bool __ks_bp_any_load(const struct ks_breakpoint_ledger *l)
{
	u32 cpu, class;

	for_each_possible_cpu(cpu) {
		for (class = 0; class < __KS_BP_CLASSES; class++) {
			if (__ks_bp_total(__ks_bp_cpu_load(l, cpu, class)))
				return true;
		}
	}
	return false;
}

/* The search ends once the CPUs that are left cannot hold more between them. */
static inline u32 __ks_bp_find_fullest(const struct ks_breakpoint_ledger *l, u32 class)
{
	u32 cpu, fullest = 0, most = 0, left = l->all_pinned[class];

	for (cpu = 0; left > most; cpu++) {
		left -= l->pinned[cpu][class];
		if (l->pinned[cpu][class] > most) {
			fullest = cpu;
			most = l->pinned[cpu][class];
		}
	}
	return fullest;
}

static inline void __ks_bp_pin(struct ks_breakpoint_ledger *l, u32 cpu, u32 class, int weight)
{
	u32 last = l->fullest_cpu[class], most = l->pinned[last][class];

	l->pinned[cpu][class] += weight;
	l->all_pinned[class] += weight;
	if (weight < 0 && cpu == last)
		l->fullest_cpu[class] = __ks_bp_find_fullest(l, class);
	else if (l->pinned[cpu][class] > most || (l->pinned[cpu][class] == most && cpu < last))
		l->fullest_cpu[class] = cpu;
}

/* Replaces one claim on the CPU by another, if it fits. */
static inline int __ks_bp_cpu_change(struct ks_breakpoint_ledger *l, u32 cpu,
				     struct __ks_bp_claim old, struct __ks_bp_claim new,
				     struct ks_breakpoint_refusal *why)
{
	if (new.weight) {
		struct __ks_bp_load load = __ks_bp_cpu_load(l, cpu, new.class);

		if (!__ks_bp_fits(l, load, old, new))
			return __ks_bp_refuse(l, load, new.class, why);
		__ks_bp_pin(l, cpu, new.class, new.weight);
	}
	if (old.weight)
		__ks_bp_pin(l, cpu, old.class, -old.weight);
	return 0;
}

#endif /* _KSLOTS_BREAKPOINT_GATE_H */
