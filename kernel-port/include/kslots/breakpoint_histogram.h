/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef _KSLOTS_BREAKPOINT_HISTOGRAM_H
#define _KSLOTS_BREAKPOINT_HISTOGRAM_H

#include <linux/atomic.h>
#include <linux/errno.h>
#include <linux/minmax.h>
#include <linux/stddef.h>

#include "limits.h"

/**
 * DOC: Slot histogram
 *
 * Counts how many owners use 1, 2, ... N slots, so that the maximum costs O(N).
 *
 * Contexts: any, NMI included. Progress: wait-free. A maximum is never less
 * than the lowest true one during its call, nor more than the highest.
 *
 * The levels are cumulative, so an owner that stays at or above a level never
 * leaves it, and a scan cannot miss it. Each level counts entries and exits
 * apart, so that a reader can tell, in one pass, that it was empty in two
 * histograms at the same instant.
 */

/* The most registers in a class, and the highest count in a histogram. */
#define KS_BREAKPOINT_MAX_SLOTS 32U

/* Level k holds the owners that use more than k slots. */
struct __ks_bp_level {
	atomic64_t entered;
	atomic64_t left;
};

/**
 * struct ks_breakpoint_histogram - how many owners use each number of slots
 *
 * Every field is private. It needs no teardown.
 */
struct ks_breakpoint_histogram {
	/* private: */
	u32 slots;
	struct __ks_bp_level levels[KS_BREAKPOINT_MAX_SLOTS];
};

/**
 * struct ks_breakpoint_owner - one owner's place in a histogram
 * @count: how many slots it uses; for reading only
 *
 * It starts zeroed. Its own moves must not overlap.
 */
struct ks_breakpoint_owner {
	u32 count;
	/* private: */
	struct ks_breakpoint_histogram *histogram;
};

/* Just before the wrap. */
static __always_inline void __ks_bp_levels_init(struct __ks_bp_level *levels, u32 count)
{
	u32 i;

	for (i = 0; i < count; i++)
		levels[i] = (struct __ks_bp_level){ ATOMIC64_INIT(-1), ATOMIC64_INIT(-1) };
}

static __always_inline u64 __ks_bp_exits(const struct __ks_bp_level *level)
{
	/*
	 * ORDER exit: acquires __ks_bp_shift()'s additions, so each earlier
	 * entry is seen.
	 * ENOUGH (rmb): only the loads of the entries must follow.
	 */
	return atomic64_read_acquire(&level->left);
}

/* Moves an owner, one level at a time. */
static __always_inline void __ks_bp_shift(struct __ks_bp_level *levels, u32 from, u32 to)
{
	for (; from < to; from++)
		atomic64_inc(&levels[from].entered);
	for (; from > to; from--) {
		/* ORDER exit: whoever sees this owner go also sees those that came before. */
		atomic64_fetch_add_release(1, &levels[from - 1].left);
	}
}

/*
 * The highest count in either histogram. All exits from a level are read before
 * any entry, so if they agree, the level was empty in both in between.
 */
static __always_inline u32 __ks_bp_highest(const struct __ks_bp_level *a, u32 a_slots,
					   const struct __ks_bp_level *b, u32 b_slots)
{
	u32 count;

	for (count = max(a_slots, b_slots); count; count--) {
		u64 owners = 0;

		if (count <= a_slots)
			owners -= __ks_bp_exits(&a[count - 1]);
		if (count <= b_slots)
			owners -= __ks_bp_exits(&b[count - 1]);
		if (count <= a_slots)
			owners += atomic64_read(&a[count - 1].entered);
		if (count <= b_slots)
			owners += atomic64_read(&b[count - 1].entered);
		if (owners)
			break;
	}
	return count;
}

/**
 * ks_breakpoint_histogram_init() - make an empty histogram
 * @h: the histogram
 * @slots: the highest count that an owner may have
 *
 * Return: 0, or -E2BIG if @slots is past %KS_BREAKPOINT_MAX_SLOTS.
 */
static __always_inline __must_check int
ks_breakpoint_histogram_init(struct ks_breakpoint_histogram *h, u32 slots)
{
	if (slots > KS_BREAKPOINT_MAX_SLOTS)
		return -E2BIG;
	h->slots = slots;
	__ks_bp_levels_init(h->levels, slots);
	return 0;
}

/**
 * ks_breakpoint_histogram_move() - change an owner's count
 * @h: the histogram
 * @owner: the owner, which leaves @h by moving to 0
 * @count: its new count
 *
 * It makes one atomic addition for each level crossed.
 *
 * Return: 0; -ERANGE if @count is past the histogram's slots; or -EXDEV if the
 * owner has a count in another histogram. An error changes nothing.
 */
static __always_inline int ks_breakpoint_histogram_move(struct ks_breakpoint_histogram *h,
							struct ks_breakpoint_owner *owner,
							u32 count)
{
	if (count > h->slots)
		return -ERANGE;
	if (owner->count && owner->histogram != h)
		return -EXDEV;
	__ks_bp_shift(h->levels, owner->count, count);
	owner->count = count;
	owner->histogram = h;
	return 0;
}

/**
 * ks_breakpoint_histogram_max() - the highest count of any owner
 * @h: the histogram
 *
 * Return: that count, or 0 if there is no owner.
 */
static __always_inline u32 ks_breakpoint_histogram_max(const struct ks_breakpoint_histogram *h)
{
	return __ks_bp_highest(h->levels, h->slots, NULL, 0);
}

/**
 * ks_breakpoint_histogram_max_with() - the highest count in two histograms
 * @h: one
 * @other: the other, which may be of another size
 *
 * Unlike the greater of two maxima, it cannot miss a count that enters one
 * histogram and then leaves the other.
 *
 * Return: that count, or 0 if neither has an owner.
 */
static __always_inline u32
ks_breakpoint_histogram_max_with(const struct ks_breakpoint_histogram *h,
				 const struct ks_breakpoint_histogram *other)
{
	return __ks_bp_highest(h->levels, h->slots, other->levels, other->slots);
}

#endif /* _KSLOTS_BREAKPOINT_HISTOGRAM_H */
