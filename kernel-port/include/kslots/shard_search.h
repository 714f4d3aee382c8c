/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The search of every shard, and the proof that all objects are out.
 * Internal: include <kslots/freelist.h>.
 */
#ifndef _KSLOTS_SHARD_SEARCH_H
#define _KSLOTS_SHARD_SEARCH_H

#include "shard.h"

/*
 * Takes any free object, from any CPU, and gives its @index. If @leave is
 * __KS_VACANT the object is moving to another shard, which must adopt it.
 *
 * With none, adds to @sum the words that said so, each bumped: a count starts at
 * -1, and a word that was never used must add nothing. Their flags add up
 * harmlessly below the count.
 */
static __always_inline struct ks_freelist_node *
__ks_shard_scan(struct __ks_shard *shard, struct __ks_object *objects, u64 leave,
		u32 *index, u64 *sum)
{
	struct ks_freelist_node *node;
	struct __ks_popped popped;
	u32 position;
	u64 value;

	/* GCC's -O2 leaves the scan rolled, at twice the cost. */
#pragma GCC unroll 9
	for (position = 0; position <= __KS_HOME_CELLS; position++) {
		value = READ_ONCE(shard->cells[position]);
		if (unlikely(!__ks_word_is_taken(value))) {
			while (__ks_word_is_free(value)) {
				*index = __ks_word_index(value);
				if (leave && __ks_cell_claim(&shard->cells[position], value, leave))
					return objects[*index].node;
				node = leave ? NULL : __ks_shard_claim(shard, position, value);
				if (node)
					return node;
				value = READ_ONCE(shard->cells[position]);
			}
			if (value & __KS_UNUSED && position < __KS_HOME_CELLS)
				return NULL;
		}
		*sum += __ks_word_bumped(value);
	}
#pragma GCC unroll 2
	for (position = 0; position < 2; position++) {
		node = __ks_shard_pop_one(shard, objects, position ? &shard->second : &shard->first,
					  &popped);
		if (unlikely(node)) {
			*index = __ks_word_index(popped.head);
			return node;
		}
		*sum += __ks_word_bumped(popped.head);
	}
	return NULL;
}

/* @a + @b, modulo @count. @a is below that, and @b is no more than it. */
static __always_inline u32 __ks_ring_add(u32 a, u32 b, u32 count)
{
	return a + b < count ? a + b : a + b - count;
}

/*
 * Objects are taken from each shard in turn, and one steal in this many
 * starts on the other NUMA nodes. Otherwise busy CPUs could rob each other for
 * ever, while an idle one kept its spares.
 */
#define __KS_FAR_PERIOD 64

/*
 * Scans @own, then the other shards of its NUMA node, and then the rest. In the
 * group that has its next victim, it starts there.
 */
static __always_inline struct ks_freelist_node *
__ks_shards_pass(const struct __ks_shards *shards, struct __ks_shard *own, u64 *sum)
{
	u32 count = shards->count, first = own->near_first, len = own->near_count;
	u32 steals, next, group, start, step, at, place, index;
	struct ks_freelist_node *node;
	bool detour;
	u64 saved;

	node = __ks_shard_scan(own, shards->objects, 0, &index, sum);
	if (node)
		return node;
	saved = READ_ONCE(own->next_victim);
	steals = saved >> 32;
	next = saved;
	detour = len < count && steals % __KS_FAR_PERIOD == __KS_FAR_PERIOD - 1;
	for (group = 0; group < 2; group++, detour = false) {
		if (detour || group) {
			first = __ks_ring_add(first, len, count);
			len = count - len;
		}
		start = detour ? steals / __KS_FAR_PERIOD % len : (next + count - first) % count;
		if (start >= len)
			start = 0;
		for (step = 0; step < len; step++) {
			at = __ks_ring_add(start, step, len);
			place = __ks_ring_add(first, at, count);
			if (shards->order[place] == own)
				continue;
			node = __ks_shard_scan(shards->order[place], shards->objects, __KS_VACANT,
					       &index, sum);
			if (!node)
				continue;
			if (!detour)
				next = __ks_ring_add(first, __ks_ring_add(at, 1, len), count);
			WRITE_ONCE(own->next_victim, (u64)(steals + 1) << 32 | next);
			__ks_shard_adopt(own, shards->objects, index);
			return node;
		}
	}
	return NULL;
}

/*
 * One pass cannot prove that all are out: an object may turn up behind it as the
 * one ahead is taken. But each take raises a count, so two passes with equal sums
 * saw no change between them. The earlier of the two may be this CPU's last miss.
 */
static __always_inline struct ks_freelist_node *
__ks_shards_search(const struct __ks_shards *shards, struct __ks_shard *own)
{
	/*
	 * ORDER recall: acquires remember, so this pass sees no count older than
	 * that miss did. An older one could hide a newer one in the sum.
	 * ENOUGH (rmb): only the loads of the counts must follow.
	 */
	u64 remembered = smp_load_acquire(&own->last_miss);
	u64 previous = remembered, sum;
	struct ks_freelist_node *node;

	for (;;) {
		sum = 0;
		node = __ks_shards_pass(shards, own, &sum);
		if (node)
			return node;
		sum = __ks_word_out(sum);
		if (sum == previous)
			break;
		previous = sum;
		/*
		 * ORDER second-pass: acquires the claim or pop of each object
		 * seen out, so that the next pass cannot miss a put that came
		 * before one of them.
		 */
		smp_rmb();
	}
	if (sum == remembered)
		return NULL;
	/* ORDER remember: releases the counts that this miss saw, for recall. */
	smp_store_release(&own->last_miss, sum);
	return NULL;
}

#endif /* _KSLOTS_SHARD_SEARCH_H */
