// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "driver.h"

#define _RET_IP_ 0x1000UL

static void example(void)
{
	struct ks_freelist pool;
	struct sample *sample;

#include "block1.h"

	BUG_ON(!sample || sample->address != _RET_IP_);
	BUG_ON(ks_freelist_free_estimate(&pool) != 1024);
	ks_freelist_destroy(&pool, NULL, NULL);
}
