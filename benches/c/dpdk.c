// SPDX-License-Identifier: MIT OR Apache-2.0
/* DPDK's mempool on ordinary pages: its default ring, behind a cache for each thread. */
#define _GNU_SOURCE
#include "peer.h"

#include <pthread.h>
#include <sched.h>
#include <stdio.h>

#include <rte_eal.h>
#include <rte_mempool.h>

#define POOL_HAS_CACHE
#define POOL_HAS_BATCHES
/* Twice the most that a workload holds. A cache grows by half again before it is flushed. */
#define CACHE_SIZE	128

struct object {
	unsigned long value;
} PADDED;

/* Stands for struct rte_mempool. */
struct pool;

static bool started;

/* No huge pages, devices, sockets or shared files. The memory is mapped, and touched as needed. */
static void *start(void *unused)
{
	char lcores[32];
	char *arguments[10] = {
		"kslots-bench", "--no-huge", "-m", "1024", "--no-pci", "--no-shconf",
		"--no-telemetry", "--log-level=*:critical", "--lcores", lcores,
	};

	snprintf(lcores, sizeof(lcores), "0@%d", sched_getcpu());
	started = rte_eal_init(RTE_DIM(arguments), arguments) >= 0;
	return NULL;
}

/* DPDK pins the thread that starts it. */
static void start_on_another_thread(void)
{
	pthread_t thread;

	if (!pthread_create(&thread, NULL, start, NULL))
		pthread_join(thread, NULL);
}

static struct pool *create(unsigned int capacity)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	static unsigned int pools;
	char name[RTE_MEMPOOL_NAMESIZE];

	pthread_once(&once, start_on_another_thread);
	if (!started)
		return NULL;
	snprintf(name, sizeof(name), "%u", __atomic_fetch_add(&pools, 1, __ATOMIC_RELAXED));
	return (struct pool *)rte_mempool_create(name, capacity, sizeof(struct object), 0, 0,
						 NULL, NULL, NULL, NULL, SOCKET_ID_ANY,
						 RTE_MEMPOOL_F_NO_IOVA_CONTIG);
}

static void destroy(struct pool *pool)
{
	rte_mempool_free((struct rte_mempool *)pool);
}

/* The same cache as an lcore's, without the limit on the number of lcores. */
static void *attach(struct pool *pool)
{
	void *cache = rte_mempool_cache_create(CACHE_SIZE, SOCKET_ID_ANY);

	if (!cache)
		abort();
	return cache;
}

static void detach(struct pool *pool, void *cache)
{
	rte_mempool_cache_flush(cache, (struct rte_mempool *)pool);
	rte_mempool_cache_free(cache);
}

INLINE struct object *get(struct pool *pool, void *cache)
{
	struct rte_mempool *mempool = (struct rte_mempool *)pool;
	void *object;

	return rte_mempool_generic_get(mempool, &object, 1, cache) ? NULL : object;
}

INLINE void put(struct pool *pool, void *cache, struct object *object)
{
	void *objects[] = { object };

	rte_mempool_generic_put((struct rte_mempool *)pool, objects, 1, cache);
}

INLINE void get_batch(struct pool *pool, void *cache, struct object **objects)
{
	while (rte_mempool_generic_get((struct rte_mempool *)pool, (void **)objects, BATCH, cache))
		;
}

INLINE void put_batch(struct pool *pool, void *cache, struct object **objects)
{
	rte_mempool_generic_put((struct rte_mempool *)pool, (void **)objects, BATCH, cache);
}

#include "pool_loops.h"

const struct pool_calls *const ks_bench_dpdk = &pool_calls;
