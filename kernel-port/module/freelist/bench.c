// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The freelist beside the kernel's objpool, sbitmap and kmalloc_nolock(). An
 * operation is a get, a write to the object and a put.
 */

#include <kslots/freelist.h>
#include <linux/slab.h>

#include "harness/bench.h"
#include "suite.h"

#ifdef KS_HAVE_OBJPOOL
#include <linux/objpool.h>
#endif
#ifdef KS_HAVE_SBITMAP
#include <linux/sbitmap.h>
#endif

#define MAX_HELD 64
#define BURST 4096

struct workload {
	const char *name;
	unsigned int held;
	/* Whether the pool has only what a kretprobe gets by default. */
	bool scarce;
	/* Whether the first thread holds all that the others leave, up to MAX_HELD. */
	bool uneven;
};

static const struct workload workloads[] = {
	{ "get-put", 1 },
	{ "4-held", 4 },
	{ "64-held", MAX_HELD },
	{ "kretprobe-even", 1, .scarce = true },
	{ "kretprobe-uneven", 1, .scarce = true, .uneven = true },
};

/* A line each, so that no contender suffers from the objects' false sharing. */
struct item {
	struct ks_freelist_node node;
	unsigned long payload;
} ____cacheline_aligned;

struct pool {
	unsigned int held;
	unsigned int held_by_first;
	unsigned int capacity;
	struct ks_freelist list;
#ifdef KS_HAVE_OBJPOOL
	struct objpool_head objpool;
#endif
#ifdef KS_HAVE_SBITMAP
	struct sbitmap map;
	struct item *items;
#endif
};

/*
 * Every pool gets the same number of objects. Unless they are scarce, each CPU has
 * twice what its threads hold, and at least a word of sbitmap's, so that CPUs need
 * not share one.
 */
static __always_inline void *create(const struct workload *workload, unsigned int threads,
				    int (*init)(struct pool *pool))
{
	unsigned int held_on_cpu = workload->held * DIV_ROUND_UP(threads, num_online_cpus());
	struct pool *pool = kzalloc(sizeof(*pool), GFP_KERNEL);

	if (!pool)
		return NULL;
	pool->held = workload->held;
	pool->capacity = max_t(unsigned int, 2 * held_on_cpu, BITS_PER_LONG) * nr_cpu_ids;
	if (workload->scarce)
		pool->capacity = max(2 * num_possible_cpus(), 10U);
	pool->held_by_first = pool->held;
	if (workload->uneven && pool->capacity > threads)
		pool->held_by_first = min_t(unsigned int, pool->capacity - (threads - 1), MAX_HELD);
	if (!init(pool))
		return pool;
	kfree(pool);
	return NULL;
}

/* Inlined into each contender, so that @get and @put are direct calls. */
static __always_inline unsigned long burst(struct pool *pool, unsigned int thread,
					   struct item *(*get)(struct pool *pool),
					   void (*put)(struct pool *pool, struct item *item))
{
	unsigned int tried, got, held = thread ? pool->held : pool->held_by_first;
	struct item *items[MAX_HELD];
	unsigned long done = 0;

	for (tried = 0; tried < BURST; tried += held) {
		for (got = 0; got < held && (items[got] = get(pool)); got++)
			WRITE_ONCE(items[got]->payload, tried);
		done += got;
		while (got)
			put(pool, items[--got]);
	}
	return done;
}

/* Makes a contender from id_init(), id_get(), id_put() and id_destroy(). */
#define DEFINE_CONTENDER(id, label)						\
	static void *id##_create(const void *workload, unsigned int threads)	\
	{									\
		return create(workload, threads, id##_init);			\
	}									\
	static unsigned long id##_burst(void *pool, unsigned int thread)	\
	{									\
		return burst(pool, thread, id##_get, id##_put);			\
	}									\
	static const struct ks_contender id = {					\
		.name = (label),						\
		.create = id##_create,						\
		.burst = id##_burst,						\
		.destroy = id##_destroy,					\
	}

static int ours_init(struct pool *pool)
{
	return ks_freelist_init_inline(&pool->list, pool->capacity,
				       KS_FREELIST_OBJECTS(struct item, node), GFP_KERNEL);
}

static __always_inline struct item *ours_get(struct pool *pool)
{
	return ks_freelist_entry(ks_freelist_get(&pool->list), struct item, node);
}

static __always_inline void ours_put(struct pool *pool, struct item *item)
{
	ks_freelist_put(&pool->list, &item->node);
}

static void ours_destroy(void *instance)
{
	struct pool *pool = instance;

	WARN_ON(!ks_freelist_try_destroy(&pool->list, NULL, NULL));
	kfree(pool);
}

DEFINE_CONTENDER(ours, "freelist");

/* Only objpool, which kretprobes use, meets their size. */
static __maybe_unused void
compare_with(struct ks_test *t, const struct ks_contender *peer, bool scarce_too)
{
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(workloads) && !t->failures; i++) {
		if (scarce_too || !workloads[i].scarce)
			ks_bench_compare(t, workloads[i].name, &workloads[i], &ours, peer);
	}
}

#ifdef KS_HAVE_OBJPOOL
static int ring_init(struct pool *pool)
{
	return objpool_init(&pool->objpool, pool->capacity, sizeof(struct item), GFP_KERNEL,
			    NULL, NULL, NULL);
}

static __always_inline struct item *ring_get(struct pool *pool)
{
	return objpool_pop(&pool->objpool);
}

static __always_inline void ring_put(struct pool *pool, struct item *item)
{
	objpool_push(item, &pool->objpool);
}

static void ring_destroy(void *instance)
{
	struct pool *pool = instance;

	objpool_fini(&pool->objpool);
	kfree(pool);
}

DEFINE_CONTENDER(ring, "objpool");
#endif

static void beside_objpool(struct ks_test *t)
{
#ifdef KS_HAVE_OBJPOOL
	compare_with(t, &ring, true);
#else
	ks_skip(t, "this kernel does not export objpool");
#endif
}

#ifdef KS_HAVE_SBITMAP
static int bits_init(struct pool *pool)
{
	int err;

	pool->items = kvcalloc(pool->capacity, sizeof(*pool->items), GFP_KERNEL);
	if (!pool->items)
		return -ENOMEM;
	/* Its own choice of word size, with per-CPU hints and no round robin. */
	err = sbitmap_init_node(&pool->map, pool->capacity, -1, GFP_KERNEL, NUMA_NO_NODE,
				false, true);
	if (err)
		kvfree(pool->items);
	return err;
}

static __always_inline struct item *bits_get(struct pool *pool)
{
	int bit = sbitmap_get(&pool->map);

	return bit < 0 ? NULL : &pool->items[bit];
}

static __always_inline void bits_put(struct pool *pool, struct item *item)
{
	sbitmap_put(&pool->map, item - pool->items);
}

static void bits_destroy(void *instance)
{
	struct pool *pool = instance;

	sbitmap_free(&pool->map);
	kvfree(pool->items);
	kfree(pool);
}

DEFINE_CONTENDER(bits, "sbitmap");
#endif

static void beside_sbitmap(struct ks_test *t)
{
#ifdef KS_HAVE_SBITMAP
	compare_with(t, &bits, false);
#else
	ks_skip(t, "this kernel does not export sbitmap");
#endif
}

#ifdef KS_HAVE_KMALLOC_NOLOCK
/* It has no bound, and nothing to set up. */
static int slab_init(struct pool *pool)
{
	return 0;
}

static __always_inline struct item *slab_get(struct pool *pool)
{
	return kmalloc_nolock(sizeof(struct item), 0, NUMA_NO_NODE);
}

static __always_inline void slab_put(struct pool *pool, struct item *item)
{
	kfree_nolock(item);
}

static void slab_destroy(void *instance)
{
	kfree(instance);
}

DEFINE_CONTENDER(slab, "kmalloc_nolock");
#endif

static void beside_kmalloc_nolock(struct ks_test *t)
{
#ifdef KS_HAVE_KMALLOC_NOLOCK
	compare_with(t, &slab, false);
#else
	ks_skip(t, "this kernel does not export kmalloc_nolock()");
#endif
}

const struct ks_case ks_freelist_benchmarks[] = {
	KS_CASE(beside_objpool),
	KS_CASE(beside_sbitmap),
	KS_CASE(beside_kmalloc_nolock),
	{}
};
