// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/sbitmap.h>

int ks_probe(struct sbitmap *map)
{
	int err = sbitmap_init_node(map, 1, -1, GFP_KERNEL, NUMA_NO_NODE, false, true);

	sbitmap_put(map, sbitmap_get(map));
	sbitmap_free(map);
	return err;
}
