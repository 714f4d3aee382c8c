// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Three CPUs count under a queued spinlock. */
#include "kernel/locking/qspinlock.c"
#include <kslots/check.h>

static struct qspinlock lock;
static int count;

static void increment(void)
{
	preempt_disable();
	queued_spin_lock(&lock);
	count++;
	queued_spin_unlock(&lock);
	preempt_enable();
}

KS_THREAD(first, 0) { increment(); }
KS_THREAD(second, 1) { increment(); }
KS_THREAD(third, 2) { increment(); }

KS_FINALLY() { ks_assert(count == 3 && !queued_spin_is_locked(&lock)); }
