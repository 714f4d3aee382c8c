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
/* In a mark: reused since the hand last passed. No epoch has this bit, or is 0. */
#define __KS_XOL_USED		1ULL
/* The wrap comes with the first invalidation. */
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

/* A hash of all of @bytes, whose key is @key. It is never 0, and its top half is its best. */
static __always_inline u64 __ks_xol_hint(struct __ks_xol_key key, const u8 *bytes)
{
	u64 hash = __ks_xol_mix(key.len, key.head);
	size_t at;

	if (unlikely(key.len > __KS_XOL_SHORT)) {
		for (at = 8; at + 8 <= key.len; at += 8)
			hash = __ks_xol_mix(hash, __ks_xol_load64(bytes + at));
	}
	return __ks_xol_mix(hash, key.tail) | 1;
}

/*
 * Follows a set's stride, with a word of each kind for each way: a slot that
 * has a home cell. These are hints, read before the claim: a stale one costs a
 * write at most.
 */
struct __ks_xol_directory {
	u64 hints[KS_HOME_CELLS];	/* the hash of what the way holds, or 0 */
	u64 marks[KS_HOME_CELLS];	/* that content's epoch, and USED; or 0 */
	u64 hand;			/* where the next eviction starts to look */
	u32 ways;
	u32 cpu;
};

struct __ks_xol_record {
	struct ks_freelist_node node;

	/* The holder's: what the last completed write left, and when it began. */
	struct __ks_xol_key key;
	u64 epoch;

	/* Constant. */
	unsigned long address;
	struct __ks_xol_directory *directory;
	u32 way;

	/* Only the holder raises these, so they need no locked instruction. */
	u64 hits;
	u64 writes;
	u64 steals;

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

/* Whether @bytes, whose key is @key, were written in this @epoch. */
static __always_inline bool __ks_xol_holds(const struct __ks_xol_record *record,
					   struct __ks_xol_key key, const u8 *bytes, u64 epoch)
{
	return record->key.head == key.head && record->key.tail == key.tail &&
	       record->key.len == key.len && record->epoch == epoch &&
	       (key.len <= __KS_XOL_SHORT || !memcmp(record->copy, bytes, key.len));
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
	u64 mark;

	for (way = 0; way < directory->ways; way++) {
		if ((READ_ONCE(directory->marks[way]) & ~__KS_XOL_USED) == epoch)
			continue;
		node = __ks_stride_take_cell(stride, way);
		if (node)
			return node;
	}
	next = READ_ONCE(directory->hand);
	for (step = 0; step < directory->ways; step++) {
		way = next;
		next = way + 1 < directory->ways ? way + 1 : 0;
		mark = READ_ONCE(directory->marks[way]);
		if (mark & __KS_XOL_USED) {
			WRITE_ONCE(directory->marks[way], mark & ~__KS_XOL_USED);
			continue;
		}
		node = __ks_stride_take_cell(stride, way);
		if (node) {
			WRITE_ONCE(directory->hand, next);
			return node;
		}
	}
	return NULL;
}

static __always_inline void __ks_xol_note_reuse(struct __ks_xol_record *record, u64 epoch)
{
	if (record->way < KS_HOME_CELLS)
		WRITE_ONCE(record->directory->marks[record->way], epoch | __KS_XOL_USED);
}

/* Both are 0 for unknown content. */
static __always_inline void __ks_xol_note(struct __ks_xol_record *record, u64 hint, u64 epoch)
{
	if (record->way < KS_HOME_CELLS) {
		WRITE_ONCE(record->directory->hints[record->way], hint);
		WRITE_ONCE(record->directory->marks[record->way], epoch);
	}
}

#endif /* _KSLOTS_XOL_SET_H */
