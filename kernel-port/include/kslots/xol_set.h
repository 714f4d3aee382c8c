/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The choice among a few of one CPU's XOL slots.
 * Internal: include <kslots/xol.h>.
 */
#ifndef _KSLOTS_XOL_SET_H
#define _KSLOTS_XOL_SET_H

#include "xol_record.h"

/* The ways in a set, each of which needs a home cell. The checker lowers it. */
#ifndef __KS_XOL_WAYS
#define __KS_XOL_WAYS 8
#endif
static_assert(__KS_XOL_WAYS >= 1 && __KS_XOL_WAYS <= __KS_HOME_CELLS);

/* The wrap comes with the first invalidation. No epoch is 0. */
#define __KS_XOL_FIRST_EPOCH	(-2)
#define __KS_XOL_EPOCH_STEP	4

/*
 * Comes before a set's records, with a word of each kind for each way: a slot that
 * has a cell. These are hints, read before the claim: a stale one costs a write at
 * most.
 */
struct __ks_xol_directory {
	u64 hints[__KS_XOL_WAYS];	/* the hash of what the way holds, or 0 */
	u64 epochs[__KS_XOL_WAYS];	/* that content's epoch, or 0 */
	u64 hand;			/* where the next eviction starts to look */
	u64 *cells;
	u32 ways;
	u32 cpu;
	u32 pitch;			/* from one record to the next */
};

/* That of a set that has slots. */
static __always_inline struct __ks_xol_directory *
__ks_xol_directory(const struct __ks_shards *shards, u32 set)
{
	return __ks_shards_room(shards, set, 1);
}

static __always_inline struct __ks_xol_record *
__ks_xol_set_record(struct __ks_xol_directory *directory, u32 way)
{
	return (void *)(directory + 1) + (size_t)way * directory->pitch;
}

/* One try at this way. */
static __always_inline struct __ks_xol_record *
__ks_xol_set_take(struct __ks_xol_directory *directory, u32 way)
{
	struct __ks_xol_record *record = __ks_xol_set_record(directory, way);

	if (way >= directory->ways)
		return NULL;
	/* The record names its cell too, but then one cache miss would wait for another. */
	return __ks_shards_take_cell(&directory->cells[way], &record->node) ? record : NULL;
}

/* Takes a free way that seems to hold the bytes of @hint. */
static __always_inline struct __ks_xol_record *
__ks_xol_set_take_match(struct __ks_xol_directory *directory, u64 hint)
{
	struct __ks_xol_record *record;
	u32 way;

	for (way = 0; way < __KS_XOL_WAYS; way++) {
		if (READ_ONCE(directory->hints[way]) != hint)
			continue;
		record = __ks_xol_set_take(directory, way);
		if (likely(record))
			return record;
	}
	return NULL;
}

/* Takes a free way with unknown content, or else evicts, giving reused ways a second chance. */
static __always_inline struct __ks_xol_record *
__ks_xol_set_take_victim(struct __ks_xol_directory *directory, u64 epoch)
{
	struct __ks_xol_record *record;
	u32 way, next, step;

	for (way = 0; way < directory->ways; way++) {
		if (READ_ONCE(directory->epochs[way]) == epoch)
			continue;
		record = __ks_xol_set_take(directory, way);
		if (record)
			return record;
	}
	next = READ_ONCE(directory->hand);
	for (step = 0; step < directory->ways; step++) {
		way = next;
		next = way + 1 < directory->ways ? way + 1 : 0;
		if (__ks_xol_clear_referenced(__ks_xol_set_record(directory, way)))
			continue;
		record = __ks_xol_set_take(directory, way);
		if (record) {
			WRITE_ONCE(directory->hand, next);
			return record;
		}
	}
	return NULL;
}

/* Both are 0 for unknown content. */
static __always_inline void __ks_xol_note(struct __ks_xol_record *record, u64 hint, u64 epoch)
{
	struct __ks_xol_directory *directory = record->directory;

	WRITE_ONCE(record->hint, hint);
	if (record->way < __KS_XOL_WAYS) {
		WRITE_ONCE(directory->hints[record->way], hint);
		WRITE_ONCE(directory->epochs[record->way], epoch);
	}
}

#endif /* _KSLOTS_XOL_SET_H */
