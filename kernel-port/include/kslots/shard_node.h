/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The word that is in each object: its link while it is on a stack, and its
 * ticket while it is out. Internal: include <kslots/freelist.h>.
 */
#ifndef _KSLOTS_SHARD_NODE_H
#define _KSLOTS_SHARD_NODE_H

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
 * A ticket is all that the put needs. Its index is where any word has one.
 *
 *   kind      63 .. 28                 27 .. 3     2 1 0
 *   cell      the count that frees     index       0 0 1
 *   stack     shard                    index       0 1 0
 *   free      (its link, shifted up, or nothing)     0 0
 *
 * So a cell's ticket is the word to store there. Carrying it spares the put a load
 * from a word just locked, which on AMD Zen 3 costs as much as the get.
 */
#define __KS_TICKET_CELL	__KS_FREE
#define __KS_TICKET_STACK	2
#define __KS_TICKET_KIND_BITS	2

static __always_inline u64 __ks_stack_ticket(u64 shard, u32 index)
{
	return shard << __KS_COUNT_SHIFT | index << __KS_INDEX_SHIFT | __KS_TICKET_STACK;
}

static __always_inline u32 __ks_ticket_kind(u64 ticket)
{
	return ticket & (BIT(__KS_TICKET_KIND_BITS) - 1);
}

static __always_inline u64 __ks_ticket_shard(u64 ticket)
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
 * as a link. kslots' Rust keeps the ticket in its lease, so the drift check leaves
 * out this file's accesses: add no other.
 */
static __always_inline void __ks_node_set_ticket(struct ks_freelist_node *node, u64 ticket)
{
	WRITE_ONCE(node->word, ticket);
}

#endif /* _KSLOTS_SHARD_NODE_H */
