// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Three CPUs count under an MCS lock, each with its node on its stack. */
#include <kslots/check.h>
#include "kernel/locking/mcs_spinlock.h"

static struct mcs_spinlock *lock;
static int count;

static void increment(void)
{
	struct mcs_spinlock node;

	mcs_spin_lock(&lock, &node);
	count++;
	mcs_spin_unlock(&lock, &node);
}

KS_THREAD(first, 0) { increment(); }
KS_THREAD(second, 1) { increment(); }
KS_THREAD(third, 2) { increment(); }

KS_FINALLY() { ks_assert(count == 3 && !lock); }
