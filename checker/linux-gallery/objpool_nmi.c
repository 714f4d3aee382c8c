// SPDX-License-Identifier: GPL-2.0 OR MIT
/* An NMI borrows from a pool, as a return probe does, while its task gives an object back. */
#include "lib/objpool.c"
#include <kslots/check.h>

#define OBJECTS 3

static struct objpool_head pool;

KS_SETUP() { objpool_init(&pool, OBJECTS, sizeof(long), GFP_KERNEL, NULL, NULL, NULL); }

static void borrow(void)
{
	void *object = objpool_pop(&pool);

	ks_assert(object);
	objpool_push(object, &pool);
}

KS_THREAD(task, 0) { borrow(); }
KS_NMI(probe, task) { borrow(); borrow(); borrow(); }

KS_FINALLY()
{
	void *a = objpool_pop(&pool), *b = objpool_pop(&pool), *c = objpool_pop(&pool);

	ks_assert(a && b && c && a != b && b != c && c != a && !objpool_pop(&pool));
}
