// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Three CPUs queue to spin, and two give up rather than wait. At most one is at the head. */
#include "kernel/locking/osq_lock.c"
#include <kslots/check.h>

/* A node's successor is tested with a plain read, and only smp_wmb() follows its plain writes. */
KS_WAIVE("osq_node");

static struct optimistic_spin_queue queue;
static atomic_t heads;

/* The queue orders no data, so the count brings its own barriers. */
static void spin(void)
{
	preempt_disable();
	if (osq_lock(&queue)) {
		ks_assert(atomic_inc_return(&heads) == 1);
		atomic_dec_return(&heads);
		osq_unlock(&queue);
	} else {
		ks_reached("gave up");
	}
	preempt_enable();
}

KS_THREAD(first, 0) { spin(); }
KS_THREAD(impatient, 1) { set_tsk_need_resched(current); spin(); }
KS_THREAD(hurried, 2) { set_tsk_need_resched(current); spin(); }

KS_REQUIRE("gave up");
KS_FINALLY() { ks_assert(!osq_is_locked(&queue)); }
