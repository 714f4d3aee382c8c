/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The word that is in each object: its link while it is on a stack, and its
 * ticket while it is out. Internal: include <kslots/freelist.h>.
 */
#ifndef _KSLOTS_SHARD_NODE_H
#define _KSLOTS_SHARD_NODE_H

#include <linux/build_bug.h>

#include "shard_word.h"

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
 * A ticket is all that the put needs.
 *
 *   kind      63 .. 28                 27 .. 2            1 0
 *   cell      the count that frees     position, shard    0 1
 *   stack     index                    shard              1 0
 *   free      (its link, shifted up, or nothing)          0 0
 *
 * Carrying the count spares the put a load from a word just locked, which on
 * AMD Zen 3 costs as much as the get.
 */
#define __KS_TICKET_CELL	1
#define __KS_TICKET_STACK	2
#define __KS_TICKET_KIND_BITS	2
#define __KS_TICKET_SHARD_BITS	13
#define __KS_TICKET_CELL_SHIFT	(__KS_TICKET_KIND_BITS + __KS_TICKET_SHARD_BITS)
static_assert(KS_MAX_CPUS == 1 << __KS_TICKET_SHARD_BITS);

/* But for its count. */
static __always_inline u32 __ks_cell_ticket(u32 shard, u32 position)
{
	return position << __KS_TICKET_CELL_SHIFT | shard << __KS_TICKET_KIND_BITS |
	       __KS_TICKET_CELL;
}

static __always_inline u64 __ks_stack_ticket(u32 shard, u64 index)
{
	return index << __KS_COUNT_SHIFT | shard << __KS_TICKET_KIND_BITS | __KS_TICKET_STACK;
}

static __always_inline u32 __ks_ticket_kind(u64 ticket)
{
	return ticket & (BIT(__KS_TICKET_KIND_BITS) - 1);
}

static __always_inline u32 __ks_ticket_shard(u64 ticket)
{
	return (ticket >> __KS_TICKET_KIND_BITS) & (KS_MAX_CPUS - 1);
}

static __always_inline u32 __ks_ticket_position(u64 ticket)
{
	return __ks_word_top(ticket) >> __KS_TICKET_CELL_SHIFT;
}

static __always_inline u64 __ks_ticket_index(u64 ticket)
{
	return ticket >> __KS_COUNT_SHIFT;
}

/* A link has the depth from its node down, above the low bits of a head for the rest. */
static __always_inline u64 __ks_link(u64 depth, u32 below)
{
	return (depth << __KS_COUNT_SHIFT | below) << __KS_TICKET_KIND_BITS;
}

static __always_inline u64 __ks_link_depth(u64 link)
{
	return link >> (__KS_COUNT_SHIFT + __KS_TICKET_KIND_BITS);
}

static __always_inline u32 __ks_link_below(u64 link)
{
	return __ks_word_top(link >> __KS_TICKET_KIND_BITS);
}

/*
 * Sets a node's ticket, or with 0 ends it. A stalled pop may still read the word
 * as a link. The Rust keeps the ticket in its lease, so the drift check leaves
 * out this file's accesses: add no other.
 */
static __always_inline void __ks_node_set_ticket(struct ks_freelist_node *node, u64 ticket)
{
	WRITE_ONCE(node->word, ticket);
}

#endif /* _KSLOTS_SHARD_NODE_H */
