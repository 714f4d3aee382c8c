// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The breakpoint ledger in brief. This runs as a self-test. */

#include <kslots/breakpoint.h>

#include "suite.h"

int ks_breakpoint_example(void)
{
	struct ks_breakpoint_ledger ledger;
	struct ks_breakpoint_refusal why;
	struct ks_breakpoint_task task;
	struct ks_breakpoint watch = {};
	int err;

	err = ks_breakpoint_init_shared(&ledger, 4, GFP_KERNEL);
	if (err)
		return err;
	ks_breakpoint_task_init(&ledger, &task);

	err = ks_breakpoint_reserve(&ledger, &watch, &task, KS_BREAKPOINT_ANY_CPU,
				    KS_BREAKPOINT_DATA, 1, &why);
	if (err == -ENOSPC)
		pr_info("CPU %u is full\n", why.cpu);
	if (!err)
		err = ks_breakpoint_release(&ledger, &watch);

	ks_breakpoint_destroy(&ledger);
	return err;
}
