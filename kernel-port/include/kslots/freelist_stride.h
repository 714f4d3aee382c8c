/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * One CPU's share of a freelist: a few home cells, and a stack for the rest.
 * Internal: include <kslots/freelist.h>.
 *
 * Objects are numbered by slot, and never leave their stride. The first
 * KS_HOME_CELLS slots have a cell each. A borrower owns the cell that it
 * claimed, so it puts back with one store. The other slots are chained through
 * their nodes, from the head.
 */
#ifndef _KSLOTS_FREELIST_STRIDE_H
#define _KSLOTS_FREELIST_STRIDE_H

#include <linux/atomic.h>
#include <linux/bits.h>
#include <linux/build_bug.h>
#include <linux/cache.h>
#include <linux/compiler.h>
#include <linux/errno.h>
#include <linux/types.h>

#include "limits.h"

/*
 * How many of a CPU's objects have a home cell. Every file that shares a list
 * must see the same value.
 */
#ifndef KS_HOME_CELLS
#define KS_HOME_CELLS 8
#endif
static_assert(KS_HOME_CELLS >= 1 && KS_HOME_CELLS <= 8);

/*
 * A counted word is a 40-bit count above a 24-bit slot. Slot 0 has a home
 * cell, so there it means "none".
 *
 *   word   count                                     slot
 *   cell   gets and puts: even while it is free      none
 *   head   pops                                      the top of the stack
 *   link   the objects from here down                the next one down
 */
#define __KS_SLOT_BITS		24
/* A cell whose object is not added yet: the wrap comes with its first put. */
#define __KS_FIRST_CELL		__ks_counted(-3, 0)
/* An empty stack: the wrap comes with its first pop. */
#define __KS_FIRST_HEAD		__ks_counted(-1, 0)

static __always_inline u64 __ks_counted(u64 count, u32 slot)
{
	return count << __KS_SLOT_BITS | slot;
}

static __always_inline u64 __ks_count(u64 word)
{
	return word >> __KS_SLOT_BITS;
}

static __always_inline u32 __ks_slot(u64 word)
{
	return word & (BIT_ULL(__KS_SLOT_BITS) - 1);
}

static __always_inline u64 __ks_bumped(u64 word)
{
	return word + BIT_ULL(__KS_SLOT_BITS);
}

static __always_inline bool __ks_is_even(u64 word)
{
	return !(word & BIT_ULL(__KS_SLOT_BITS));
}

/**
 * struct ks_freelist_node - what a freelist keeps in each of its objects
 * @word: private. Leave it alone, even while you hold the object.
 *
 * Embed one anywhere in the object. It needs no initialization.
 */
struct ks_freelist_node {
	u64 word;
};

/*
 * The word of a node that is out is its ticket: all that the put needs.
 *
 *   kind      63 .. 24                23 .. 2           1 0
 *   home      the count that frees    stride, slot      0 1
 *   stacked   slot                    stride            1 0
 *   free      (its link, shifted up, or nothing)        0 0
 *
 * Carrying the count spares the put a load from a word just locked, which on
 * AMD Zen 3 costs as much as the get.
 */
#define __KS_TICKET_HOME	1
#define __KS_TICKET_STACKED	2
#define __KS_TICKET_KIND_BITS	2
#define __KS_TICKET_CPU_BITS	13
#define __KS_TICKET_CELL_SHIFT	(__KS_TICKET_KIND_BITS + __KS_TICKET_CPU_BITS)
static_assert(KS_MAX_CPUS == 1 << __KS_TICKET_CPU_BITS);

static __always_inline u64 __ks_home_ticket(u32 cpu, u32 slot, u64 out)
{
	return __ks_bumped(out) | slot << __KS_TICKET_CELL_SHIFT |
	       cpu << __KS_TICKET_KIND_BITS | __KS_TICKET_HOME;
}

static __always_inline u64 __ks_stacked_ticket(u32 cpu, u32 slot)
{
	return __ks_counted(slot, cpu << __KS_TICKET_KIND_BITS | __KS_TICKET_STACKED);
}

static __always_inline u32 __ks_ticket_kind(u64 ticket)
{
	return ticket & (BIT(__KS_TICKET_KIND_BITS) - 1);
}

static __always_inline u32 __ks_ticket_cpu(u64 ticket)
{
	return (ticket >> __KS_TICKET_KIND_BITS) & (KS_MAX_CPUS - 1);
}

static __always_inline u32 __ks_ticket_slot(u64 ticket)
{
	if (__ks_ticket_kind(ticket) == __KS_TICKET_HOME)
		return __ks_slot(ticket) >> __KS_TICKET_CELL_SHIFT;
	return __ks_count(ticket);
}

/* The link in a node, or 0 if the node has left the stack meanwhile. */
static __always_inline u64 __ks_node_link(const struct ks_freelist_node *node)
{
	u64 word = READ_ONCE(node->word);

	return __ks_ticket_kind(word) ? 0 : word >> __KS_TICKET_KIND_BITS;
}

struct __ks_stride {
	/* What any CPU may scan. */
	u64 cells[KS_HOME_CELLS];
	u64 head;

	/* Constant, and so apart from the words that a thief writes. */
	void *nodes ____cacheline_aligned;	/* inline nodes, or pointers to nodes */
	size_t pitch;				/* between inline nodes; else 0 */
	void *allocation;
	u32 cpu;
	u32 slots;

	/* What this CPU writes while it finds nothing. */
	u64 lucky ____cacheline_aligned;	/* the stride that it last stole from */
	atomic64_t misses;
};

static __always_inline struct ks_freelist_node *
__ks_stride_node(const struct __ks_stride *stride, u32 slot)
{
	if (stride->pitch)
		return stride->nodes + slot * stride->pitch;
	return ((struct ks_freelist_node **)stride->nodes)[slot];
}

static __always_inline struct ks_freelist_node *
__ks_stride_pop(struct __ks_stride *stride, u64 *seen)
{
	struct ks_freelist_node *node;
	u64 head, rest;

	for (;;) {
		/* ORDER top: acquires push, for the top's link and its object. */
		head = smp_load_acquire(&stride->head);
		if (!__ks_slot(head)) {
			*seen += head;
			return NULL;
		}
		node = __ks_stride_node(stride, __ks_slot(head));
		rest = __ks_counted(__ks_count(head) + 1, __ks_slot(__ks_node_link(node)));
		/* ORDER pop: releases for second-pass, as claim does. */
		if (cmpxchg64_release(&stride->head, head, rest) == head) {
			WRITE_ONCE(node->word, __ks_stacked_ticket(stride->cpu, __ks_slot(head)));
			return node;
		}
	}
}

/* Claims the cell of @slot if it still holds the even @value; else updates @value. */
static __always_inline bool __ks_stride_claim(struct __ks_stride *stride, u32 slot, u64 *value)
{
	u64 free = *value;

	/*
	 * ORDER claim: acquires handoff, and releases for second-pass, so that
	 * whoever sees this object out also sees the puts that came before this
	 * get.
	 */
	*value = cmpxchg64(&stride->cells[slot], free, __ks_bumped(free));
	return likely(*value == free);
}

/* The node of a cell just claimed from @value, with its ticket. */
static __always_inline struct ks_freelist_node *
__ks_stride_lend(struct __ks_stride *stride, u32 slot, u64 value)
{
	struct ks_freelist_node *node = __ks_stride_node(stride, slot);

	node->word = __ks_home_ticket(stride->cpu, slot, __ks_bumped(value));
	return node;
}

/* One try at the object of this home cell. A failure proves nothing. */
static __always_inline struct ks_freelist_node *
__ks_stride_take_cell(struct __ks_stride *stride, u32 slot)
{
	u64 value = READ_ONCE(stride->cells[slot]), free = value;

	if (__ks_is_even(value) && __ks_stride_claim(stride, slot, &value))
		return __ks_stride_lend(stride, slot, free);
	return NULL;
}

/* Takes a free object. With none, adds to @seen the counts that said so. */
static __always_inline struct ks_freelist_node *
__ks_stride_take(struct __ks_stride *stride, u64 *seen)
{
	u64 value, free;
	u32 slot;

	for (slot = 0; slot < KS_HOME_CELLS; slot++) {
		value = READ_ONCE(stride->cells[slot]);
		while (__ks_is_even(value)) {
			free = value;
			if (__ks_stride_claim(stride, slot, &value))
				return __ks_stride_lend(stride, slot, free);
		}
		*seen += value;
	}
	return __ks_stride_pop(stride, seen);
}

/* The head, and the depth of the stack, which is right while the head stays. */
static __always_inline u64 __ks_stride_top(const struct __ks_stride *stride, u64 *depth)
{
	/* ORDER depth: acquires push, for the depth in the top's link. */
	u64 head = smp_load_acquire(&stride->head);

	*depth = 0;
	if (__ks_slot(head))
		*depth = __ks_count(__ks_node_link(__ks_stride_node(stride, __ks_slot(head))));
	return head;
}

static __always_inline void
__ks_stride_push(struct __ks_stride *stride, struct ks_freelist_node *node, u32 slot)
{
	u64 head, depth, top;

	do {
		head = __ks_stride_top(stride, &depth);
		WRITE_ONCE(node->word,
			   __ks_counted(depth + 1, __ks_slot(head)) << __KS_TICKET_KIND_BITS);
		top = __ks_counted(__ks_count(head), slot);
		/* ORDER push: releases the link and the object, for top and depth. */
	} while (cmpxchg64_release(&stride->head, head, top) != head);
}

/* What a failed take would add. Counts only rise: an equal sum means no change. */
static __always_inline u64 __ks_stride_sum(const struct __ks_stride *stride)
{
	u64 sum = 0;
	u32 slot;

	for (slot = 0; slot < KS_HOME_CELLS; slot++)
		sum += READ_ONCE(stride->cells[slot]);
	return sum + READ_ONCE(stride->head);
}

static __always_inline u32 __ks_stride_free_estimate(const struct __ks_stride *stride)
{
	u32 slot, home = 0;
	u64 depth;

	for (slot = 0; slot < KS_HOME_CELLS; slot++)
		home += __ks_is_even(READ_ONCE(stride->cells[slot]));
	__ks_stride_top(stride, &depth);
	return home + depth;
}

/* The ticket of a slot that is out. */
static __always_inline u64 __ks_stride_ticket_of(const struct __ks_stride *stride, u32 slot)
{
	if (slot < KS_HOME_CELLS)
		return __ks_home_ticket(stride->cpu, slot, READ_ONCE(stride->cells[slot]));
	return __ks_stacked_ticket(stride->cpu, slot);
}

/* Frees the ticket's slot, and touches the list no more once it has. */
static __always_inline void
__ks_stride_put(struct __ks_stride *stride, struct ks_freelist_node *node, u64 ticket)
{
	u32 slot = __ks_ticket_slot(ticket);

	if (slot >= KS_HOME_CELLS) {
		__ks_stride_push(stride, node, slot);
		return;
	}
	node->word = 0;
	/* ORDER handoff: the next borrower sees what this one wrote; pairs with claim. */
	smp_store_release(&stride->cells[slot], __ks_counted(__ks_count(ticket), 0));
}

#endif /* _KSLOTS_FREELIST_STRIDE_H */
