// SPDX-License-Identifier: MIT OR Apache-2.0
/* Concurrency Kit's ring of pointers as a pool, with many producers and consumers. */
#include "peer.h"

#include <ck_ring.h>

struct object {
	unsigned long value;
} PADDED;

struct pool {
	struct ck_ring ring;
	struct ck_ring_buffer *slots PADDED;
	struct object objects[];
};

INLINE struct object *get(struct pool *pool, void *cache)
{
	void *object;

	return ck_ring_dequeue_mpmc(&pool->ring, pool->slots, &object) ? object : NULL;
}

INLINE void put(struct pool *pool, void *cache, struct object *object)
{
	if (!ck_ring_enqueue_mpmc(&pool->ring, pool->slots, object))
		abort();
}

static struct pool *create(unsigned int capacity)
{
	struct pool *pool = allocate(sizeof(*pool) + capacity * sizeof(*pool->objects));
	unsigned int slots = power_of_two_above(capacity);

	pool->slots = allocate(slots * sizeof(*pool->slots));
	ck_ring_init(&pool->ring, slots);
	while (capacity--)
		put(pool, NULL, &pool->objects[capacity]);
	return pool;
}

static void destroy(struct pool *pool)
{
	free(pool->slots);
	free(pool);
}

#include "pool_loops.h"

const struct pool_calls *const ks_bench_ck_pool_ring = &pool_calls;
