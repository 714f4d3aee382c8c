/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Per-CPU shards of free objects: what the freelist is built on.
 * Internal: include <kslots/freelist.h>.
 *
 *              shard of CPU 0                 shard of CPU 1
 *     cells    [ 0 | out | vacant | 3 ]       [ 7 | 2 | unused | unused ]
 *     first    6 -> 5                         (empty)
 *     second   4                              (empty)
 *
 * A CPU that has nothing takes from another's shard, and the object then moves.
 * The client uses only what is in this file and in shards_lifetime.h.
 */
#ifndef _KSLOTS_SHARDS_H
#define _KSLOTS_SHARDS_H

#include <linux/errno.h>
#include <linux/minmax.h>

#include "shard_routed.h"
#include "shard_search.h"

/* The shard of @cpu, which may be any number. */
static __always_inline struct __ks_shard *__ks_shards_of(const struct __ks_shards *shards, u32 cpu)
{
	return shards->all[likely(cpu < shards->count) ? cpu : cpu % shards->count];
}

static noinline notrace __maybe_unused struct ks_freelist_node *
__ks_shards_steal(const struct __ks_shards *shards, struct __ks_shard *own)
{
	struct ks_freelist_node *node = __ks_shards_search(shards, own);

	if (!node)
		atomic64_inc(&own->misses);
	return node;
}

static noinline notrace __maybe_unused struct ks_freelist_node *
__ks_shards_get_slowly(const struct __ks_shards *shards, struct __ks_shard *own)
{
	return __ks_shard_take_rerouted(own, shards->objects) ?: __ks_shards_steal(shards, own);
}

/*
 * Takes an object for @cpu, or proves that all were out at once and counts a
 * miss. One that comes from another shard moves to @cpu's.
 */
static __always_inline struct ks_freelist_node *
__ks_shards_get(const struct __ks_shards *shards, u32 cpu)
{
	struct __ks_shard *own = __ks_shards_of(shards, cpu);
	struct ks_freelist_node *node = __ks_shard_take_routed(own, shards->objects);

	return likely(node) ? node : __ks_shards_get_slowly(shards, own);
}

/* Takes an object from this one shard, to which it will go back. A failure proves nothing. */
static noinline notrace __maybe_unused struct ks_freelist_node *
__ks_shards_borrow_from(const struct __ks_shards *shards, u32 number)
{
	u64 sum = 0;
	u32 index;

	return __ks_shard_scan(shards->all[number], shards->objects, 0, &index, &sum);
}

/*
 * Puts @node back, from any CPU. Returns 0; -EALREADY if it is not out; -EINVAL
 * if it is not of these shards.
 */
static __always_inline int
__ks_shards_put(const struct __ks_shards *shards, struct ks_freelist_node *node)
{
	u64 ticket = node->word;
	u32 index = __ks_word_index(ticket);

	if (unlikely(!__ks_ticket_kind(ticket)))
		return -EALREADY;
	if (unlikely(index >= shards->capacity || shards->objects[index].node != node))
		return -EINVAL;
	if (likely(ticket & __KS_TICKET_CELL))
		__ks_cell_put(shards->objects[index].cell, node, ticket);
	else
		__ks_shard_push(shards->all[__ks_ticket_shard(ticket)], shards->objects, node,
				index);
	return 0;
}

static __always_inline struct ks_freelist_node *
__ks_shards_node(const struct __ks_shards *shards, u32 index)
{
	return shards->objects[index].node;
}

/* Gives @node the @index, which no other has, and frees it in the shard @number. */
static __always_inline void
__ks_shards_add(struct __ks_shards *shards, u32 number, struct ks_freelist_node *node, u32 index)
{
	shards->objects[index].node = node;
	__ks_shard_adopt(shards->all[number], shards->objects, index);
	__ks_shards_put(shards, node);
}

/* Keeps an object that the caller holds out for good, so that a put of it is refused. */
static __always_inline void __ks_shards_retire(struct ks_freelist_node *node)
{
	__ks_node_set_ticket(node, 0);
}

/* Exact if no other call is under way. */
static __always_inline u32 __ks_shards_free_estimate(const struct __ks_shards *shards)
{
	u64 free = 0;
	u32 number;

	for (number = 0; number < shards->count; number++)
		free += __ks_shard_free_estimate(shards->all[number], shards->objects);
	return min_t(u64, free, shards->capacity);
}

static __always_inline u64 __ks_shards_misses(const struct __ks_shards *shards)
{
	u64 misses = 0;
	u32 number;

	for (number = 0; number < shards->count; number++)
		misses += atomic64_read(&shards->all[number]->misses);
	return misses;
}

#endif /* _KSLOTS_SHARDS_H */
