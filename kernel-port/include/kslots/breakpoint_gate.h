/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The ledger's locking: many tasks' requests at once, or one request that has
 * frozen it. Include <kslots/breakpoint.h>, not this.
 *
 * A task's request locks its CPU's shard, and goes ahead unless the ledger is
 * frozen. A freezer sets the flag and then passes through each shard's lock in
 * turn, after which that shard cannot change. So it never holds two shards, and
 * may be preempted between them.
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

static __always_inline bool __ks_bp_lock_shard(struct ks_breakpoint_ledger *l,
					       struct __ks_bp_shard_guard *guard, bool wait)
{
	u32 cpu = raw_smp_processor_id();
	struct __ks_bp_shard *shard;

	if (wait)
		might_sleep();
	shard = per_cpu_ptr(l->shards, likely(cpu < l->cpus) ? cpu : cpu % l->cpus);
	*guard = (struct __ks_bp_shard_guard){ .shard = shard };
	if (!__ks_bp_take(&shard->lock, wait))
		return false;
	if (likely(!__ks_bp_is_frozen(l)))
		return true;
	__ks_bp_unlock(&shard->lock);
	if (!wait)
		return false;

	mutex_lock(&l->freeze_mutex);
	__ks_bp_take(&l->freeze_lock, true);
	__ks_bp_take(&shard->lock, true);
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

/* Exclusive access to the whole ledger, until __ks_bp_thaw(). */
struct __ks_bp_frozen {
	struct ks_breakpoint_ledger *ledger;
	/* The most that any task holds unbound. */
	u32 unbound[__KS_BP_CLASSES];
};

static __always_inline void __ks_bp_thaw(struct ks_breakpoint_ledger *l, bool wait)
{
	/* ORDER thaw: requests that go ahead without the mutex see the new pinned weights. */
	smp_store_release(&l->frozen, 0);
	if (wait)
		mutex_unlock(&l->freeze_mutex);
	else
		__ks_bp_unlock(&l->freeze_lock);
}

/* Passes through every shard, and sums them. */
static inline bool __ks_bp_sum_shards(struct __ks_bp_frozen *frozen, bool wait)
{
	struct ks_breakpoint_ledger *l = frozen->ledger;
	u64 sums[__KS_BP_CLASSES * KS_BREAKPOINT_MAX_SLOTS] = {};
	u32 cpu, class, i;

	for_each_possible_cpu(cpu) {
		struct __ks_bp_shard *shard = per_cpu_ptr(l->shards, cpu);

		if (!__ks_bp_take(&shard->lock, wait))
			return false;
		for (i = 0; i < l->slots[0] + l->slots[1]; i++)
			sums[i] += shard->counts[i];
		__ks_bp_unlock(&shard->lock);
	}
	for (class = 0; class < __KS_BP_CLASSES; class++) {
		for (i = 0; i < l->slots[class] && sums[__ks_bp_class_offset(l, class) + i]; i++)
			frozen->unbound[class]++;
	}
	return true;
}

static __always_inline bool __ks_bp_freeze(struct ks_breakpoint_ledger *l,
					   struct __ks_bp_frozen *frozen, bool wait)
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

	*frozen = (struct __ks_bp_frozen){ .ledger = l };
	if (__ks_bp_sum_shards(frozen, wait))
		return true;
	__ks_bp_thaw(l, wait);
	return false;
}

static inline struct __ks_bp_load __ks_bp_cpu_load(const struct __ks_bp_frozen *frozen, u32 cpu,
						   u32 class)
{
	const struct ks_breakpoint_ledger *l = frozen->ledger;
	u32 bound = __ks_bp_highest(__ks_bp_bound(l, cpu, class), l->slots[class], NULL, 0);

	return __ks_bp_load(l, cpu, class, max(bound, frozen->unbound[class]));
}

static inline bool __ks_bp_any_load(const struct __ks_bp_frozen *frozen)
{
	u32 cpu, class;

	for_each_possible_cpu(cpu) {
		for (class = 0; class < __KS_BP_CLASSES; class++) {
			if (__ks_bp_total(__ks_bp_cpu_load(frozen, cpu, class)))
				return true;
		}
	}
	return false;
}

/* Makes @cpu the fullest if it has more pinned, or as much and a lower number. */
static inline void __ks_bp_update_fullest(struct ks_breakpoint_ledger *l, u32 cpu, u32 class)
{
	u32 fullest = l->fullest_cpu[class], most = l->pinned[fullest][class];

	if (l->pinned[cpu][class] > most || (l->pinned[cpu][class] == most && cpu < fullest))
		l->fullest_cpu[class] = cpu;
}

static inline void __ks_bp_pin(struct ks_breakpoint_ledger *l, u32 cpu, u32 class, int weight)
{
	u32 other;

	l->pinned[cpu][class] += weight;
	if (weight > 0) {
		__ks_bp_update_fullest(l, cpu, class);
	} else if (cpu == l->fullest_cpu[class]) {
		for_each_possible_cpu(other)
			__ks_bp_update_fullest(l, other, class);
	}
}

/* Replaces one claim on the CPU by another, if it fits. */
static inline int __ks_bp_cpu_change(const struct __ks_bp_frozen *frozen, u32 cpu,
				     struct __ks_bp_claim old, struct __ks_bp_claim new,
				     struct ks_breakpoint_refusal *why)
{
	struct ks_breakpoint_ledger *l = frozen->ledger;

	if (new.weight) {
		struct __ks_bp_load load = __ks_bp_cpu_load(frozen, cpu, new.class);

		if (!__ks_bp_fits(l, load, old, new))
			return __ks_bp_refuse(l, load, new.class, why);
		__ks_bp_pin(l, cpu, new.class, new.weight);
	}
	if (old.weight)
		__ks_bp_pin(l, cpu, old.class, -old.weight);
	return 0;
}

#endif /* _KSLOTS_BREAKPOINT_GATE_H */
