/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A CPU's cache: the XOL slots that it owns, by the hash of what they hold, and how
 * it gets more. Internal: include <kslots/xol.h>.
 *
 *                   home of a hash        hand
 *                         v                v
 *   entries   [ . | 7 | . | 2 | 9 | . | . | 4 | . ]    an entry is a tag and a slot's number
 *                         '--- window ---'
 *
 * A CPU owns a slot while the slot's label names it. A thief only changes the label,
 * and the entry stays behind until its CPU comes upon it.
 *
 * Everything here is a hint, read before the claim. Calls on one CPU may interleave
 * in any way, and a lost or stale word costs a write at most.
 */
#ifndef _KSLOTS_XOL_CACHE_H
#define _KSLOTS_XOL_CACHE_H

#include <linux/kernel.h>
#include <linux/limits.h>
#include <linux/minmax.h>

#include "xol_records.h"

/* The most entries in a cache. The checker lowers it. */
#ifndef __KS_XOL_WAYS
#define __KS_XOL_WAYS U32_MAX
#endif
static_assert(__KS_XOL_WAYS >= 1);

/* A cache is whole blocks of 128 bytes, which is this many words. */
#define __KS_XOL_BLOCK		32
/* How far from its home an entry may be, in a cache of over one block. */
#define __KS_XOL_WINDOW		16
/*
 * A sweep that finds nothing is skipped for one miss for each so many entries, and for
 * each so many held slots. Otherwise holding every slot would take a sweep for each.
 */
#define __KS_XOL_ENTRIES_A_CREDIT	64
#define __KS_XOL_HELD_A_CREDIT		8
/*
 * The windows that a displaced entry tries. With one, a cache that is two thirds full
 * loses slots as fast as it gains them.
 */
#define __KS_XOL_DISPLACE_TRIES		8
/* An entry with no tag. */
#define __KS_XOL_EMPTY		0

struct __ks_xol_cache {
	u32 hand;	/* the entry at which the next eviction starts to look */
	u32 credit;	/* how many misses will take a slot from the ring, and evict none */
	u32 cursor;	/* the slot at which the next search of the ring starts */

	/* The run of slots that this CPU is watching, and their activity when it began to. */
	u32 watched;
	u32 watched_count;
	u32 activity;

	u32 entries[];
};

struct __ks_xol_caches {
	void *first;
	size_t pitch;	/* from one to the next */
	u32 cpus;
	u32 len;	/* the entries in each: at least 1 */
	struct __ks_xol_records records;
};

static __always_inline struct __ks_xol_cache *
__ks_xol_cache_of(const struct __ks_xol_caches *caches, u32 cpu)
{
	return caches->first + cpu * caches->pitch;
}

/*
 * Takes the slot at the home of @hash, if that is free and seems to hold its bytes.
 * This is the whole of most hits, with no loop whose branches a predictor would have
 * to learn. @cpu may be any number.
 */
static __always_inline struct __ks_xol_record *
__ks_xol_take_at_home(const struct __ks_xol_caches *caches, u32 cpu, u64 hash)
{
	u64 label = __ks_xol_label(hash, cpu);
	struct __ks_xol_record *record;
	u32 number, *home;

	if (unlikely(cpu >= caches->cpus))
		return NULL;
	home = &__ks_xol_cache_of(caches, cpu)->entries[__ks_xol_scale(hash, caches->len)];
	/* Any other tag leaves a number past the last slot's. */
	number = READ_ONCE(*home) ^ __ks_xol_label_tag(label);
	if (unlikely(number >= caches->records.count))
		return NULL;
	record = caches->records.all[number];
	return likely(READ_ONCE(record->label) == label) && __ks_xol_take(record) ? record : NULL;
}

/* How many entries a hash may be in. */
static __always_inline u32 __ks_xol_window(const struct __ks_xol_caches *caches)
{
	return caches->len < __KS_XOL_BLOCK ? caches->len : __KS_XOL_WINDOW;
}

/* The slot that @entry of @cpu names by @value, and its @label. Empties an entry that is stale. */
static __always_inline struct __ks_xol_record *
__ks_xol_follow(const struct __ks_xol_caches *caches, u32 cpu, u32 *entry, u32 value, u64 *label)
{
	struct __ks_xol_record *record = caches->records.all[value % KS_MAX_OBJECTS];

	*label = READ_ONCE(record->label);
	if (__ks_xol_label_cpu(*label) != cpu ||
	    (value ^ __ks_xol_label_tag(*label)) >= KS_MAX_OBJECTS) {
		WRITE_ONCE(*entry, __KS_XOL_EMPTY);
		return NULL;
	}
	return record;
}

/* Takes a free slot of @cpu's that seems to hold the bytes of @hash. */
static __always_inline struct __ks_xol_record *
__ks_xol_take_match(const struct __ks_xol_caches *caches, u32 cpu, u64 hash)
{
	u32 place = __ks_xol_scale(hash, caches->len), left = __ks_xol_window(caches);
	u32 value, *entries = __ks_xol_cache_of(caches, cpu)->entries;
	u64 label, wanted = __ks_xol_label(hash, cpu);
	struct __ks_xol_record *record;

	for (; left; left--, place = __ks_xol_next(place, caches->len)) {
		value = READ_ONCE(entries[place]);
		if (likely((value ^ __ks_xol_label_tag(wanted)) >= KS_MAX_OBJECTS))
			continue;
		record = __ks_xol_follow(caches, cpu, &entries[place], value, &label);
		if (record && label == wanted && __ks_xol_take(record))
			return record;
	}
	return NULL;
}

/*
 * Ends a lap of the hand. If the watched slots lay idle all through it, they are colder
 * than any that this CPU evicts: its next misses take them, and it watches twice as many
 * after those. If not, it watches one somewhere else.
 *
 * So a CPU reads others' records once in a lap, and the more slots it has, the longer
 * one must lie idle to be taken.
 */
static noinline notrace __maybe_unused void
__ks_xol_watch(const struct __ks_xol_caches *caches, struct __ks_xol_cache *cache)
{
	u32 slots = caches->records.count;
	u32 first = READ_ONCE(cache->watched);
	u32 count = READ_ONCE(cache->watched_count);
	u32 activity = __ks_xol_records_activity(&caches->records, first, count);

	if (activity == READ_ONCE(cache->activity) && !(activity & 1)) {
		WRITE_ONCE(cache->cursor, first);
		WRITE_ONCE(cache->credit, count);
		first = (first + count) % slots;
		count = min_t(u32, 2 * count, min_t(u32, DIV_ROUND_UP(caches->len, 4), slots));
	} else {
		first = __ks_xol_scale(__ks_xol_scatter((u64)activity << 32 | first), slots);
		count = 1;
	}
	WRITE_ONCE(cache->watched, first);
	WRITE_ONCE(cache->watched_count, count);
	activity = __ks_xol_records_activity(&caches->records, first, count);
	WRITE_ONCE(cache->activity, activity);
}

/*
 * The hand's next entry, of @len. It takes one from each window in turn, and so empties them
 * all alike. In plain order, those just ahead of it would hold twice their share, and overflow.
 */
static __always_inline u32 __ks_xol_sweep(u32 place, u32 len)
{
	if (place + __KS_XOL_WINDOW < len)
		return place + __KS_XOL_WINDOW;
	return __ks_xol_next(place % __KS_XOL_WINDOW, min_t(u32, len, __KS_XOL_WINDOW));
}

/*
 * Takes the next free slot of @cpu's from the hand on, and removes its entry. One that
 * was reused since the hand last passed gets a second chance.
 */
static __always_inline struct __ks_xol_record *
__ks_xol_evict(const struct __ks_xol_caches *caches, u32 cpu, u64 hash)
{
	struct __ks_xol_cache *cache = __ks_xol_cache_of(caches, cpu);
	u32 start = READ_ONCE(cache->hand), place = start, len = caches->len;
	bool spared = false, is_second_lap = false, has_lapped = false;
	u32 value, credit, *entry, busy = 0;
	struct __ks_xol_record *record;
	u64 label;

	for (;;) {
		entry = &cache->entries[place];
		value = READ_ONCE(*entry);
		place = __ks_xol_sweep(place, len);
		has_lapped |= !place;
		record = value == __KS_XOL_EMPTY ? NULL :
			 __ks_xol_follow(caches, cpu, entry, value, &label);
		if (record && !is_second_lap && __ks_xol_clear_referenced(record)) {
			spared = true;
		} else if (record && __ks_xol_take(record)) {
			WRITE_ONCE(*entry, __KS_XOL_EMPTY);
			WRITE_ONCE(cache->hand, place);
			/* A slot that has the bytes already shows no want of more. */
			if (has_lapped && label != __ks_xol_label(hash, cpu))
				__ks_xol_watch(caches, cache);
			return record;
		} else if (record) {
			busy++;
		}
		if (place == start) {
			if (is_second_lap || !spared)
				break;
			is_second_lap = true;
			busy = 0;
		}
	}
	credit = len / __KS_XOL_ENTRIES_A_CREDIT + busy / __KS_XOL_HELD_A_CREDIT;
	if (credit)
		WRITE_ONCE(cache->credit, credit);
	return NULL;
}

/* False if the window is full. */
static __always_inline bool
__ks_xol_enter(const struct __ks_xol_caches *caches, u32 *entries, u64 hash, u32 value)
{
	u32 place = __ks_xol_scale(hash, caches->len), left = __ks_xol_window(caches), found;

	for (; left; left--, place = __ks_xol_next(place, caches->len)) {
		found = READ_ONCE(entries[place]);
		if (found == __KS_XOL_EMPTY || found == value) {
			WRITE_ONCE(entries[place], value);
			return true;
		}
	}
	return false;
}

/*
 * Moves an entry out of the full window, to where only the hand will find it. With no
 * room there either, its slot is left to the searches of the ring.
 */
static noinline notrace __maybe_unused void
__ks_xol_displace(const struct __ks_xol_caches *caches, struct __ks_xol_cache *cache, u64 hash,
		  u32 value)
{
	u32 which = READ_ONCE(cache->hand) % __ks_xol_window(caches);
	u32 *entry = &cache->entries[(__ks_xol_scale(hash, caches->len) + which) % caches->len];
	u32 displaced = READ_ONCE(*entry);
	u64 attempt;

	WRITE_ONCE(*entry, value);
	/* A cache of one block has no other window. */
	if (__ks_xol_window(caches) == caches->len)
		return;
	for (attempt = 0; attempt < __KS_XOL_DISPLACE_TRIES; attempt++) {
		hash = __ks_xol_scatter(attempt << 32 | displaced);
		if (__ks_xol_enter(caches, cache->entries, hash, displaced))
			break;
	}
}

/* Makes a slot that the caller holds @cpu's, and enters it under @hash. */
static __always_inline struct __ks_xol_record *
__ks_xol_adopt(const struct __ks_xol_caches *caches, u32 cpu, struct __ks_xol_record *record,
	       u64 hash)
{
	struct __ks_xol_cache *cache = __ks_xol_cache_of(caches, cpu);
	u64 label = __ks_xol_label(hash, cpu);
	u32 value = __ks_xol_label_tag(label) | record->number;

	__ks_xol_relabel(record, label);
	if (unlikely(!__ks_xol_enter(caches, cache->entries, hash, value)))
		__ks_xol_displace(caches, cache, hash, value);
	return record;
}

/* The CPU whose cache serves @cpu, which may be any number. */
static __always_inline u32 __ks_xol_fold(const struct __ks_xol_caches *caches, u32 cpu)
{
	return likely(cpu < caches->cpus) ? cpu : cpu % caches->cpus;
}

/*
 * Takes any CPU's free slot for the bytes of @hash, or proves that all are held.
 *
 * Each search goes on from the last. Otherwise busy CPUs could rob each other for ever,
 * while an idle one kept its slots.
 */
static noinline notrace __maybe_unused struct __ks_xol_record *
__ks_xol_take_any(const struct __ks_xol_caches *caches, u32 cpu, u64 hash)
{
	struct __ks_xol_cache *cache = __ks_xol_cache_of(caches, cpu);
	struct __ks_xol_record *record;

	record = __ks_xol_records_take_any(&caches->records, READ_ONCE(cache->cursor));
	if (!record)
		return NULL;
	WRITE_ONCE(cache->cursor, __ks_xol_next(record->number, caches->records.count));
	return __ks_xol_adopt(caches, cpu, record, hash);
}

/* Takes the best slot for the bytes of @hash, or proves that all are held. */
static noinline notrace __maybe_unused struct __ks_xol_record *
__ks_xol_search(const struct __ks_xol_caches *caches, u32 cpu, u64 hash)
{
	struct __ks_xol_cache *cache = __ks_xol_cache_of(caches, cpu);
	struct __ks_xol_record *record = __ks_xol_take_match(caches, cpu, hash);
	u32 credit;

	if (record)
		return record;
	credit = READ_ONCE(cache->credit);
	if (credit) {
		WRITE_ONCE(cache->credit, credit - 1);
	} else {
		record = __ks_xol_evict(caches, cpu, hash);
		if (record)
			return __ks_xol_adopt(caches, cpu, record, hash);
	}
	return __ks_xol_take_any(caches, cpu, hash);
}

#endif /* _KSLOTS_XOL_CACHE_H */
