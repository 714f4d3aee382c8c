/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A freelist's words, and the one of them that is in each object.
 * Internal: include <kslots/freelist.h>.
 */
#ifndef _KSLOTS_FREELIST_NODE_H
#define _KSLOTS_FREELIST_NODE_H

#include <linux/bits.h>
#include <linux/build_bug.h>
#include <linux/compiler.h>
#include <linux/types.h>

#include "limits.h"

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
 *
 * Embed one anywhere in the object. It needs no initialization. Leave it alone,
 * even while you hold the object.
 */
struct ks_freelist_node {
	/* private: */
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

static __always_inline u64 __ks_home_ticket(u32 cpu, u32 slot, u64 frees)
{
	return frees | slot << __KS_TICKET_CELL_SHIFT | cpu << __KS_TICKET_KIND_BITS |
	       __KS_TICKET_HOME;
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

/* The slot of a home ticket. That of a stacked one is its count. */
static __always_inline u32 __ks_ticket_cell(u64 ticket)
{
	return (ticket >> __KS_TICKET_CELL_SHIFT) & 7;
}

/*
 * Gives a node that has left a stack its ticket, while a stalled pop may still
 * read it. The Rust keeps the ticket in its lease, so the drift check leaves out
 * this file's accesses: add no other.
 */
static __always_inline void __ks_node_set_ticket(struct ks_freelist_node *node, u64 ticket)
{
	WRITE_ONCE(node->word, ticket);
}

#endif /* _KSLOTS_FREELIST_NODE_H */
