// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/slab.h>

void ks_probe(void)
{
	kfree_nolock(kmalloc_nolock(64, 0, NUMA_NO_NODE));
}
