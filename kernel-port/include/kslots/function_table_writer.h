/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Changes to a function table, under its lock. Include <kslots/function_table.h>,
 * not this.
 *
 * A batch is first staged, which readers cannot see and which can be undone, and
 * then published, which cannot fail.
 */
#ifndef _KSLOTS_FUNCTION_TABLE_WRITER_H
#define _KSLOTS_FUNCTION_TABLE_WRITER_H

#include <linux/cache.h>
#include <linux/errno.h>
#include <linux/minmax.h>
#include <linux/mutex.h>
#include <linux/sched.h>

#include "function_table_generation.h"

#define __KS_FT_MIN_CAPACITY	(2U * __KS_FT_WIDTH)
/* A writer that leaves more bytes than this retired waits for a grace period, and frees them. */
#define __KS_FT_MAX_RETIRED	(4UL << 20)
/* How far ahead a batch prefetches. A large table outgrows the caches. */
#define __KS_FT_PREFETCH_AHEAD	8
/* How many seeds a rebuild tries before it puts up with crowding, or grows for want of room. */
#define __KS_FT_SEEDS		4

/* What a batch expects of its addresses. */
enum __ks_ft_expect { __KS_FT_ABSENT, __KS_FT_PRESENT, __KS_FT_EITHER };

/**
 * struct ks_function_table - a map from addresses to entries
 *
 * Every field is private.
 */
struct ks_function_table {
	/* private: */
	struct __ks_ft_generation __rcu *generation;
	/* Keeps writers off the line that lookups load, however the table is aligned. */
	u8 padding[SMP_CACHE_BYTES];
	/* Guards the rest, and all that the writer changes in a generation. */
	struct mutex lock;
	u32 count, shrink_below;
	/* As of the last write that ended. */
	u32 published_count;
	/* Not kvfree_rcu(), for which a writer has no way to wait before Linux 6.12. */
	struct __ks_ft_retired *retired;
	size_t retired_bytes;
};

static inline void __ks_ft_defer_free(struct ks_function_table *table, void *allocation,
				      struct __ks_ft_retired *node, size_t bytes)
{
	node->next = table->retired;
	node->allocation = allocation;
	table->retired = node;
	table->retired_bytes += bytes;
}

static inline struct __ks_ft_retired *__ks_ft_take_retired(struct ks_function_table *table)
{
	struct __ks_ft_retired *list = table->retired;

	table->retired = NULL;
	table->retired_bytes = 0;
	return list;
}

static inline void __ks_ft_free_retired(struct __ks_ft_retired *list)
{
	struct __ks_ft_retired *next;

	for (; list; list = next) {
		cond_resched();
		next = list->next;
		kvfree(list->allocation);
	}
}

/* Waits for a grace period, and frees what was retired before it. */
static inline void __ks_ft_synchronize(struct __ks_ft_retired *list)
{
	synchronize_rcu();
	__ks_ft_free_retired(list);
}

static inline void __ks_ft_unlock_and_synchronize(struct ks_function_table *table)
{
	struct __ks_ft_retired *list = __ks_ft_take_retired(table);

	mutex_unlock(&table->lock);
	__ks_ft_synchronize(list);
}

static inline struct __ks_ft_generation *__ks_ft_current(struct ks_function_table *table)
{
	return rcu_dereference_protected(table->generation, lockdep_is_held(&table->lock));
}

static inline struct ks_function *__ks_ft_get(struct ks_function_table *table,
					      unsigned long address)
{
	struct __ks_ft_generation *g = __ks_ft_current(table);
	int slot;

	return __ks_ft_find(g, address, &slot) ? __ks_ft_value_in(g, slot) : NULL;
}

/* Claims a slot, and returns it. -EAGAIN if there is no room within a lookup's reach. */
static inline int __ks_ft_stage_one(struct __ks_ft_generation *g, unsigned long address,
				    enum __ks_ft_expect expect)
{
	int slot;

	cond_resched();
	if (!address)
		return -EINVAL;
	if (__ks_ft_find(g, address, &slot)) {
		if (expect == __KS_FT_ABSENT && __ks_ft_is_live(g, slot))
			return -EEXIST;
		return __ks_ft_claim(g, slot) ? slot : -ENOTUNIQ;
	}
	if (expect == __KS_FT_PRESENT)
		return -ENOENT;
	return slot >= 0 && __ks_ft_fill(g, slot, address) ? slot : -EAGAIN;
}

/* Claims a slot for every entry, or for none. */
static inline int __ks_ft_stage(struct ks_function_table *table, struct __ks_ft_generation *g,
				struct ks_function **batch, u32 count, enum __ks_ft_expect expect)
{
	u32 staged = 0, total = table->count;
	int slot, err = 0;

	while (!err && staged < count) {
		if (staged + __KS_FT_PREFETCH_AHEAD < count)
			__ks_ft_prefetch(g, batch[staged + __KS_FT_PREFETCH_AHEAD]->address);
		slot = __ks_ft_stage_one(g, batch[staged]->address, expect);
		err = min(slot, 0);
		staged += !err;
		if (!err && !__ks_ft_is_live(g, slot) && ++total > KS_MAX_OBJECTS)
			err = -E2BIG;
	}
	while (err && staged--) {
		cond_resched();
		__ks_ft_unclaim(g, batch[staged]->address);
	}
	return err;
}

/* Finds the fault of a batch that does not fit, at the cost of the batch and not of the table. */
static inline int __ks_ft_vet(struct ks_function_table *table, struct ks_function **batch,
			      u32 count, enum __ks_ft_expect expect)
{
	struct __ks_ft_generation *g = __ks_ft_current(table), *seen;
	u32 i, total = table->count;
	int slot, err = 0;
	bool present;

	seen = __ks_ft_new(2 * count, 0, false, g->seed);
	if (!seen)
		return -ENOMEM;
	for (i = 0; !err && i < count; i++) {
		present = __ks_ft_find(g, batch[i]->address, &slot);
		slot = __ks_ft_stage_one(seen, batch[i]->address, __KS_FT_EITHER);
		total += !present;
		/* An address that finds no room here is left for the rebuild to check. */
		if (present && expect == __KS_FT_ABSENT)
			err = -EEXIST;
		else if (slot < 0 && slot != -EAGAIN)
			err = slot;
		else if (total > KS_MAX_OBJECTS)
			err = -E2BIG;
	}
	kvfree(seen);
	return err;
}

/* Copies the live entries below the index @span. -EAGAIN if they do not fit. */
static inline int __ks_ft_copy(struct __ks_ft_generation *old, struct __ks_ft_generation *g,
			       u32 span)
{
	unsigned long address;
	int from, slot;
	u32 index;

	for (index = 0; index < span; index++) {
		cond_resched();
		from = __ks_ft_slot_at(old, index);
		if (from < 0)
			continue;
		address = old->slots[from].address;
		if (__ks_ft_find(g, address, &slot) || slot < 0)
			return -EAGAIN;
		__ks_ft_fill(g, slot, address);
		__ks_ft_publish(g, slot, __ks_ft_value_in(old, from));
	}
	return 0;
}

/* Moves to a new generation, sized for @need functions, in which the batch is staged. */
static inline int __ks_ft_rebuild(struct ks_function_table *table, u32 need,
				  struct ks_function **batch, u32 count, enum __ks_ft_expect expect)
{
	struct __ks_ft_generation *old = __ks_ft_current(table), *g;
	u32 capacity, tried, span = old->indices;
	u64 seed = old->seed;
	int err;

	while (span && __ks_ft_slot_at(old, span - 1) < 0)
		span--;
	/* A rebuild costs O(span), so leave room for enough inserts to amortize it. */
	capacity = max(need + need / 2, span / 16);
	capacity = max(capacity, __KS_FT_MIN_CAPACITY);
	for (tried = 1;; tried++) {
		seed = __ks_ft_next_seed(seed);
		g = __ks_ft_new(capacity, max(capacity, span), old->directs, seed);
		if (!g)
			return -ENOMEM;
		err = __ks_ft_copy(old, g, span) ?: __ks_ft_stage(table, g, batch, count, expect);
		if (!err && (tried >= __KS_FT_SEEDS || !__ks_ft_is_crowded(g)))
			break;
		kvfree(g);
		if (err && err != -EAGAIN)
			return err;
		if (tried >= __KS_FT_SEEDS)
			capacity += capacity / 8;
	}
	/*
	 * ORDER generation: a reader who finds a generation sees all that is in
	 * it.
	 * ENOUGH (wmb): this writer stored all of it, readers only load from
	 * it, and replace has released each entry.
	 */
	rcu_assign_pointer(table->generation, g);
	table->shrink_below = DIV_ROUND_UP(need, 3);
	__ks_ft_defer_free(table, old, &old->retired, old->bytes);
	return 0;
}

/* Puts in all the entries, or none. Where any may replace another, @batch gets the old ones. */
static inline int __ks_ft_put(struct ks_function_table *table, struct ks_function **batch,
			      u32 count, enum __ks_ft_expect expect)
{
	struct __ks_ft_generation *g = __ks_ft_current(table);
	int slot, err = __ks_ft_stage(table, g, batch, count, expect);
	u32 i, need = table->count;
	struct ks_function *old;

	/* A lone entry has been checked, and a large batch costs as much as a rebuild. */
	if (err == -EAGAIN && count > 1 && count < table->count / 4)
		err = __ks_ft_vet(table, batch, count, expect) ?: -EAGAIN;
	if (err == -EAGAIN) {
		for (i = 0; i < count; i++) {
			cond_resched();
			need += !__ks_ft_find(g, batch[i]->address, &slot);
		}
		err = __ks_ft_rebuild(table, min(need, KS_MAX_OBJECTS), batch, count, expect);
		g = __ks_ft_current(table);
	}
	for (i = 0; !err && i < count; i++) {
		cond_resched();
		if (i + __KS_FT_PREFETCH_AHEAD < count)
			__ks_ft_prefetch(g, batch[i + __KS_FT_PREFETCH_AHEAD]->address);
		__ks_ft_find(g, batch[i]->address, &slot);
		old = __ks_ft_is_live(g, slot) ? __ks_ft_value_in(g, slot) : NULL;
		if (old != batch[i])
			batch[i]->index = __ks_ft_index_for(g, slot);
		__ks_ft_publish(g, slot, batch[i]);
		table->count += !old;
		if (expect != __KS_FT_ABSENT)
			batch[i] = old;
	}
	return err;
}

/* Removes an address that is present. */
static inline struct ks_function *__ks_ft_remove_one(struct ks_function_table *table,
						     unsigned long address)
{
	struct __ks_ft_generation *g = __ks_ft_current(table);
	struct ks_function *function;
	int slot;

	cond_resched();
	__ks_ft_find(g, address, &slot);
	function = __ks_ft_value_in(g, slot);
	__ks_ft_unpublish(g, slot);
	table->count--;
	return function;
}

/* Ends a write: shrinks the table if memory allows, and bounds what is retired. */
static inline void __ks_ft_finish_write(struct ks_function_table *table)
{
	WRITE_ONCE(table->published_count, table->count);
	if (table->count < table->shrink_below)
		__ks_ft_rebuild(table, table->count, NULL, 0, __KS_FT_EITHER);
	if (table->retired_bytes > __KS_FT_MAX_RETIRED)
		__ks_ft_synchronize(__ks_ft_take_retired(table));
}

static inline int __ks_ft_write(struct ks_function_table *table, struct ks_function **batch,
				size_t count, enum __ks_ft_expect expect)
{
	int err;

	if (count > KS_MAX_OBJECTS)
		return -E2BIG;
	mutex_lock(&table->lock);
	err = __ks_ft_put(table, batch, count, expect);
	if (!err)
		__ks_ft_finish_write(table);
	mutex_unlock(&table->lock);
	return err;
}

#endif /* _KSLOTS_FUNCTION_TABLE_WRITER_H */
