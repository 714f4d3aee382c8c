// SPDX-License-Identifier: GPL-2.0 OR MIT
/* XOL slots, short of memory. */

#include "harness/fail_alloc.h"

#include <kslots/xol.h>

#include "suite.h"

static int scenario(struct ks_test *t)
{
	static u32 slots[16];
	struct ks_xol_area area = {
		.base = (unsigned long)slots,
		.size = sizeof(slots),
		.slot_size = sizeof(*slots),
		.write = ks_xol_write_data,
	};
	unsigned long address;
	struct ks_xol xol;
	int err = ks_xol_init(&xol, &area, GFP_KERNEL);

	KS_EXPECT_EQ(t, ks_xol_try_acquire(&xol, "a", 1, &address), err ? -EINVAL : 0);
	ks_xol_destroy(&xol);
	return err;
}

void ks_xol_fail_alloc(struct ks_test *t)
{
	ks_fail_alloc(t, scenario);
}
