/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * What is known of each XOL slot, and the choice among a few of one CPU's.
 * Internal: include <kslots/xol.h>.
 */
#ifndef _KSLOTS_XOL_SET_H
#define _KSLOTS_XOL_SET_H

#include <linux/string.h>

#include "freelist.h"

/* The longest instruction that its key describes in full. */
#define __KS_XOL_SHORT		16
/* The wrap comes with the first invalidation. No epoch is 0. */
#define __KS_XOL_FIRST_EPOCH	(-2)
#define __KS_XOL_EPOCH_STEP	4

/* An instruction's length, and its first and last bytes, which may overlap. */
struct __ks_xol_key {
	u64 head;
	u64 tail;
	size_t len;
};

static __always_inline u64 __ks_xol_load64(const u8 *bytes)
{
	u64 word;

	memcpy(&word, bytes, sizeof(word));
	return word;
}

static __always_inline u32 __ks_xol_load32(const u8 *bytes)
{
	u32 word;

	memcpy(&word, bytes, sizeof(word));
	return word;
}

/* @len is not 0. */
static __always_inline struct __ks_xol_key __ks_xol_key_of(const u8 *bytes, size_t len)
{
	struct __ks_xol_key key = { .len = len };

	if (len >= 8) {
		key.head = __ks_xol_load64(bytes);
		key.tail = __ks_xol_load64(bytes + len - 8);
	} else if (len >= 4) {
		key.head = __ks_xol_load32(bytes);
		key.tail = __ks_xol_load32(bytes + len - 4);
	} else {
		key.head = bytes[0] | bytes[len / 2] << 8;
		key.tail = bytes[len - 1];
	}
	return key;
}

static __always_inline u64 __ks_xol_mix(u64 hash, u64 word)
{
	return ((hash << 29 | hash >> 35) ^ word) * 0x9e3779b97f4a7c15ULL;
}

/* A hash of all of @bytes, whose key is @key. Its top bits are its best. */
static __always_inline u64 __ks_xol_hint(struct __ks_xol_key key, const u8 *bytes)
{
	u64 hash = __ks_xol_mix(key.len, key.head);
	size_t at;

	if (unlikely(key.len > __KS_XOL_SHORT)) {
		for (at = 8; at + 8 <= key.len; at += 8)
			hash = __ks_xol_mix(hash, __ks_xol_load64(bytes + at));
	}
	return __ks_xol_mix(hash, key.tail);
}

/*
 * Follows a set's stride, with a word of each kind for each way: a slot that
 * has a home cell. These are hints, read before the claim: a stale one costs a
 * write at most.
 */
struct __ks_xol_directory {
	u64 hints[KS_HOME_CELLS];	/* the hash of what the way holds, or 0 */
	u64 epochs[KS_HOME_CELLS];	/* that content's epoch, or 0 */
	u64 hand;			/* where the next eviction starts to look */
	u32 ways;
	u32 cpu;
};

/* What a hit needs comes first. */
struct __ks_xol_record {
	struct ks_freelist_node node;
	u64 hint;		/* as in the directory, for those who come by a shortcut */
	u64 *cell;		/* constant; NULL for a slot that lies on a stack */

	/* The holder's: what the last completed write left, and when it began. */
	struct __ks_xol_key key;
	u64 epoch;

	unsigned long address;	/* constant */

	/* Only the holder raises these, so they need no locked instruction. */
	u64 hits;
	u64 writes;
	u64 steals;

	u64 passed;		/* the hits as of the last write, or the hand's last visit */

	/* Constant. */
	struct __ks_stride *stride;
	u32 way;

	/* Of the whole instruction, if that is longer than __KS_XOL_SHORT. */
	u8 copy[];
};

static __always_inline struct __ks_xol_directory *__ks_xol_directory_of(struct __ks_stride *stride)
{
	return (void *)(stride + 1);
}

static __always_inline struct __ks_xol_record *__ks_xol_record_of(struct ks_freelist_node *node)
{
	return ks_freelist_entry(node, struct __ks_xol_record, node);
}

static __always_inline void __ks_xol_raise(u64 *tally)
{
	u64 count = READ_ONCE(*tally);

	WRITE_ONCE(*tally, count + 1);
}

/* Whether the slot has had a hit since this was last asked. */
static __always_inline bool __ks_xol_was_reused(struct __ks_xol_record *record)
{
	u64 hits = READ_ONCE(record->hits);

	if (READ_ONCE(record->passed) == hits)
		return false;
	WRITE_ONCE(record->passed, hits);
	return true;
}

/* Whether @bytes, whose key is @key, were written in this @epoch. */
static __always_inline bool __ks_xol_holds(const struct __ks_xol_record *record,
					   struct __ks_xol_key key, const u8 *bytes, u64 epoch)
{
	/* One branch: GCC takes each test for equality to be unlikely, whatever it is told. */
	u64 difference = (record->key.head ^ key.head) | (record->key.tail ^ key.tail) |
			 (record->key.len ^ key.len) | (record->epoch ^ epoch);

	if (unlikely(difference))
		return false;
	if (key.len <= __KS_XOL_SHORT)
		return true;
	/* Or GCC warns of an overread, where the caller's buffer is short and its length varies. */
	OPTIMIZER_HIDE_VAR(bytes);
	return !memcmp(record->copy, bytes, key.len);
}

/* Takes a free way that seems to hold the bytes of @hint. */
static __always_inline struct ks_freelist_node *
__ks_xol_set_take_match(struct __ks_stride *stride, u64 hint)
{
	struct __ks_xol_directory *directory = __ks_xol_directory_of(stride);
	struct ks_freelist_node *node;
	u32 way;

	for (way = 0; way < KS_HOME_CELLS; way++) {
		if (READ_ONCE(directory->hints[way]) != hint)
			continue;
		node = __ks_stride_take_cell(stride, way);
		if (likely(node))
			return node;
	}
	return NULL;
}

/* Takes a free way with unknown content, or else evicts, giving reused ways a second chance. */
static __always_inline struct ks_freelist_node *
__ks_xol_set_take_victim(struct __ks_stride *stride, u64 epoch)
{
	struct __ks_xol_directory *directory = __ks_xol_directory_of(stride);
	struct ks_freelist_node *node;
	u32 way, next, step;

	for (way = 0; way < directory->ways; way++) {
		if (READ_ONCE(directory->epochs[way]) == epoch)
			continue;
		node = __ks_stride_take_cell(stride, way);
		if (node)
			return node;
	}
	next = READ_ONCE(directory->hand);
	for (step = 0; step < directory->ways; step++) {
		way = next;
		next = way + 1 < directory->ways ? way + 1 : 0;
		if (__ks_xol_was_reused(__ks_xol_record_of(__ks_stride_node(stride, way))))
			continue;
		node = __ks_stride_take_cell(stride, way);
		if (node) {
			WRITE_ONCE(directory->hand, next);
			return node;
		}
	}
	return NULL;
}

/* Both are 0 for unknown content. */
static __always_inline void __ks_xol_note(struct __ks_xol_record *record, u64 hint, u64 epoch)
{
	struct __ks_xol_directory *directory = __ks_xol_directory_of(record->stride);

	WRITE_ONCE(record->hint, hint);
	if (record->way < KS_HOME_CELLS) {
		WRITE_ONCE(directory->hints[record->way], hint);
		WRITE_ONCE(directory->epochs[record->way], epoch);
	}
}

#endif /* _KSLOTS_XOL_SET_H */
