// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The slow halves of the user-space locks, and the heavy barrier. */
#define _GNU_SOURCE
#include <sys/syscall.h>
#include <unistd.h>

#include <shim/base.h>
#include <shim/backend.h>

/* The real <linux/futex.h> and <linux/membarrier.h> would include the stand-ins. */
#define FUTEX_WAIT_PRIVATE	128
#define FUTEX_WAKE_PRIVATE	129
#define MEMBARRIER_EXPEDITED	8
#define MEMBARRIER_REGISTER	16

void shim_lock_contended(u32 *word)
{
	while (shim_rmw(XCHG, word, SHIM_WANTED, SHIM_ACQUIRE) != SHIM_FREE)
		syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, SHIM_WANTED, NULL);
}

/* User space cannot turn preemption off, so a holder that outlasts the spins needs our CPU. */
void shim_spin_contended(u32 *word)
{
	unsigned int spins;

	for (spins = 1; shim_load(word, SHIM_RELAXED) || !shim_trylock(word); spins++) {
		if (spins % 1024 == 0)
			usleep(20);
	}
}

void shim_unlock_contended(u32 *word)
{
	syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, 1);
}

void shim_heavy_barrier(void)
{
	if (syscall(SYS_membarrier, MEMBARRIER_EXPEDITED, 0, 0) &&
	    (syscall(SYS_membarrier, MEMBARRIER_REGISTER, 0, 0) ||
	     syscall(SYS_membarrier, MEMBARRIER_EXPEDITED, 0, 0)))
		shim_fail("the C needs membarrier() in user space");
}
