// SPDX-License-Identifier: MIT OR Apache-2.0
/*
 * An array of pointers to free nodes: a get swaps one for NULL.
 * Bug: the get only releases, so it may not see what the last holder wrote.
 */
#include <kslots/check.h>

struct node {
	int uses;
};

static struct node only;
static struct node *slot = &only;

static void borrow(void)
{
	struct node *node = READ_ONCE(slot);

	if (!node || cmpxchg_release(&slot, node, NULL) != node)
		return;
	node->uses++;
	cmpxchg_release(&slot, NULL, node);
}

KS_THREAD(first, 0) { borrow(); }
KS_THREAD(second, 1) { borrow(); }
