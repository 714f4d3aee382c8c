// SPDX-License-Identifier: MIT OR Apache-2.0
/* Concurrency Kit's stack as a pool. Its pop is a double-width compare-and-swap. */
#include "peer.h"

#include <ck_stack.h>

struct object {
	struct ck_stack_entry entry;
	unsigned long value;
} PADDED;

struct pool {
	struct ck_stack stack;
	struct object objects[];
};

INLINE struct object *get(struct pool *pool, void *cache)
{
	return (struct object *)ck_stack_pop_mpmc(&pool->stack);
}

INLINE void put(struct pool *pool, void *cache, struct object *object)
{
	ck_stack_push_mpmc(&pool->stack, &object->entry);
}

static struct pool *create(unsigned int capacity)
{
	struct pool *pool = allocate(sizeof(*pool) + capacity * sizeof(*pool->objects));

	ck_stack_init(&pool->stack);
	while (capacity--)
		put(pool, NULL, &pool->objects[capacity]);
	return pool;
}

static void destroy(struct pool *pool)
{
	free(pool);
}

#include "pool_loops.h"

const struct pool_calls *const ks_bench_ck_pool_stack = &pool_calls;
