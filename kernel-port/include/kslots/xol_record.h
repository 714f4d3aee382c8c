/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * One XOL slot: whether it is held, whose it is, and what is known of its content.
 * Internal: include <kslots/xol.h>.
 */
#ifndef _KSLOTS_XOL_RECORD_H
#define _KSLOTS_XOL_RECORD_H

#include <linux/atomic.h>
#include <linux/bits.h>

#include "xol_key.h"

/* An epoch leaves room for a length in its low bits. The wrap comes with the first invalidation. */
#define __KS_XOL_EPOCH_STEP	BIT_ULL(17)
#define __KS_XOL_FIRST_EPOCH	(-__KS_XOL_EPOCH_STEP)

/* What a hit, a steal or a release writes is in the first 64 bytes. */
struct __ks_xol_record {
	u64 turn;	/* how many claims and releases it has seen: even while it is free */
	u64 label;

	/* The holder's: what the last completed write left. */
	u64 head;
	u64 tail;
	u64 stamp;	/* its length, plus the epoch in which it began */

	/*
	 * The holder's too: its odd turn, or 0 once it has released. Keeping that spares the
	 * release a load from a word just locked, which on AMD Zen 3 costs as much as the claim.
	 */
	u64 ticket;

	/* Only the holder raises these, so they need no locked instruction. */
	u64 hits;
	u64 steals;
	u64 writes;

	u64 passed;	/* the hits as of the last write, or the hand's last visit */

	/* Constant. */
	unsigned long address;
	u32 number;

	/* Of the whole instruction, if that is longer than __KS_XOL_SHORT. */
	u8 copy[];
};

static __always_inline void __ks_xol_raise(u64 *tally)
{
	u64 count = READ_ONCE(*tally);

	WRITE_ONCE(*tally, count + 1);
}

static __always_inline bool __ks_xol_is_free(u64 turn)
{
	return !(turn & 1);
}

/* Takes the slot if it is still at @free, which is a free turn. */
static __always_inline bool __ks_xol_claim(struct __ks_xol_record *record, u64 free)
{
	/*
	 * ORDER claim: acquires handoff, and releases for second-pass, so that
	 * whoever sees this slot held also sees the releases that came before
	 * this acquire.
	 */
	if (unlikely(cmpxchg64(&record->turn, free, free + 1) != free))
		return false;
	record->ticket = free + 1;
	return true;
}

/* One try. A failure proves nothing. */
static __always_inline bool __ks_xol_take(struct __ks_xol_record *record)
{
	u64 turn = READ_ONCE(record->turn);

	return likely(__ks_xol_is_free(turn)) && __ks_xol_claim(record, turn);
}

/* False if the slot is free already. */
static __always_inline bool __ks_xol_hand_off(struct __ks_xol_record *record)
{
	u64 ticket = record->ticket;

	if (unlikely(!ticket))
		return false;
	record->ticket = 0;
	/* ORDER handoff: the next holder sees what this one wrote; pairs with claim. */
	smp_store_release(&record->turn, ticket + 1);
	return true;
}

/* For the holder. Counts a steal if the slot was another CPU's. */
static __always_inline void __ks_xol_relabel(struct __ks_xol_record *record, u64 label)
{
	if (__ks_xol_label_cpu(READ_ONCE(record->label)) != __ks_xol_label_cpu(label))
		__ks_xol_raise(&record->steals);
	WRITE_ONCE(record->label, label);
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
	u64 difference = (record->head ^ key.head) | (record->tail ^ key.tail) |
			 (record->stamp ^ (epoch + key.len));

	if (unlikely(difference))
		return false;
	if (key.len <= __KS_XOL_SHORT)
		return true;
	/* Or GCC warns of an overread, where the caller's buffer is short and its length varies. */
	OPTIMIZER_HIDE_VAR(bytes);
	return !memcmp(record->copy, bytes, key.len);
}

/* Notes that the slot holds these @bytes. */
static __always_inline void
__ks_xol_note(struct __ks_xol_record *record, const u8 *bytes, size_t len, u64 epoch)
{
	struct __ks_xol_key key = __ks_xol_key_of(bytes, len);

	record->head = key.head;
	record->tail = key.tail;
	record->stamp = epoch + len;
	if (len > __KS_XOL_SHORT)
		memcpy(record->copy, bytes, len);
}

#endif /* _KSLOTS_XOL_RECORD_H */
