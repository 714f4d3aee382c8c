// SPDX-License-Identifier: MIT OR Apache-2.0
/* The freelist header, inlined in the loops. */
#include "kernel.h"

#include <kslots/freelist.h>

struct object {
	u64 value;
	struct ks_freelist_node node;
} PADDED;

struct pool {
	struct ks_freelist list;
} PADDED;

static struct pool *create(unsigned int capacity)
{
	struct pool *pool = kmalloc(sizeof(*pool), GFP_KERNEL);

	BUG_ON(!pool);
	BUG_ON(ks_freelist_init_inline(&pool->list, capacity,
				       KS_FREELIST_OBJECTS(struct object, node), GFP_KERNEL));
	return pool;
}

static void destroy(struct pool *pool)
{
	ks_freelist_destroy(&pool->list, NULL, NULL);
	kfree(pool);
}

INLINE struct object *get(struct pool *pool, void *cache)
{
	return ks_freelist_entry(ks_freelist_get(&pool->list), struct object, node);
}

INLINE void put(struct pool *pool, void *cache, struct object *object)
{
	ks_freelist_put(&pool->list, &object->node);
}

#include "pool_loops.h"

const struct pool_calls *const ks_bench_freelist = &pool_calls;
