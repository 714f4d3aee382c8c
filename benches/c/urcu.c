// SPDX-License-Identifier: MIT OR Apache-2.0
/* liburcu's lock-free hash table, with its membarrier flavour inlined, and sized beforehand. */
#define _LGPL_SOURCE
#include "peer.h"

#include <urcu/urcu-memb.h>
#include <urcu/rculfhash.h>

struct entry {
	struct cds_lfht_node node;
	unsigned long address;
	unsigned long value;
};

struct map {
	struct cds_lfht *table;
	size_t count;
	struct entry entries[] PADDED;
};

static void attach(void)
{
	urcu_memb_register_thread();
}

static void detach(void)
{
	urcu_memb_unregister_thread();
}

INLINE void enter(void)
{
	urcu_memb_read_lock();
}

INLINE void leave(void)
{
	urcu_memb_read_unlock();
}

/* One multiplication, as the other peers have. The table takes its bucket from the low bits. */
INLINE unsigned long hash(unsigned long address)
{
	return address * 0x9e3779b97f4a7c15 >> 32;
}

static int matches(struct cds_lfht_node *node, const void *address)
{
	return caa_container_of(node, struct entry, node)->address == (unsigned long)address;
}

static struct map *create(const unsigned long *addresses, size_t count)
{
	struct map *map = allocate(sizeof(*map) + count * sizeof(*map->entries));
	unsigned long buckets = power_of_two_above(2 * count);

	map->table = cds_lfht_new_flavor(buckets, buckets, buckets, 0, &urcu_memb_flavor, NULL);
	if (!map->table)
		abort();
	map->count = count;
	attach();
	enter();
	for (size_t i = 0; i < count; i++) {
		map->entries[i] = (struct entry){ .address = addresses[i], .value = 1 };
		cds_lfht_add(map->table, hash(addresses[i]), &map->entries[i].node);
	}
	leave();
	detach();
	return map;
}

/* No reader is left, so the entries need no grace period. */
static void destroy(struct map *map)
{
	attach();
	enter();
	while (map->count--)
		cds_lfht_del(map->table, &map->entries[map->count].node);
	leave();
	if (cds_lfht_destroy(map->table, NULL))
		abort();
	detach();
	free(map);
}

INLINE unsigned long value_of(struct map *map, unsigned long address)
{
	struct cds_lfht_node *node;
	struct cds_lfht_iter place;

	cds_lfht_lookup(map->table, hash(address), matches, (void *)address, &place);
	node = cds_lfht_iter_get_node(&place);
	return node ? caa_container_of(node, struct entry, node)->value : 0;
}

#include "map_loops.h"

const struct map_calls *const ks_bench_urcu = &map_calls;
