// SPDX-License-Identifier: MIT OR Apache-2.0
/*
 * A counter under a spinlock, taken with IRQs off, and updated from an NMI too.
 * Fix: the NMI only tries the lock, and counts a miss if it is held.
 */
#include <kslots/check.h>

static DEFINE_RAW_SPINLOCK(lock);
static int count;
static atomic_t missed;

static void update(void)
{
	unsigned long flags;

	raw_spin_lock_irqsave(&lock, flags);
	count++;
	raw_spin_unlock_irqrestore(&lock, flags);
}

KS_THREAD(task, 0) { update(); }
KS_IRQ(tick, task) { update(); }

KS_NMI(sample, task)
{
	if (!raw_spin_trylock(&lock)) {
		atomic_inc(&missed);
		return;
	}
	count++;
	raw_spin_unlock(&lock);
}

KS_FINALLY() { ks_assert(count + atomic_read(&missed) == 3); }
