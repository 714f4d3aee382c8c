// SPDX-License-Identifier: GPL-2.0 OR MIT
/* An NMI borrows from a pool, as a return probe does, while its task gives an object back. */
#include "lib/objpool.c"
#include <kslots/check.h>

static struct objpool_head pool;

KS_SETUP() { objpool_init(&pool, 2, sizeof(long), GFP_KERNEL, NULL, NULL, NULL); }

static void borrow(void)
{
	void *object = objpool_pop(&pool);

	if (object)
		objpool_push(object, &pool);
}

KS_THREAD(task, 0) { borrow(); }
KS_NMI(probe, task) { borrow(); borrow(); }

KS_FINALLY()
{
	void *a = objpool_pop(&pool), *b = objpool_pop(&pool);

	ks_assert(a && b && a != b && !objpool_pop(&pool));
}
