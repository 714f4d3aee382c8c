// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The table beside the kernel's rhashtable. An operation is a lookup among 47,000
 * functions, in its own RCU section, and a read of what it finds.
 */

#include <kslots/function_table.h>
#include <linux/random.h>
#include <linux/rhashtable.h>

#include "harness/bench.h"
#include "suite.h"

#define FUNCTIONS 47000
#define BURST 4096

struct workload {
	const char *name;
	/* How many functions are looked up, and how far from each: only 0 finds it. */
	u32 spread, offset;
};

static const struct workload workloads[] = {
	{ "hot", 1, 0 },
	{ "uniform", FUNCTIONS, 0 },
	{ "uniform-miss", FUNCTIONS, 8 },
};

struct item {
	struct ks_function function;
	struct rhash_head head;
	unsigned long value;
};

struct map {
	struct workload workload;
	struct ks_function_table table;
	struct rhashtable rhash;
	struct item items[FUNCTIONS];
};

static const struct rhashtable_params parameters = {
	.key_len = sizeof(unsigned long),
	.key_offset = offsetof(struct item, function.address),
	.head_offset = offsetof(struct item, head),
	.nelem_hint = FUNCTIONS,
};

static void destroy(void *instance)
{
	struct map *map = instance;

	rhashtable_destroy(&map->rhash);
	ks_function_table_destroy(&map->table, NULL, NULL);
	kvfree(map);
}

/* Both contenders index the same items. */
static void *create(const void *workload, unsigned int threads)
{
	struct map *map = kvzalloc(sizeof(*map), GFP_KERNEL);
	struct ks_function *function;
	unsigned int i;
	int err = 0;

	if (!map || ks_function_table_init(&map->table, get_random_u64()))
		goto free;
	if (rhashtable_init(&map->rhash, &parameters)) {
		ks_function_table_destroy(&map->table, NULL, NULL);
		goto free;
	}
	map->workload = *(const struct workload *)workload;
	for (i = 0; !err && i < FUNCTIONS; i++) {
		function = &map->items[i].function;
		function->address = ks_test_address(i);
		map->items[i].value = 1;
		err = ks_function_table_insert(&map->table, &function, 1) ?:
		      rhashtable_insert_fast(&map->rhash, &map->items[i].head, parameters);
	}
	if (!err)
		return map;
	destroy(map);
	return NULL;
free:
	kvfree(map);
	return NULL;
}

static __always_inline unsigned long burst(struct map *map, bool ours)
{
	u32 i, random = get_random_u32(), spread = map->workload.spread;
	unsigned long address, right = 0;
	struct ks_function *function;
	struct item *item;

	for (i = 0; i < BURST; i++) {
		random = random * 1664525 + 1013904223;
		address = ks_test_address((u64)random * spread >> 32) + map->workload.offset;
		rcu_read_lock();
		if (ours) {
			function = ks_function_table_lookup(&map->table, address);
			item = function ? container_of(function, struct item, function) : NULL;
		} else {
			item = rhashtable_lookup(&map->rhash, &address, parameters);
		}
		right += item ? item->value : !!map->workload.offset;
		rcu_read_unlock();
	}
	return right;
}

static unsigned long table_burst(void *instance, unsigned int thread)
{
	return burst(instance, true);
}

static unsigned long rhash_burst(void *instance, unsigned int thread)
{
	return burst(instance, false);
}

static void beside_rhashtable(struct ks_test *t)
{
	static const struct ks_contender ours = { "kslots", create, table_burst, destroy };
	static const struct ks_contender peer = { "rhashtable", create, rhash_burst, destroy };
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(workloads); i++)
		ks_bench_compare(t, workloads[i].name, &workloads[i], &ours, &peer);
}

const struct ks_case ks_function_table_benchmarks[] = {
	KS_CASE(beside_rhashtable),
	{}
};
