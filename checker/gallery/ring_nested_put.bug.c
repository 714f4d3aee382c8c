// SPDX-License-Identifier: MIT OR Apache-2.0
/*
 * A ring that one CPU fills and any CPU reads. A put reserves an entry, writes
 * it, and publishes how far the ring is written.
 * Bug: a put in an NMI publishes past the entry of the put that it interrupted,
 * which is not written yet. Masking IRQs does not help.
 */
#include <kslots/check.h>

static int ring[2];
static local_t reserved;
static long published;

static void put(int value)
{
	unsigned long flags;
	long entry;

	local_irq_save(flags);
	entry = local_inc_return(&reserved) - 1;
	WRITE_ONCE(ring[entry], value);
	smp_store_release(&published, entry + 1);
	local_irq_restore(flags);
}

KS_THREAD(writer, 0) { put(1); }
KS_NMI(sample, writer) { put(2); }

KS_THREAD(reader, 1)
{
	long entry, end = smp_load_acquire(&published);

	for (entry = 0; entry < end; entry++)
		ks_assert(READ_ONCE(ring[entry]) != 0);
}
