// SPDX-License-Identifier: MIT OR Apache-2.0
/*
 * A thread sleeps until a bit is free. To save a lock, its owner wakes the
 * queue only if it sees a sleeper.
 * Fix: a full barrier between freeing the bit and looking for sleepers.
 */
#include <kslots/check.h>

static unsigned long busy = 1;
static DECLARE_WAIT_QUEUE_HEAD(queue);

KS_THREAD(owner, 0)
{
	clear_bit_unlock(0, &busy);
	smp_mb__after_atomic();
	if (waitqueue_active(&queue))
		wake_up(&queue);
}

KS_THREAD(waiter, 1) { wait_event(queue, !test_bit(0, &busy)); }
