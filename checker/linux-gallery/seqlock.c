// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Two writers change a pair, which a reader never sees half changed. Its accesses are plain. */
#include <linux/seqlock.h>
#include <kslots/check.h>

static DEFINE_SEQLOCK(lock);
static int low, high;

static void advance(void)
{
	write_seqlock(&lock);
	low++;
	high++;
	write_sequnlock(&lock);
}

KS_THREAD(first, 0) { advance(); }
KS_THREAD(second, 1) { advance(); }

KS_THREAD(reader, 2)
{
	unsigned int sequence;
	int a, b;

	do {
		sequence = read_seqbegin(&lock);
		a = low;
		b = high;
	} while (read_seqretry(&lock, sequence));
	ks_assert(a == b);
}

KS_FINALLY() { ks_assert(low == 2 && high == 2); }
