// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A writer and a reader take a reader-writer semaphore, and either may have to sleep. */
#include "kernel/locking/rwsem.c"
#include <kslots/check.h>

static DECLARE_RWSEM(semaphore);
static int low, high;

KS_THREAD(writer, 0)
{
	down_write(&semaphore);
	low++;
	high++;
	up_write(&semaphore);
}

KS_THREAD(reader, 1)
{
	down_read(&semaphore);
	ks_assert(low == high);
	up_read(&semaphore);
}
