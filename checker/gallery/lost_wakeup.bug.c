// SPDX-License-Identifier: MIT OR Apache-2.0
/*
 * A thread sleeps until a bit is free. To save a lock, its owner wakes the
 * queue only if it sees a sleeper.
 * Bug: a release is no full barrier, so each side can miss the other's store.
 */
#include <kslots/check.h>

static unsigned long busy = 1;
static DECLARE_WAIT_QUEUE_HEAD(queue);

KS_THREAD(owner, 0)
{
	clear_bit_unlock(0, &busy);
	if (waitqueue_active(&queue))
		wake_up(&queue);
}

KS_THREAD(waiter, 1) { wait_event(queue, !test_bit(0, &busy)); }
