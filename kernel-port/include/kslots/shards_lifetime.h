/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Building and freeing shards. Internal: include <kslots/freelist.h>. */
#ifndef _KSLOTS_SHARDS_LIFETIME_H
#define _KSLOTS_SHARDS_LIFETIME_H

#include <linux/align.h>
#include <linux/cache.h>
#include <linux/cpumask.h>
#include <linux/errno.h>
#include <linux/limits.h>
#include <linux/minmax.h>
#include <linux/overflow.h>
#include <linux/slab.h>

#include "alloc.h"
#include "shards.h"

/* A new shard's near_first and near_count. */
#define __KS_UNGROUPED U32_MAX

static inline void __ks_shards_free(struct __ks_shards *shards)
{
	while (shards->count)
		kvfree(shards->all[--shards->count]->allocation);
	kvfree(shards->all);
	kvfree(shards->objects);
	*shards = (struct __ks_shards){};
}

/* What a client wants of its shards. */
struct __ks_shards_plan {
	u32 capacity;
	/*
	 * The objects are dealt evenly, and a shard that has any comes with room for
	 * the client: @size bytes for each, aligned to @align.
	 */
	size_t size;
	size_t align;
};

/* How many objects the shard @number starts with. */
static inline u32 __ks_shards_share(u32 capacity, u32 count, u32 number)
{
	return capacity / count + (number < capacity % count);
}

/* That room, which is zeroed, and on its CPU's NUMA node. @align is the plan's. */
static __always_inline void *
__ks_shards_room(const struct __ks_shards *shards, u32 number, size_t align)
{
	return PTR_ALIGN((void *)(shards->all[number] + 1), align);
}

/*
 * Puts the shards in the order of a search, and tells each shard where its NUMA
 * node's are. Hotplug may change a CPU's node meanwhile, so each shard joins the
 * first group that it matches, or else leads one.
 */
static inline void __ks_shards_group(struct __ks_shards *shards)
{
	u32 leader, number, first, placed = 0;
	struct __ks_shard *shard;
	int numa_node;

	for (leader = 0; leader < shards->count; leader++) {
		if (shards->all[leader]->near_first != __KS_UNGROUPED)
			continue;
		numa_node = __ks_numa_node(leader);
		first = placed;
		for (number = leader; number < shards->count; number++) {
			shard = shards->all[number];
			if (shard->near_first != __KS_UNGROUPED ||
			    (number != leader && __ks_numa_node(number) != numa_node))
				continue;
			shard->near_first = first;
			/* Starting at the next CPU spreads the thieves out. */
			shard->next_victim = placed + 1;
			shards->order[placed++] = shard;
		}
		for (number = leader; number < shards->count; number++) {
			shard = shards->all[number];
			if (shard->near_first != __KS_UNGROUPED &&
			    shard->near_count == __KS_UNGROUPED)
				shard->near_count = placed - first;
		}
	}
}

static inline void __ks_shard_init(struct __ks_shard *shard, u32 number, void *allocation)
{
	u32 position;

	for (position = 0; position <= __KS_HOME_CELLS; position++)
		shard->cells[position] = __KS_NEW_CELL;
	shard->first = __KS_NEW_HEAD;
	shard->second = __KS_NEW_HEAD;
	shard->number = number;
	shard->near_first = __KS_UNGROUPED;
	shard->near_count = __KS_UNGROUPED;
	shard->allocation = allocation;
	/* No sum has low bits. */
	shard->last_miss = 1;
}

/* Makes shards with no objects. Returns 0, or -E2BIG, -EOVERFLOW or -ENOMEM with nothing kept. */
static inline int
__ks_shards_init(struct __ks_shards *shards, const struct __ks_shards_plan *plan, gfp_t gfp)
{
	size_t fixed, bytes, align = max_t(size_t, plan->align, SMP_CACHE_BYTES);
	u32 number, share, count = nr_cpu_ids;
	void *allocation;

	*shards = (struct __ks_shards){};
	if (plan->capacity > KS_MAX_OBJECTS || count > KS_MAX_CPUS)
		return -E2BIG;
	if (align > INT_MAX / 4)
		return -EOVERFLOW;
	/* kmalloc() aligns only some sizes, so take enough to align by hand. */
	fixed = ALIGN(sizeof(struct __ks_shard), align) + align - 1;
	/* Past INT_MAX, kvmalloc() warns and refuses. */
	if (size_mul(__ks_shards_share(plan->capacity, count, 0), plan->size) >
	    INT_MAX - fixed - align)
		return -EOVERFLOW;

	shards->all = __ks_zalloc(2 * count * sizeof(*shards->all), gfp, NUMA_NO_NODE);
	if (!shards->all)
		return -ENOMEM;
	shards->objects = __ks_zalloc(max(plan->capacity, 1U) * sizeof(*shards->objects), gfp,
				      NUMA_NO_NODE);
	for (number = 0; shards->objects && number < count; number++) {
		share = __ks_shards_share(plan->capacity, count, number);
		bytes = fixed + (share ? ALIGN(share * plan->size, align) : 0);
		allocation = __ks_zalloc(bytes, gfp, __ks_numa_node(number));
		if (!allocation)
			break;
		shards->all[shards->count++] = PTR_ALIGN(allocation, align);
		__ks_shard_init(shards->all[number], number, allocation);
	}
	if (shards->count < count) {
		__ks_shards_free(shards);
		return -ENOMEM;
	}
	shards->capacity = plan->capacity;
	shards->order = shards->all + count;
	__ks_shards_group(shards);
	return 0;
}

#endif /* _KSLOTS_SHARDS_LIFETIME_H */
