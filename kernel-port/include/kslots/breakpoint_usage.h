/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The registers in use on each CPU. Include <kslots/breakpoint.h>, not this. */
#ifndef _KSLOTS_BREAKPOINT_USAGE_H
#define _KSLOTS_BREAKPOINT_USAGE_H

#include <linux/align.h>
#include <linux/cache.h>
#include <linux/cpumask.h>
#include <linux/gfp.h>
#include <linux/mutex.h>
#include <linux/overflow.h>
#include <linux/percpu.h>
#include <linux/slab.h>

#include "breakpoint_histogram.h"
#include "breakpoint_lock.h"

#define __KS_BP_CLASSES 2

/**
 * enum ks_breakpoint_kind - what a breakpoint watches
 * @KS_BREAKPOINT_INSTRUCTION: execution
 * @KS_BREAKPOINT_DATA: reads or writes
 */
enum ks_breakpoint_kind {
	KS_BREAKPOINT_INSTRUCTION,
	KS_BREAKPOINT_DATA,
};

/**
 * enum ks_breakpoint_class - a set of registers for which breakpoints compete
 * @KS_BREAKPOINT_CLASS_SHARED: the one class of ks_breakpoint_init_shared()
 * @KS_BREAKPOINT_CLASS_INSTRUCTION: the first of ks_breakpoint_init_separate()
 * @KS_BREAKPOINT_CLASS_DATA: its second
 */
enum ks_breakpoint_class {
	KS_BREAKPOINT_CLASS_SHARED,
	KS_BREAKPOINT_CLASS_INSTRUCTION,
	KS_BREAKPOINT_CLASS_DATA,
};

/**
 * struct ks_breakpoint_refusal - where a request does not fit
 * @class: the class that has too few registers left
 * @cpu: a CPU on which the request would overfill it
 * @cpu_weight: the weight bound to that CPU alone
 * @task_weight: the weight that tasks hold there against the request. For a
 *	CPU's request it is the most that any one task holds. For a task's it is
 *	that task's own, since no other is in its way.
 *
 * The weights are those before the request.
 */
struct ks_breakpoint_refusal {
	enum ks_breakpoint_class class;
	u32 cpu;
	u32 cpu_weight;
	u32 task_weight;
};

/*
 * Changes to the histogram of tasks by their unbound weight: the first class's
 * levels, then the second's. A task may enter a level in one shard and leave it
 * in another, so these mean nothing until a freezer has collected them all.
 */
struct __ks_bp_shard {
	struct __ks_bp_lock lock;	/* Guards the rest, and holds off a freezer. */
	u32 active;			/* Whether a request came after the last freezer. */
	u64 counts[];
};

/**
 * struct ks_breakpoint_ledger - decides which hardware breakpoints fit
 *
 * Every field is private.
 */
struct ks_breakpoint_ledger {
	/* private: */
	/* Written by the requests that are made on the CPU. */
	struct __ks_bp_shard __percpu *shards;
	/* A copy of each shard's active, side by side, so that a freezer reads few lines. */
	u32 *active;
	/* A histogram of the tasks with a breakpoint bound to the CPU, by their weight there. */
	struct __ks_bp_level __percpu *bound;
	/* The weight bound to each CPU alone, and a CPU with the most. Written while frozen. */
	u8 (*pinned)[__KS_BP_CLASSES];
	u32 fullest_cpu[__KS_BP_CLASSES];
	u32 slots[__KS_BP_CLASSES];
	u32 cpus;
	bool separate;

	u32 frozen;
	struct __ks_bp_lock freeze_lock;	/* Held to set frozen. */
	struct mutex freeze_mutex;		/* Waiters for a thaw sleep on it. */

	/* In each class, the pinned weight of all CPUs together. */
	u32 all_pinned[__KS_BP_CLASSES];
	/* What freezers have collected from the shards. */
	u64 totals[__KS_BP_CLASSES * KS_BREAKPOINT_MAX_SLOTS];
};

/* One breakpoint's registers: a weight, or 0 for none, in the class with this index. */
struct __ks_bp_claim {
	u32 class;
	u32 weight;
};

#define __KS_BP_NO_CLAIM ((struct __ks_bp_claim){})

/* The weight that is already in use on one CPU, and counts against a request. */
struct __ks_bp_load {
	u32 cpu;
	u32 cpu_weight;
	u32 task_weight;
};

static inline u32 __ks_bp_total(struct __ks_bp_load load)
{
	return load.cpu_weight + load.task_weight;
}

/* Where a class starts, in a list of both classes' levels. */
static inline u32 __ks_bp_class_offset(const struct ks_breakpoint_ledger *l, u32 class)
{
	return class * l->slots[0];
}

/* Marks a locked shard active or idle. */
static inline void __ks_bp_set_active(struct ks_breakpoint_ledger *l, u32 cpu, bool active)
{
	per_cpu_ptr(l->shards, cpu)->active = active;
	WRITE_ONCE(l->active[cpu], active);
}

static inline struct __ks_bp_level *__ks_bp_bound(const struct ks_breakpoint_ledger *l, u32 cpu,
						  u32 class)
{
	return per_cpu_ptr(l->bound, cpu) + __ks_bp_class_offset(l, class);
}

static inline struct __ks_bp_load __ks_bp_load(const struct ks_breakpoint_ledger *l, u32 cpu,
					       u32 class, u32 task_weight)
{
	return (struct __ks_bp_load){ cpu, l->pinned[cpu][class], task_weight };
}

static inline struct __ks_bp_load __ks_bp_fullest_load(const struct ks_breakpoint_ledger *l,
						       u32 class, u32 task_weight)
{
	return __ks_bp_load(l, l->fullest_cpu[class], class, task_weight);
}

/* The index of the class that serves @kind, or an error. */
static inline int __ks_bp_class(const struct ks_breakpoint_ledger *l, enum ks_breakpoint_kind kind)
{
	int class = l->separate && kind == KS_BREAKPOINT_DATA;

	if (kind != KS_BREAKPOINT_INSTRUCTION && kind != KS_BREAKPOINT_DATA)
		return -EINVAL;
	return l->slots[class] ? class : -ENODEV;
}

static inline int __ks_bp_claim(const struct ks_breakpoint_ledger *l, enum ks_breakpoint_kind kind,
				u32 weight, struct __ks_bp_claim *claim)
{
	int class = __ks_bp_class(l, kind);

	if (class < 0)
		return class;
	*claim = (struct __ks_bp_claim){ class, weight };
	return weight ? 0 : -EINVAL;
}

/* Whether @new fits on top of @load, once @old has left it. */
static inline bool __ks_bp_fits(const struct ks_breakpoint_ledger *l, struct __ks_bp_load load,
				struct __ks_bp_claim old, struct __ks_bp_claim new)
{
	u32 freed = old.class == new.class ? old.weight : 0;

	return new.weight <= l->slots[new.class] - __ks_bp_total(load) + freed;
}

static inline int __ks_bp_refuse(const struct ks_breakpoint_ledger *l, struct __ks_bp_load load,
				 u32 class, struct ks_breakpoint_refusal *why)
{
	if (why) {
		why->class = l->separate ? KS_BREAKPOINT_CLASS_INSTRUCTION + class :
					   KS_BREAKPOINT_CLASS_SHARED;
		why->cpu = load.cpu;
		why->cpu_weight = load.cpu_weight;
		why->task_weight = load.task_weight;
	}
	return -ENOSPC;
}

/**
 * ks_breakpoint_destroy() - free a ledger's memory
 * @l: the ledger, which nothing uses any more
 *
 * Its tasks and breakpoints need no teardown. It does nothing after a failed
 * init, or a second time.
 *
 * Context: may sleep.
 */
static inline void ks_breakpoint_destroy(struct ks_breakpoint_ledger *l)
{
	free_percpu(l->shards);
	free_percpu(l->bound);
	kfree(l->active);
	kfree(l->pinned);
	*l = (struct ks_breakpoint_ledger){};
}

static inline int __ks_bp_init(struct ks_breakpoint_ledger *l, bool separate, u32 first,
			       u32 second, gfp_t gfp)
{
	u32 cpu, levels = first + second;
	size_t shard, bound;

	*l = (struct ks_breakpoint_ledger){ .slots = { first, second }, .separate = separate };
	l->cpus = nr_cpu_ids;
	if (max(first, second) > KS_BREAKPOINT_MAX_SLOTS || l->cpus > KS_MAX_CPUS)
		return -E2BIG;

	/* Whole lines, since other CPUs write the bound levels. */
	shard = ALIGN(sizeof(struct __ks_bp_shard) + levels * sizeof(u64), SMP_CACHE_BYTES);
	bound = ALIGN((levels ?: 1) * sizeof(struct __ks_bp_level), SMP_CACHE_BYTES);
	l->shards = __alloc_percpu_gfp(shard, SMP_CACHE_BYTES, gfp);
	l->bound = __alloc_percpu_gfp(bound, SMP_CACHE_BYTES, gfp);
	l->active = kzalloc(ALIGN(l->cpus * sizeof(*l->active), SMP_CACHE_BYTES), gfp);
	l->pinned = kzalloc(ALIGN(l->cpus * sizeof(*l->pinned), SMP_CACHE_BYTES), gfp);
	if (!l->shards || !l->bound || !l->active || !l->pinned) {
		ks_breakpoint_destroy(l);
		return -ENOMEM;
	}
	for_each_possible_cpu(cpu) {
		raw_spin_lock_init(&per_cpu_ptr(l->shards, cpu)->lock.raw);
		__ks_bp_levels_init(__ks_bp_bound(l, cpu, 0), levels);
	}
	raw_spin_lock_init(&l->freeze_lock.raw);
	mutex_init(&l->freeze_mutex);
	return 0;
}

/**
 * ks_breakpoint_init_shared() - make a ledger with one class for both kinds, as on x86-64
 * @l: the ledger
 * @registers: how many each possible CPU has
 * @gfp: for its memory
 *
 * Return: 0; -E2BIG past %KS_BREAKPOINT_MAX_SLOTS or %KS_MAX_CPUS; or -ENOMEM.
 */
static inline __must_check int
ks_breakpoint_init_shared(struct ks_breakpoint_ledger *l, u32 registers, gfp_t gfp)
{
	return __ks_bp_init(l, false, registers, 0, gfp);
}

/**
 * ks_breakpoint_init_separate() - make a ledger with a class for each kind, as on arm64
 * @l: the ledger
 * @instruction: how many registers each possible CPU has for instruction breakpoints
 * @data: and for data breakpoints
 * @gfp: for its memory
 *
 * Return: as for ks_breakpoint_init_shared().
 */
static inline __must_check int
ks_breakpoint_init_separate(struct ks_breakpoint_ledger *l, u32 instruction, u32 data, gfp_t gfp)
{
	return __ks_bp_init(l, true, instruction, data, gfp);
}

#endif /* _KSLOTS_BREAKPOINT_USAGE_H */
