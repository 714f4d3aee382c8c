// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "driver.h"

static void example(void)
{
	struct ks_breakpoint_ledger ledger;
	struct ks_breakpoint_refusal why;
	struct ks_breakpoint_task task;

#include "block1.h"
}
