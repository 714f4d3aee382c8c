// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "driver.h"
#include "block1.h"

static void example(void)
{
	struct sample *sample;

	err = samples_init();
	on_event(42);
	BUG_ON(ks_freelist_free_estimate(&pool) != 4 * nr_cpu_ids);

	/* A CPU gets the object that it last put back. */
	sample = ks_freelist_entry(ks_freelist_get(&pool), struct sample, node);
	BUG_ON(!sample || sample->start != 42);
	ks_freelist_put(&pool, &sample->node);
	samples_exit();
}
