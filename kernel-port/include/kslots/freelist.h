/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef _KSLOTS_FREELIST_H
#define _KSLOTS_FREELIST_H

#include <linux/container_of.h>
#include <linux/irq_work.h>
#include <linux/smp.h>
#include <linux/stddef.h>
#include <linux/workqueue.h>

#include "shards_lifetime.h"

/**
 * DOC: Freelist
 *
 * A bounded set of objects, lent out one at a time. kslots' docs/freelist.md has the
 * contract. In short, an object has one holder at a time, a get fails only if
 * every object was out at once, and a correct put cannot fail.
 *
 * Get, put, add and the two counts work in any context, NMI and PREEMPT_RT
 * included, nested to any depth. They mask nothing, and are inlined or notrace.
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

/* What a teardown that has to wait keeps between its looks for the last objects. */
struct __ks_freelist_teardown {
	u32 collected;
	unsigned int poll_ms;
	unsigned int waited_ms;		/* since it began, or last logged */
	unsigned int patience_ms;	/* when it logs next */

	/* For ks_freelist_destroy_async(). */
	ks_freelist_release_fn release;
	ks_freelist_done_fn done;
	void *context;
	struct workqueue_struct *queue;
	struct irq_work start;
	struct delayed_work work;
};

/**
 * struct ks_freelist - a bounded pool of objects in per-CPU shards
 *
 * Every field is private. Object i starts in the shard of CPU i % nr_cpu_ids.
 */
struct ks_freelist {
	/* private: */
	struct __ks_shards shards;
	u64 added;
	struct __ks_freelist_teardown teardown;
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

/**
 * ks_freelist_get - borrow a free object
 * @fl: the list
 *
 * Costs one compare-and-swap while this CPU has an object, and O(CPUs) at worst.
 * An object that comes from another CPU stays with this one.
 *
 * Context: Any.
 * Return: the object's node, or NULL if all were out at once.
 */
static __always_inline __must_check struct ks_freelist_node *ks_freelist_get(struct ks_freelist *fl)
{
	return __ks_shards_get(&fl->shards, raw_smp_processor_id());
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

	while (got < count && (node = __ks_shards_get(&fl->shards, cpu)))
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
	return __ks_shards_put(&fl->shards, node);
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

	for (;;) {
		if (index == fl->shards.capacity)
			return -ENOSPC;
		found = cmpxchg64_relaxed(&fl->added, index, index + 1);
		if (found == index)
			break;
		index = found;
	}
	__ks_shards_add(&fl->shards, (u32)index % fl->shards.count, node, index);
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
	return __ks_shards_free_estimate(&fl->shards);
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
	return __ks_shards_misses(&fl->shards);
}

#include "freelist_init.h"
#include "freelist_destroy.h"

#endif /* _KSLOTS_FREELIST_H */
