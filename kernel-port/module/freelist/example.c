// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The freelist in brief. This runs as a self-test. */

#include <kslots/freelist.h>

#include "suite.h"

struct sample {
	struct ks_freelist_node node;
	unsigned long address;
};

int ks_freelist_example(void)
{
	struct ks_freelist pool;
	struct sample *sample;
	int err;

	err = ks_freelist_init_inline(&pool, 1024, KS_FREELIST_OBJECTS(struct sample, node),
				      GFP_KERNEL);
	if (err)
		return err;

	/* Get and put work in any context, even an NMI. */
	sample = ks_freelist_entry(ks_freelist_get(&pool), struct sample, node);
	if (sample) {
		sample->address = _RET_IP_;
		err = ks_freelist_put(&pool, &sample->node);
	} else {
		err = -ENOBUFS;	/* All 1,024 are out. */
	}

	/* This waits for every object. If one may never come back: ks_freelist_force_destroy(). */
	ks_freelist_destroy(&pool, NULL, NULL);
	return err;
}
