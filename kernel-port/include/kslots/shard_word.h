/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The word that a shard's cells and heads are made of.
 * Internal: include <kslots/freelist.h>.
 *
 *     63           28 27           3  2  1    0
 *    | count of takes |    index    | 0  0 | FREE |
 *
 * A cell that is not free has no index, and uses two of those bits: it is
 * VACANT if it has no borrower either, and also UNUSED if it has never had one.
 * Bits 1 and 2 are for reserved words, in kslots' Rust. An NMI cannot wait for another
 * CPU, as revoking one takes, so here every word changes by compare-and-swap.
 */
#ifndef _KSLOTS_SHARD_WORD_H
#define _KSLOTS_SHARD_WORD_H

#include <linux/bits.h>
#include <linux/compiler.h>
#include <linux/types.h>

#include "limits.h"

#define __KS_FREE		BIT_ULL(0)
#define __KS_VACANT		BIT_ULL(3)
#define __KS_UNUSED		BIT_ULL(4)
#define __KS_INDEX_SHIFT	3
#define __KS_COUNT_SHIFT	28
#define __KS_ONE_TAKE		BIT_ULL(__KS_COUNT_SHIFT)
#define __KS_COUNT_MASK		(~(__KS_ONE_TAKE - 1))

/* The count of either wraps with its first take. */
#define __KS_NEW_HEAD		__KS_COUNT_MASK
#define __KS_NEW_CELL		(__KS_COUNT_MASK | __KS_VACANT | __KS_UNUSED)

/* The low bits of a word in which @index is free. */
static __always_inline u32 __ks_word_naming(u32 index)
{
	return index << __KS_INDEX_SHIFT | __KS_FREE;
}

static __always_inline u32 __ks_word_top(u64 word)
{
	return word & ~__KS_COUNT_MASK;
}

static __always_inline u32 __ks_word_index(u64 word)
{
	return __ks_word_top(word) >> __KS_INDEX_SHIFT;
}

/* With its count alone: a cell that is out. */
static __always_inline u64 __ks_word_out(u64 word)
{
	return word & __KS_COUNT_MASK;
}

/* After one more take. */
static __always_inline u64 __ks_word_bumped(u64 word)
{
	return word + __KS_ONE_TAKE;
}

/* How many takes the word has seen, modulo 2^36. */
static __always_inline u64 __ks_word_takes(u64 word)
{
	return __ks_word_bumped(word) >> __KS_COUNT_SHIFT;
}

static __always_inline bool __ks_word_is_free(u64 word)
{
	return word & __KS_FREE;
}

static __always_inline bool __ks_word_is_vacant(u64 word)
{
	return (word & (__KS_FREE | __KS_VACANT)) == __KS_VACANT;
}

/* Whether it is a cell that is simply out: neither free nor unused. */
static __always_inline bool __ks_word_is_taken(u64 word)
{
	return !(word & (__KS_FREE | __KS_UNUSED));
}

#endif /* _KSLOTS_SHARD_WORD_H */
