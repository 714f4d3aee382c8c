/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The gets that name a shard, and the puts to its stacks: all that follows its route.
 * Internal: include <kslots/freelist.h>.
 */
#ifndef _KSLOTS_SHARD_ROUTED_H
#define _KSLOTS_SHARD_ROUTED_H

#include <linux/smp.h>

#include "shard.h"

/*
 * One pop in this many looks for a vacant cell for its object, so that a CPU that
 * was robbed of its cells, or whose cells are all held for long, gets its
 * one-store put back.
 */
#define __KS_REFILL_PERIOD 32

/*
 * A shard's route says where its own gets look first, and where its puts go. Any
 * route is correct. It is a cell's position; or SKIPS, a stack and a CPU.
 *
 * A get that finds every cell out, and a deep stack, notes its CPU, and later
 * gets skip the cells. A put to a stack from that CPU ends this: the burst is
 * over. A put from any other goes to the stack that gets are not using. When
 * theirs runs out, the two change places. So while one CPU gets and another puts,
 * each has a line to itself.
 */
#define __KS_ROUTE_SKIPS	16ULL
#define __KS_ROUTE_SECOND	32ULL
#define __KS_ROUTE_CPU_SHIFT	6

/* @second is __KS_ROUTE_SECOND or 0. */
static __always_inline u64 __ks_route_to_stack(u64 second)
{
	return (u64)raw_smp_processor_id() << __KS_ROUTE_CPU_SHIFT | second | __KS_ROUTE_SKIPS;
}

static __always_inline u64 *__ks_shard_head(struct __ks_shard *shard, u64 route)
{
	return route & __KS_ROUTE_SECOND ? &shard->second : &shard->first;
}

/* One try at the first cell that is free, from @position on. */
static __always_inline struct ks_freelist_node *
__ks_shard_take_from(struct __ks_shard *shard, u64 position)
{
	u64 value = READ_ONCE(shard->cells[position]);

	while (unlikely(!__ks_word_is_free(value))) {
		if (++position >= __KS_HOME_CELLS)
			return NULL;
		value = READ_ONCE(shard->cells[position]);
	}
	return __ks_shard_claim(shard, position, value);
}

/* One try at the word that the route leads to. */
static __always_inline struct ks_freelist_node *
__ks_shard_take_routed(struct __ks_shard *shard, struct __ks_object *objects)
{
	u64 route = READ_ONCE(shard->route);
	struct __ks_popped popped;

	/* The usual case has its own branch, so that the cell's load need not wait for this. */
	if (likely(!route))
		return __ks_shard_take_from(shard, 0);
	if (route <= __KS_HOME_CELLS)
		return __ks_shard_take_from(shard, route);
	return __ks_shard_pop(shard, objects, __ks_shard_head(shard, route), &popped);
}

static __always_inline struct ks_freelist_node *
__ks_shard_take_any_cell(struct __ks_shard *shard, u64 route)
{
	struct ks_freelist_node *node;
	u64 position, value;

#pragma GCC unroll 9
	for (position = 0; position <= __KS_HOME_CELLS; position++) {
		value = READ_ONCE(shard->cells[position]);
		if (likely(!__ks_word_is_free(value)))
			continue;
		node = __ks_shard_claim(shard, position, value);
		if (node) {
			if (position != route)
				WRITE_ONCE(shard->route, position);
			return node;
		}
	}
	return NULL;
}

/* Now and then finds a cell for the object that was popped from @head. */
static __always_inline bool
__ks_shard_refill(struct __ks_shard *shard, struct __ks_object *objects, u64 head)
{
	return unlikely(__ks_word_takes(head) % __KS_REFILL_PERIOD == __KS_REFILL_PERIOD / 2) &&
	       __ks_shard_find_cell(shard, __KS_HOME_CELLS + 1, objects, __ks_word_index(head));
}

/* Tries each word, after __ks_shard_take_routed() has failed, and a better route. */
static __always_inline struct ks_freelist_node *
__ks_shard_take_rerouted(struct __ks_shard *shard, struct __ks_object *objects)
{
	u64 route = READ_ONCE(shard->route), other = ~route & __KS_ROUTE_SECOND;
	bool skips = route & __KS_ROUTE_SKIPS;
	struct ks_freelist_node *node;
	struct __ks_popped popped;

	node = skips ? NULL : __ks_shard_take_any_cell(shard, route);
	if (node)
		return node;
	node = __ks_shard_pop_one(shard, objects, __ks_shard_head(shard, route), &popped);
	if (node) {
		/* Skip the cells only if the stack is deep: a shallow one would empty at once. */
		if (!skips && !__ks_shard_refill(shard, objects, popped.head) &&
		    popped.depth > __KS_HOME_CELLS + 1)
			WRITE_ONCE(shard->route, __ks_route_to_stack(0));
		return node;
	}
	node = __ks_shard_pop_one(shard, objects, __ks_shard_head(shard, other), &popped);
	if (node) {
		WRITE_ONCE(shard->route, __ks_route_to_stack(other));
		return node;
	}
	if (!skips)
		return NULL;
	WRITE_ONCE(shard->route, 0);
	return __ks_shard_take_any_cell(shard, 0);
}

static noinline notrace __maybe_unused void
__ks_shard_push_routed(struct __ks_shard *shard, struct __ks_object *objects,
		       struct ks_freelist_node *node, u32 index)
{
	u64 route = READ_ONCE(shard->route), *word = &shard->first;

	if (route & __KS_ROUTE_SKIPS) {
		if (route == __ks_route_to_stack(route & __KS_ROUTE_SECOND))
			WRITE_ONCE(shard->route, 0);
		else
			word = __ks_shard_head(shard, ~route);
	}
	while (!__ks_head_push(word, objects, node, index))
		word = &shard->second;
}

static __always_inline void
__ks_shard_push(struct __ks_shard *shard, struct __ks_object *objects,
		struct ks_freelist_node *node, u32 index)
{
	if (READ_ONCE(shard->route) & __KS_ROUTE_SKIPS ||
	    !__ks_head_push(&shard->first, objects, node, index))
		__ks_shard_push_routed(shard, objects, node, index);
}

#endif /* _KSLOTS_SHARD_ROUTED_H */
