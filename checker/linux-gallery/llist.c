// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Two CPUs and an NMI add to a list while a third takes from it. Each item arrives whole, once. */
#include "lib/llist.c"
#include <kslots/check.h>

static struct item {
	struct llist_node node;
	int value, arrivals;
} items[3];

static LLIST_HEAD(list);

static void add(int i)
{
	items[i].value = i + 1;
	llist_add(&items[i].node, &list);
}

static void receive(struct llist_node *node)
{
	struct item *item = llist_entry(node, struct item, node);

	ks_assert(item->value == item - items + 1);
	item->arrivals++;
}

static void take_all(void)
{
	struct llist_node *node, *all = llist_reverse_order(llist_del_all(&list));

	llist_for_each(node, all)
		receive(node);
}

KS_THREAD(first, 0) { add(0); }
KS_THREAD(second, 1) { add(1); }
KS_NMI(nested, first) { add(2); }

KS_THREAD(taker, 2)
{
	struct llist_node *node = llist_del_first(&list);

	if (node)
		receive(node);
	take_all();
}

KS_FINALLY()
{
	take_all();
	for (int i = 0; i < ARRAY_SIZE(items); i++)
		ks_assert(items[i].arrivals == 1);
}
