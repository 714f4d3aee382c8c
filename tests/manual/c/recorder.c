// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "driver.h"

static void example(void)
{
	u64 sample = 42, lost = 1;
	struct ks_recorder rec;
	unsigned int cpu = 0;
	int found;

#include "block1.h"

	BUG_ON(found != 1 || sample != 42 || lost);
}
