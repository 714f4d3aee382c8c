// SPDX-License-Identifier: GPL-2.0 OR MIT
/* One thread sleeps until another has a result for it. */
#include <linux/completion.h>
#include <kslots/check.h>

static DECLARE_COMPLETION(done);
static int result;

KS_THREAD(waiter, 0)
{
	wait_for_completion(&done);
	ks_assert(result == 1);
}

KS_THREAD(worker, 1)
{
	result = 1;
	complete(&done);
}

#ifdef FROM_NMI
KS_THREAD(bystander, 2) { }

KS_NMI(sample, bystander)
{
	complete(&done);
}
#endif
