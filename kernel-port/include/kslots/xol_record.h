/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What is known of one XOL slot. Internal: include <kslots/xol.h>. */
#ifndef _KSLOTS_XOL_RECORD_H
#define _KSLOTS_XOL_RECORD_H

#include <linux/container_of.h>

#include "shards_lifetime.h"
#include "xol_key.h"

struct __ks_xol_directory;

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
	struct __ks_xol_directory *directory;
	u32 way;

	/* Of the whole instruction, if that is longer than __KS_XOL_SHORT. */
	u8 copy[];
};

static __always_inline struct __ks_xol_record *__ks_xol_record_of(struct ks_freelist_node *node)
{
	return node ? container_of(node, struct __ks_xol_record, node) : NULL;
}

static __always_inline void __ks_xol_raise(u64 *tally)
{
	u64 count = READ_ONCE(*tally);

	WRITE_ONCE(*tally, count + 1);
}

/* Forgets the slot's hits so far, and tells whether it had any since the last call. */
static __always_inline bool __ks_xol_clear_referenced(struct __ks_xol_record *record)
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

#endif /* _KSLOTS_XOL_RECORD_H */
