// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/smp.h>
#include <linux/objpool.h>

int ks_probe(struct objpool_head *pool)
{
	int err = objpool_init(pool, 1, 8, GFP_KERNEL, NULL, NULL, NULL);

	objpool_push(objpool_pop(pool), pool);
	objpool_fini(pool);
	return err;
}
