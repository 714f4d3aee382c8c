/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * One CPU's share of a freelist: a few home cells, and two stacks for the rest.
 * Internal: include <kslots/freelist.h>.
 *
 * Objects are numbered by slot, and never leave their stride. The first
 * __KS_HOME_CELLS slots have a cell each. A borrower owns the cell that it
 * claimed, so it puts back with one store. The other slots are chained through
 * their nodes, from either head.
 */
#ifndef _KSLOTS_FREELIST_STRIDE_H
#define _KSLOTS_FREELIST_STRIDE_H

#include <linux/atomic.h>
#include <linux/build_bug.h>
#include <linux/cache.h>
#include <linux/compiler.h>
#include <linux/errno.h>
#include <linux/smp.h>
#include <linux/types.h>

#include "freelist_node.h"

/*
 * How many of a CPU's objects have a home cell. A model checker lowers it, so
 * that a few objects reach every slow path.
 */
#ifndef __KS_HOME_CELLS
#define __KS_HOME_CELLS 8
#endif
static_assert(__KS_HOME_CELLS >= 1 && __KS_HOME_CELLS <= 8);

/* The link in a node's word. It is garbage if the node has left the stack meanwhile. */
static __always_inline u64 __ks_link(u64 word)
{
	return word >> __KS_TICKET_KIND_BITS;
}

/*
 * A stride's route says where its own gets look first, and where its puts go.
 * Any route is correct.
 *
 * Gets pop from the front stack. One that finds every home cell out and that
 * stack deep notes its CPU, and later gets pass the cells over. A put to a stack
 * from that CPU ends this: the burst is over. A put from any other goes to the
 * back stack, whose head is on another line. When the front runs out, the two
 * change places. So while one CPU gets and another puts, each has a line to itself.
 */
#define __KS_ROUTE_SECOND	1ULL	/* the second stack is the front */
#define __KS_ROUTE_SKIPS	2ULL	/* the cells are passed over */
#define __KS_ROUTE_CPU_SHIFT	2

static __always_inline u64 __ks_route_turned(u64 route)
{
	return route ^ __KS_ROUTE_SECOND;
}

static __always_inline u64 __ks_route_with_cells(u64 route)
{
	return route & __KS_ROUTE_SECOND;
}

static __always_inline u64 __ks_route_without_cells(u64 route, u64 cpu)
{
	return __ks_route_with_cells(route) | __KS_ROUTE_SKIPS | cpu << __KS_ROUTE_CPU_SHIFT;
}

struct __ks_stride {
	/* What any CPU may scan. The cells keep the heads apart, where lines are 64 bytes. */
	u64 first;
	u64 cells[8];
	u64 second;

	/* Constant, and so apart from the words that a thief writes. */
	void *nodes ____cacheline_aligned;	/* inline nodes, or pointers to nodes */
	size_t pitch;				/* between inline nodes; else 0 */
	void *allocation;
	u32 cpu;
	u32 slots;
	u64 ticket;				/* a home ticket, but for its slot and count */
	struct ks_freelist_node *home[8];	/* each cell's node, once it is added */

	/* Hints and counts that its own CPU writes, off the lines that the others scan. */
	u64 route ____cacheline_aligned;
	u64 lucky;				/* the stride that it last stole from */
	atomic64_t misses;
};

static __always_inline struct ks_freelist_node *
__ks_stride_node(const struct __ks_stride *stride, u32 slot)
{
	if (stride->pitch)
		return stride->nodes + slot * stride->pitch;
	return ((struct ks_freelist_node **)stride->nodes)[slot];
}

static __always_inline u64 *__ks_stride_front(struct __ks_stride *stride, u64 route)
{
	return route & __KS_ROUTE_SECOND ? &stride->second : &stride->first;
}

/*
 * Pops from the stack whose head is @word, and gives the @depth that it had. If
 * it is empty, adds that head to @seen.
 */
static __always_inline struct ks_freelist_node *
__ks_stride_pop(struct __ks_stride *stride, u64 *word, u64 *seen, u64 *depth)
{
	struct ks_freelist_node *node;
	u64 head, link, rest;

	for (;;) {
		/* ORDER top: acquires push, for the top's link and its object. */
		head = smp_load_acquire(word);
		if (!__ks_slot(head)) {
			*seen += head;
			return NULL;
		}
		node = __ks_stride_node(stride, __ks_slot(head));
		link = __ks_link(READ_ONCE(node->word));
		rest = __ks_counted(__ks_count(head) + 1, __ks_slot(link));
		/* ORDER pop: releases for second-pass, as claim does. */
		if (cmpxchg64_release(word, head, rest) == head)
			break;
	}
	*depth = __ks_count(link);
	__ks_node_set_ticket(node, __ks_stacked_ticket(stride->cpu, __ks_slot(head)));
	return node;
}

/* Claims @cell if it still holds the even @value; else updates @value. */
static __always_inline bool __ks_cell_claim(u64 *cell, u64 *value)
{
	u64 free = *value;

	/*
	 * ORDER claim: acquires handoff, and releases for second-pass, so that
	 * whoever sees this object out also sees the puts that came before this
	 * get.
	 */
	*value = cmpxchg64(cell, free, __ks_bumped(free));
	return likely(*value == free);
}

/* Frees the object of @node, whose cell and ticket these are. */
static __always_inline void __ks_cell_put(u64 *cell, struct ks_freelist_node *node, u64 ticket)
{
	node->word = 0;
	/* ORDER handoff: the next borrower sees what this one wrote; pairs with claim. */
	smp_store_release(cell, __ks_counted(__ks_count(ticket), 0));
}

/*
 * Claims this home cell as __ks_cell_claim() does, and gives its node a ticket.
 * That is made first, or the put's address would wait for the claim's result.
 */
static __always_inline bool
__ks_stride_claim(struct __ks_stride *stride, u32 slot, u64 *value, struct ks_freelist_node **node)
{
	u64 ticket = __ks_bumped(__ks_bumped(*value)) + (slot << __KS_TICKET_CELL_SHIFT) +
		     stride->ticket;

	if (!__ks_cell_claim(&stride->cells[slot], value))
		return false;
	*node = stride->home[slot];
	(*node)->word = ticket;
	return true;
}

/* One try at the object of this home cell. A failure proves nothing. */
static __always_inline struct ks_freelist_node *
__ks_stride_take_cell(struct __ks_stride *stride, u32 slot)
{
	u64 value = READ_ONCE(stride->cells[slot]);
	struct ks_freelist_node *node;

	return __ks_is_even(value) && __ks_stride_claim(stride, slot, &value, &node) ? node : NULL;
}

/* Takes the object of one of the first @count cells, or adds their values to @seen. */
static __always_inline struct ks_freelist_node *
__ks_stride_take_among(struct __ks_stride *stride, u32 count, u64 *seen)
{
	struct ks_freelist_node *node;
	u64 value;
	u32 slot;

	/* GCC's -O2 leaves each scan of the cells rolled, at twice the cost. */
#pragma GCC unroll 8
	for (slot = 0; slot < count; slot++) {
		value = READ_ONCE(stride->cells[slot]);
		while (unlikely(__ks_is_even(value))) {
			if (__ks_stride_claim(stride, slot, &value, &node))
				return node;
		}
		*seen += value;
	}
	return NULL;
}

/*
 * Takes a free object, whatever the route. With none, adds to @seen the counts
 * that said so. It reads only the words that a stride of this many @slots can use.
 */
static __always_inline struct ks_freelist_node *
__ks_stride_take(struct __ks_stride *stride, u32 slots, u64 *seen)
{
	u64 depth;

	if (slots <= __KS_HOME_CELLS)
		return __ks_stride_take_among(stride, slots, seen);
	return __ks_stride_take_among(stride, __KS_HOME_CELLS, seen) ?:
	       __ks_stride_pop(stride, &stride->first, seen, &depth) ?:
	       __ks_stride_pop(stride, &stride->second, seen, &depth);
}

/* Takes the object that the route leads to. A failure proves nothing. */
static __always_inline struct ks_freelist_node *__ks_stride_take_routed(struct __ks_stride *stride)
{
	struct ks_freelist_node *node;
	u64 route = READ_ONCE(stride->route), value, depth, seen = 0;
	u32 slot;

	if (unlikely(route & __KS_ROUTE_SKIPS))
		return __ks_stride_pop(stride, __ks_stride_front(stride, route), &seen, &depth);
#pragma GCC unroll 8
	for (slot = 0; slot < __KS_HOME_CELLS; slot++) {
		value = READ_ONCE(stride->cells[slot]);
		while (__ks_is_even(value)) {
			if (__ks_stride_claim(stride, slot, &value, &node))
				return node;
		}
	}
	node = __ks_stride_pop(stride, __ks_stride_front(stride, route), &seen, &depth);
	/* With no more left than there are cells, the route would soon lead back to those. */
	if (node && depth > __KS_HOME_CELLS + 1)
		WRITE_ONCE(stride->route, __ks_route_without_cells(route, raw_smp_processor_id()));
	return node;
}

/* Looks where a failed __ks_stride_take_routed() did not. */
static __always_inline struct ks_freelist_node *__ks_stride_turn(struct __ks_stride *stride)
{
	u64 route = READ_ONCE(stride->route), turned = __ks_route_turned(route), depth, seen = 0;
	struct ks_freelist_node *node;

	node = __ks_stride_pop(stride, __ks_stride_front(stride, turned), &seen, &depth);
	if (node) {
		WRITE_ONCE(stride->route, __ks_route_without_cells(turned, raw_smp_processor_id()));
		return node;
	}
	if (!(route & __KS_ROUTE_SKIPS))
		return NULL;
	WRITE_ONCE(stride->route, __ks_route_with_cells(route));
	return __ks_stride_take_among(stride, __KS_HOME_CELLS, &seen);
}

/* What the head @word holds, and in @top the word of the node at its top, or 0. */
static __always_inline u64
__ks_stride_top(const struct __ks_stride *stride, const u64 *word, u64 *top)
{
	/* ORDER depth: acquires push, for the depth in the top's link. */
	u64 head = smp_load_acquire(word);

	*top = __ks_slot(head) ? READ_ONCE(__ks_stride_node(stride, __ks_slot(head))->word) : 0;
	return head;
}

/* The depth of a stack, which is right while its head stays. */
static __always_inline u32 __ks_stride_depth(const struct __ks_stride *stride, const u64 *word)
{
	u64 top;

	__ks_stride_top(stride, word, &top);
	return __ks_ticket_kind(top) ? 0 : __ks_count(__ks_link(top));
}

/* The head for a put from this CPU. */
static __always_inline u64 *__ks_stride_destination(struct __ks_stride *stride)
{
	u64 route = READ_ONCE(stride->route);

	if (route & __KS_ROUTE_SKIPS) {
		if (route != __ks_route_without_cells(route, raw_smp_processor_id()))
			return __ks_stride_front(stride, __ks_route_turned(route));
		WRITE_ONCE(stride->route, __ks_route_with_cells(route));
	}
	return __ks_stride_front(stride, route);
}

static __always_inline void
__ks_stride_push(struct __ks_stride *stride, struct ks_freelist_node *node, u32 slot)
{
	u64 *word = __ks_stride_destination(stride);
	u64 head, depth, top;

	do {
		head = __ks_stride_top(stride, word, &top);
		depth = __ks_count(__ks_link(top));
		WRITE_ONCE(node->word,
			   __ks_counted(depth + 1, __ks_slot(head)) << __KS_TICKET_KIND_BITS);
		top = __ks_counted(__ks_count(head), slot);
		/* ORDER push: releases the link and the object, for top and depth. */
	} while (cmpxchg64_release(word, head, top) != head);
}

/* What a failed take would add. Counts only rise: an equal sum means no change. */
static __always_inline u64 __ks_stride_sum(const struct __ks_stride *stride, u32 slots)
{
	u64 sum = 0;
	u32 slot;

	if (slots <= __KS_HOME_CELLS) {
		for (slot = 0; slot < slots; slot++)
			sum += READ_ONCE(stride->cells[slot]);
		return sum;
	}
#pragma GCC unroll 8
	for (slot = 0; slot < __KS_HOME_CELLS; slot++)
		sum += READ_ONCE(stride->cells[slot]);
	sum += READ_ONCE(stride->first);
	return sum + READ_ONCE(stride->second);
}

static __always_inline u32 __ks_stride_free_estimate(const struct __ks_stride *stride)
{
	u32 slot, free = 0;

	for (slot = 0; slot < __KS_HOME_CELLS; slot++)
		free += __ks_is_even(READ_ONCE(stride->cells[slot]));
	free += __ks_stride_depth(stride, &stride->first);
	return free + __ks_stride_depth(stride, &stride->second);
}

/* An add is a put of an object that has been out from the start. */
static __always_inline void
__ks_stride_admit(struct __ks_stride *stride, u32 slot, struct ks_freelist_node *node)
{
	if (slot >= __KS_HOME_CELLS) {
		__ks_stride_push(stride, node, slot);
		return;
	}
	stride->home[slot] = node;
	__ks_cell_put(&stride->cells[slot], node, __ks_bumped(READ_ONCE(stride->cells[slot])));
}

#endif /* _KSLOTS_FREELIST_STRIDE_H */
