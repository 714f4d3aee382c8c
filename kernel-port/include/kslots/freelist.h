/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef _KSLOTS_FREELIST_H
#define _KSLOTS_FREELIST_H

#include <linux/align.h>
#include <linux/container_of.h>
#include <linux/cpumask.h>
#include <linux/delay.h>
#include <linux/gfp.h>
#include <linux/jiffies.h>
#include <linux/log2.h>
#include <linux/minmax.h>
#include <linux/overflow.h>
#include <linux/sched.h>
#include <linux/slab.h>
#include <linux/smp.h>
#include <linux/stddef.h>
#include <linux/topology.h>
#include <linux/workqueue.h>

#include "freelist_stride.h"

/**
 * DOC: Freelist
 *
 * A bounded set of objects, lent out one at a time.
 *
 * Contexts: get, put, add and the two counts work in any context, NMI and
 * PREEMPT_RT included, nested to any depth. They mask nothing, and are inlined
 * or notrace.
 *
 * Progress: get, put and add are lock-free.
 *
 * One holder: an object has one holder at a time, who sees all that the last
 * one wrote. A put is a release, not a full barrier.
 *
 * Empty is true: a get fails only if every object was out at once, so N
 * objects always serve N holders. Order and fairness are not promised.
 *
 * Memory: the 8-byte node in each object, a pointer to each one that the
 * caller owns, and a few cache lines a CPU, all on that CPU's NUMA node.
 *
 * ABA: a get can be fooled only if it stalls while others make 2^40 operations.
 */

/**
 * typedef ks_freelist_init_fn - sets up one inline object
 * @node: the node of a zeroed object
 * @index: its number, below the capacity
 * @context: the caller's
 *
 * Return: 0, or a negative error, which fails the list's init.
 */
typedef int (*ks_freelist_init_fn)(struct ks_freelist_node *node, u32 index, void *context);

/**
 * typedef ks_freelist_release_fn - tears down one object, once
 * @node: its node
 * @context: the caller's
 */
typedef void (*ks_freelist_release_fn)(struct ks_freelist_node *node, void *context);

/**
 * typedef ks_freelist_done_fn - is told that a deferred teardown has ended
 * @context: the caller's
 */
typedef void (*ks_freelist_done_fn)(void *context);

/**
 * struct ks_freelist - a bounded pool of objects in per-CPU strides
 *
 * Every field is private. Object i is in stride i % cpus, at slot i / cpus.
 */
struct ks_freelist {
	/* private: */
	struct __ks_stride **strides;
	u32 cpus;
	u32 capacity;
	u32 slots;	/* the most in one stride */
	u64 added;

	/* For building and teardown. */
	bool may_sleep;
	u32 collected;
	ks_freelist_release_fn release;
	ks_freelist_done_fn done;
	void *context;
	struct workqueue_struct *queue;
	unsigned long delay;
	struct delayed_work work;
};

/**
 * ks_freelist_entry - the object that holds a node
 * @node: a node, or NULL
 * @type: the object's type
 * @member: the node's name in @type
 *
 * Return: the object, or NULL for NULL, so that it can wrap ks_freelist_get().
 */
#define ks_freelist_entry(node, type, member)				\
({									\
	struct ks_freelist_node *__ks_node = (node);			\
									\
	__ks_node ? container_of(__ks_node, type, member) : NULL;	\
})

/* The stride of @cpu, which may be any number. */
static __always_inline struct __ks_stride *
__ks_freelist_stride(const struct ks_freelist *fl, u32 cpu)
{
	return fl->strides[likely(cpu < fl->cpus) ? cpu : cpu % fl->cpus];
}

/* How many strides have objects: the first ones. */
static __always_inline u32 __ks_freelist_stocked(const struct ks_freelist *fl)
{
	return min(fl->cpus, fl->capacity);
}

/*
 * Tries every stride, and gives up only after two passes that saw the same
 * counts: then no object came or went between them, and all were out at once.
 */
static __always_inline struct ks_freelist_node *
__ks_freelist_steal(struct ks_freelist *fl, struct __ks_stride *own)
{
	u32 stocked = __ks_freelist_stocked(fl);
	u32 lucky = READ_ONCE(own->lucky);
	u32 first = lucky < stocked ? lucky : lucky % max(stocked, 1U);
	struct ks_freelist_node *node;
	u64 seen, again;
	u32 step, cpu;

	do {
		seen = 0;
		for (step = first; step < first + stocked; step++) {
			cpu = step < stocked ? step : step - stocked;
			node = __ks_stride_take(fl->strides[cpu], fl->slots, &seen);
			if (node) {
				if (cpu != lucky)
					WRITE_ONCE(own->lucky, cpu);
				return node;
			}
		}
		/*
		 * ORDER second-pass: acquires the claim of each cell seen out,
		 * so that the second pass cannot miss a put that came before
		 * one of them.
		 */
		smp_rmb();
		again = 0;
		for (cpu = 0; cpu < stocked; cpu++)
			again += __ks_stride_sum(fl->strides[cpu], fl->slots);
	} while (again != seen);
	atomic64_inc(&own->misses);
	return NULL;
}

/* Goes on with a take whose route led to nothing. */
static noinline notrace __maybe_unused struct ks_freelist_node *
__ks_freelist_search(struct ks_freelist *fl, struct __ks_stride *own)
{
	return __ks_stride_turn(own) ?: __ks_freelist_steal(fl, own);
}

static __always_inline struct ks_freelist_node *__ks_freelist_take(struct ks_freelist *fl, u32 cpu)
{
	struct __ks_stride *own = __ks_freelist_stride(fl, cpu);
	struct ks_freelist_node *node = __ks_stride_take_routed(own);

	return likely(node) ? node : __ks_freelist_search(fl, own);
}

/**
 * ks_freelist_get - borrow a free object
 * @fl: the list
 *
 * Costs one compare-and-swap while this CPU has an object, and O(CPUs) at worst.
 *
 * Context: Any.
 * Return: the object's node, or NULL if all were out at once.
 */
static __always_inline __must_check struct ks_freelist_node *ks_freelist_get(struct ks_freelist *fl)
{
	return __ks_freelist_take(fl, raw_smp_processor_id());
}

/**
 * ks_freelist_get_batch - borrow several objects
 * @fl: the list
 * @nodes: filled from the front
 * @count: the most to borrow
 *
 * This is repeated gets: it may stop short, and keeps what it got.
 *
 * Context: Any.
 * Return: how many it borrowed.
 */
static __always_inline __must_check u32
ks_freelist_get_batch(struct ks_freelist *fl, struct ks_freelist_node **nodes, u32 count)
{
	u32 cpu = raw_smp_processor_id();
	struct ks_freelist_node *node;
	u32 got = 0;

	while (got < count && (node = __ks_freelist_take(fl, cpu)))
		nodes[got++] = node;
	return got;
}

/**
 * ks_freelist_put - put an object back, from any CPU
 * @fl: the list
 * @node: the node of an object that the caller holds
 *
 * A correct put cannot fail. A wrong one changes nothing and is reported,
 * unless it races with another use of the node, or the object has been lent
 * again: that looks like its new holder's put.
 *
 * Context: Any.
 * Return: 0; -EALREADY if the node is not out; -EINVAL if it is not of @fl.
 */
static __always_inline int ks_freelist_put(struct ks_freelist *fl, struct ks_freelist_node *node)
{
	u64 slot, ticket = node->word;
	struct __ks_stride *stride;

	if (unlikely(__ks_ticket_cpu(ticket) >= fl->cpus))
		return __ks_ticket_kind(ticket) ? -EINVAL : -EALREADY;
	stride = fl->strides[__ks_ticket_cpu(ticket)];
	if (likely(ticket & __KS_TICKET_HOME)) {
		slot = __ks_ticket_cell(ticket);
		if (unlikely(stride->home[slot] != node))
			return -EINVAL;
		__ks_cell_put(&stride->cells[slot], node, ticket);
		return 0;
	}
	if (unlikely(!__ks_ticket_kind(ticket)))
		return -EALREADY;
	slot = __ks_count(ticket);
	if (unlikely(slot >= stride->slots || __ks_stride_node(stride, slot) != node))
		return -EINVAL;
	__ks_stride_push(stride, node, slot);
	return 0;
}

/**
 * ks_freelist_try_add - add an object that the caller owns, for good
 * @fl: the list
 * @node: the object's node, which is in no list, and stays valid until @fl is
 *	destroyed
 *
 * Context: Any. It may race with gets, puts and other adds.
 * Return: 0, or -ENOSPC if @fl has its capacity already, counting the objects
 * that are out. A list of inline objects always has.
 */
static __always_inline __must_check int
ks_freelist_try_add(struct ks_freelist *fl, struct ks_freelist_node *node)
{
	u64 found, index = READ_ONCE(fl->added);
	struct __ks_stride *stride;
	u32 slot;

	for (;;) {
		if (index == fl->capacity)
			return -ENOSPC;
		found = cmpxchg64_relaxed(&fl->added, index, index + 1);
		if (found == index)
			break;
		index = found;
	}
	stride = fl->strides[(u32)index % fl->cpus];
	slot = (u32)index / fl->cpus;
	((struct ks_freelist_node **)stride->nodes)[slot] = node;
	__ks_stride_admit(stride, slot, node);
	return 0;
}

/**
 * ks_freelist_free_estimate - count the free objects
 * @fl: the list
 *
 * Context: Any. Wait-free, O(CPUs).
 * Return: the count, which is exact if no other call is under way.
 */
static __always_inline u32 ks_freelist_free_estimate(const struct ks_freelist *fl)
{
	u32 cpu, free = 0;

	for (cpu = 0; cpu < __ks_freelist_stocked(fl); cpu++)
		free += __ks_stride_free_estimate(fl->strides[cpu]);
	return min(free, fl->capacity);
}

/**
 * ks_freelist_misses - count the gets that failed
 * @fl: the list
 *
 * Context: Any. Wait-free, O(CPUs).
 * Return: the count, modulo 2^64.
 */
static __always_inline u64 ks_freelist_misses(const struct ks_freelist *fl)
{
	u64 misses = 0;
	u32 cpu;

	for (cpu = 0; cpu < fl->cpus; cpu++)
		misses += atomic64_read(&fl->strides[cpu]->misses);
	return misses;
}

#include "freelist_lifetime.h"

#endif /* _KSLOTS_FREELIST_H */
