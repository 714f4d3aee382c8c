// SPDX-License-Identifier: MIT OR Apache-2.0
/* The function table's header, inlined in the loops, under the shim's RCU. */
#include "kernel.h"

#include <kslots/function_table.h>

struct entry {
	struct ks_function function;
	u64 value;
};

struct map {
	struct ks_function_table table;
	struct entry entries[] PADDED;
};

static struct map *create(const unsigned long *addresses, size_t count)
{
	struct map *map = kzalloc(ALIGN(struct_size(map, entries, count), PADDING), GFP_KERNEL);
	struct ks_function **batch = kcalloc(count, sizeof(*batch), GFP_KERNEL);

	BUG_ON(!map || !batch || ks_function_table_init(&map->table, (unsigned long)map));
	for (size_t i = 0; i < count; i++) {
		map->entries[i] = (struct entry){ .function.address = addresses[i], .value = 1 };
		batch[i] = &map->entries[i].function;
	}
	BUG_ON(ks_function_table_insert(&map->table, batch, count));
	kfree(batch);
	return map;
}

static void destroy(struct map *map)
{
	ks_function_table_destroy(&map->table, NULL, NULL);
	kfree(map);
}

INLINE void enter(void)
{
	rcu_read_lock();
}

INLINE void leave(void)
{
	rcu_read_unlock();
}

/* The shim lists a thread at its first read, and takes it off the list as it exits. */
static void attach(void)
{
	enter();
	leave();
}

static void detach(void)
{
}

INLINE unsigned long value_of(struct map *map, unsigned long address)
{
	struct ks_function *function = ks_function_table_lookup(&map->table, address);

	return function ? container_of(function, struct entry, function)->value : 0;
}

#include "map_loops.h"

const struct map_calls *const ks_bench_function_table = &map_calls;
