/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * All the XOL slots, as a ring: the search for a free one, and the proof that there
 * is none. Internal: include <kslots/xol.h>.
 */
#ifndef _KSLOTS_XOL_RECORDS_H
#define _KSLOTS_XOL_RECORDS_H

#include "xol_record.h"

struct __ks_xol_records {
	struct __ks_xol_record **all;	/* in the order of the slots' addresses */
	u32 count;
};

/* The place after this one, in a ring of @len. */
static __always_inline u32 __ks_xol_next(u32 place, u32 len)
{
	return place + 1 < len ? place + 1 : 0;
}

/*
 * Takes the first free slot from @start on, or proves that all were held at once.
 *
 * One pass cannot prove that: a slot may come free behind it as the one ahead is
 * taken. But turns only rise, so two passes with equal sums saw no change between them.
 */
static __always_inline struct __ks_xol_record *
__ks_xol_records_take_any(const struct __ks_xol_records *records, u32 start)
{
	u64 turn, sum, previous = 0;
	struct __ks_xol_record *record;
	u32 number = start;
	bool is_first;

	for (is_first = true;; is_first = false) {
		sum = 0;
		do {
			record = records->all[number];
			turn = READ_ONCE(record->turn);
			while (__ks_xol_is_free(turn)) {
				if (__ks_xol_claim(record, turn))
					return record;
				turn = READ_ONCE(record->turn);
			}
			sum += turn;
			number = __ks_xol_next(number, records->count);
		} while (number != start);
		if (!is_first && sum == previous)
			return NULL;
		previous = sum;
		/*
		 * ORDER second-pass: acquires the claim of each slot seen held, so
		 * that the next pass cannot miss a release that came before one of
		 * them. It acquires freed for a waiter.
		 */
		smp_rmb();
	}
}

/* Changes when any of the @count slots from @start on is used. It is odd if one is held. */
static __always_inline u32
__ks_xol_records_activity(const struct __ks_xol_records *records, u32 start, u32 count)
{
	u32 turn, sum = 0;

	for (; count--; start = __ks_xol_next(start, records->count)) {
		turn = READ_ONCE(records->all[start]->turn);
		sum = (sum + (turn & ~1U)) | (turn & 1);
	}
	return sum;
}

#endif /* _KSLOTS_XOL_RECORDS_H */
