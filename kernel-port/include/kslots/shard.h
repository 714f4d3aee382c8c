/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * One CPU's share of the objects: a few cells, and two stacks for the rest.
 * Internal: include <kslots/freelist.h>.
 *
 * A borrower owns the cell that it claimed, so it puts back with one store. The
 * stacks are chained through the nodes, and a head's count of pops guards
 * against ABA. Words name an object by its index in a table.
 */
#ifndef _KSLOTS_SHARD_H
#define _KSLOTS_SHARD_H

#include <linux/atomic.h>
#include <linux/cache.h>

#include "shard_node.h"

/*
 * How many cells a shard fills. A model checker lowers it, so that a few objects
 * reach every slow path.
 */
#ifndef __KS_HOME_CELLS
#define __KS_HOME_CELLS 8
#endif
#define __KS_MAX_CELLS 8
static_assert(__KS_HOME_CELLS >= 1 && __KS_HOME_CELLS <= __KS_MAX_CELLS);

/* What an index stands for. It changes only when its object is added, or moves. */
struct __ks_object {
	struct ks_freelist_node *node;
	u64 *cell;	/* its last, which only its holder looks at */
};

/*
 * While one of the first __KS_HOME_CELLS cells is unused, so is every later cell,
 * and so are the stacks. A scan stops there. After those cells comes the spare.
 * Only a refill uses that, so objects that are taken early and kept do not hold
 * every cell.
 */
struct __ks_shard {
	/* What any CPU may scan. The cells keep the heads apart, where lines are 64 bytes. */
	u64 first;
	u64 cells[__KS_MAX_CELLS + 1];
	u64 second;

	/* Seldom written, and so apart from those. First, the object that each cell last had. */
	struct ks_freelist_node *tenants[__KS_MAX_CELLS + 1] ____cacheline_aligned;
	u32 number;
	/* Where the shards of its NUMA node are, in the order of a search. */
	u32 near_first;
	u32 near_count;
	void *allocation;

	/* What its own CPU writes, off the lines that the others scan. */
	u64 route ____cacheline_aligned;
	u64 next_victim;	/* a count of steals, above a place in that order */
	u64 last_miss;		/* the sum of all the shards' counts, as of its last miss */
	atomic64_t misses;
};

struct __ks_shards {
	struct __ks_shard **all;
	struct __ks_object *objects;	/* by index, each once it is added */
	u32 count;
	u32 capacity;
	/* The shards, with those of each NUMA node together. */
	struct __ks_shard **order;
};

/* Takes the object of @cell if that still holds @free. @leave is __KS_VACANT or 0. */
static __always_inline bool __ks_cell_claim(u64 *cell, u64 free, u64 leave)
{
	/*
	 * ORDER claim: acquires handoff, and releases for second-pass, so that
	 * whoever sees this object out also sees the puts that came before this
	 * get.
	 */
	return likely(cmpxchg64(cell, free, __ks_word_out(__ks_word_bumped(free)) | leave) == free);
}

/* Frees the object of @node, which owns @cell by @ticket. */
static __always_inline void __ks_cell_put(u64 *cell, struct ks_freelist_node *node, u64 ticket)
{
	__ks_node_set_ticket(node, 0);
	/* ORDER handoff: the next borrower sees what this one wrote; pairs with claim. */
	smp_store_release(cell, ticket);
}

/*
 * Borrows from the cell at @position if that still holds @free. Neither the ticket
 * nor the node's address comes from the claim's result, or the put would wait for it.
 */
static __always_inline struct ks_freelist_node *
__ks_shard_claim(struct __ks_shard *shard, u64 position, u64 free)
{
	struct ks_freelist_node *node;

	if (!__ks_cell_claim(&shard->cells[position], free, 0))
		return NULL;
	node = shard->tenants[position];
	__ks_node_set_ticket(node, __ks_word_bumped(free));
	return node;
}

/* Gives an object that is out a ticket for one of the first @count cells, if one is vacant. */
static __always_inline bool
__ks_shard_find_cell(struct __ks_shard *shard, u32 count, struct __ks_object *objects, u32 index)
{
	struct ks_freelist_node *node = objects[index].node;
	u64 value, *cell;
	u32 position;

	for (position = 0; position < count; position++) {
		cell = &shard->cells[position];
		value = READ_ONCE(*cell);
		if (!__ks_word_is_vacant(value))
			continue;
		/* ORDER adopt: acquires the thief's claim, so the last tenant has been read. */
		if (cmpxchg64_acquire(cell, value, __ks_word_out(value)) != value)
			continue;
		shard->tenants[position] = node;
		objects[index].cell = cell;
		__ks_node_set_ticket(node, __ks_word_out(value) | __ks_word_naming(index));
		return true;
	}
	return false;
}

/* Makes @shard the home of an object that is out and has no cell: an add is a put after this. */
static __always_inline void
__ks_shard_adopt(struct __ks_shard *shard, struct __ks_object *objects, u32 index)
{
	if (!__ks_shard_find_cell(shard, __KS_HOME_CELLS, objects, index))
		__ks_node_set_ticket(objects[index].node, __ks_stack_ticket(shard->number, index));
}

static __always_inline u64 __ks_head_read(const u64 *word)
{
	/* ORDER top: acquires push, for the top's link and its object. */
	return smp_load_acquire(word);
}

/* The word of the node on top of @head, or 0. It is garbage if that has left meanwhile. */
static __always_inline u64 __ks_head_link(struct __ks_object *objects, u64 head)
{
	return __ks_word_is_free(head) ? READ_ONCE(objects[__ks_word_index(head)].node->word) : 0;
}

/* What a pop found. */
struct __ks_popped {
	u64 head;
	u64 depth;
};

/* One try at the top of a stack. After a failure too, @popped has the head that it read. */
static __always_inline struct ks_freelist_node *
__ks_shard_pop(struct __ks_shard *shard, struct __ks_object *objects, u64 *word,
	       struct __ks_popped *popped)
{
	u64 head = __ks_head_read(word), link, rest;
	struct ks_freelist_node *node;

	popped->head = head;
	if (!__ks_word_is_free(head))
		return NULL;
	node = objects[__ks_word_index(head)].node;
	link = READ_ONCE(node->word);
	rest = __ks_word_out(__ks_word_bumped(head)) | __ks_link_below(link);
	/* ORDER pop: releases for second-pass, as claim does. */
	if (unlikely(cmpxchg64_release(word, head, rest) != head))
		return NULL;
	popped->depth = __ks_link_depth(link);
	__ks_node_set_ticket(node, __ks_stack_ticket(shard->number, __ks_word_index(head)));
	return node;
}

/* The same, until it succeeds or the stack is empty. */
static __always_inline struct ks_freelist_node *
__ks_shard_pop_one(struct __ks_shard *shard, struct __ks_object *objects, u64 *word,
		   struct __ks_popped *popped)
{
	struct ks_freelist_node *node;

	do {
		node = __ks_shard_pop(shard, objects, word, popped);
	} while (!node && __ks_word_is_free(popped->head));
	return node;
}

/* One try at pushing @node, which the caller holds. */
static __always_inline bool __ks_head_push(u64 *word, struct __ks_object *objects,
					   struct ks_freelist_node *node, u32 index)
{
	u64 head = __ks_head_read(word), depth = __ks_link_depth(__ks_head_link(objects, head));
	u64 top = __ks_word_out(head) | __ks_word_naming(index);

	WRITE_ONCE(node->word, __ks_link(depth + 1, __ks_word_top(head)));
	/* ORDER push: releases the link and the object, for top. */
	return likely(cmpxchg64_release(word, head, top) == head);
}

/* The depth of a stack, which is right while its head stays. */
static __always_inline u64 __ks_head_depth(const u64 *word, struct __ks_object *objects)
{
	u64 link = __ks_head_link(objects, __ks_head_read(word));

	return __ks_ticket_kind(link) ? 0 : __ks_link_depth(link);
}

static __always_inline u64
__ks_shard_free_estimate(const struct __ks_shard *shard, struct __ks_object *objects)
{
	u64 free = 0;
	u32 position;

	for (position = 0; position <= __KS_HOME_CELLS; position++)
		free += __ks_word_is_free(READ_ONCE(shard->cells[position]));
	free += __ks_head_depth(&shard->first, objects);
	return free + __ks_head_depth(&shard->second, objects);
}

#endif /* _KSLOTS_SHARD_H */
