// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The ledger, short of memory. */

#include "harness/fail_alloc.h"

#include <kslots/breakpoint.h>

#include "suite.h"

static int scenario(struct ks_test *t)
{
	struct ks_breakpoint_ledger ledger;
	int err = ks_breakpoint_init_separate(&ledger, 2, 4, GFP_KERNEL);

	if (!err)
		KS_EXPECT(t, !ks_breakpoint_in_use(&ledger));
	ks_breakpoint_destroy(&ledger);
	return err;
}

void ks_breakpoint_fail_alloc(struct ks_test *t)
{
	ks_fail_alloc(t, scenario);
}
