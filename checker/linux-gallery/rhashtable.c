// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Two CPUs insert the same key while a third looks it up. One wins, and its item is whole. */
#include "lib/rhashtable.c"
#include <kslots/check.h>

/* A bucket's holder reads it plainly, while others try for the lock in its lowest bit. */
KS_WAIVE("buckets");

static struct rhashtable table;
static struct item {
	int key, value;
	struct rhash_head node;
} items[2];

static const struct rhashtable_params layout = {
	.key_len = sizeof(int),
	.key_offset = offsetof(struct item, key),
	.head_offset = offsetof(struct item, node),
};

KS_SETUP() { rhashtable_init(&table, &layout); }

static void insert(struct item *item)
{
	item->key = 7;
	item->value = 1;
	rhashtable_lookup_insert_fast(&table, &item->node, layout);
}

KS_THREAD(first, 0) { insert(&items[0]); }
KS_THREAD(second, 1) { insert(&items[1]); }

KS_THREAD(reader, 2)
{
	struct item *item;
	int key = 7;

	rcu_read_lock();
	item = rhashtable_lookup(&table, &key, layout);
	ks_assert(!item || item->value == 1);
	rcu_read_unlock();
}

KS_FINALLY() { ks_assert(atomic_read(&table.nelems) == 1); }
