// SPDX-License-Identifier: GPL-2.0 OR MIT
/* One CPU gives an object back while another takes one from that CPU's ring. */
#include "lib/objpool.c"
#include <kslots/check.h>

static struct objpool_head pool;
static void *kept, *returned, *stolen;

KS_SETUP()
{
	objpool_init(&pool, 2, sizeof(long), GFP_KERNEL, NULL, NULL, NULL);
	kept = objpool_pop(&pool);
	returned = objpool_pop(&pool);
}

KS_THREAD(owner, 0) { objpool_push(returned, &pool); }
KS_THREAD(thief, 1) { stolen = objpool_pop(&pool); }

KS_FINALLY() { ks_assert((stolen ?: objpool_pop(&pool)) == returned); }
