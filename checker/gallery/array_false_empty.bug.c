// SPDX-License-Identifier: MIT OR Apache-2.0
/*
 * Two objects and two holders, so no get should fail. A cell counts its gets
 * and puts, and is even while its object is free.
 * Bug: one pass finds both out, if the first comes back as the second goes.
 */
#include <kslots/check.h>

static unsigned int cells[2] = { 1, 0 };

static int get(int first)
{
	unsigned int value;
	int step, cell;

	for (step = 0; step < 2; step++) {
		cell = (first + step) % 2;
		value = READ_ONCE(cells[cell]);
		if (value % 2 == 0 && cmpxchg(&cells[cell], value, value + 1) == value)
			return cell;
	}
	return -1;
}

KS_THREAD(trader, 0)
{
	smp_store_release(&cells[0], 2);
	ks_assert(get(1) >= 0);
}

KS_THREAD(scanner, 1) { ks_assert(get(0) >= 0); }
