/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A spinlock is LKMM's. A reader-writer lock counts its readers, and is -1 for a writer. */
#ifndef _SHIM_ASM_SPINLOCK_H
#define _SHIM_ASM_SPINLOCK_H

#include <asm/processor.h>
#include <asm/qspinlock.h>

#undef arch_spin_lock
#undef arch_spin_trylock
#undef arch_spin_unlock
#undef arch_spin_is_contended

#define arch_spin_lock(l)		shim_lock(&(l)->val.counter)
#define arch_spin_trylock(l)		shim_trylock(&(l)->val.counter)
#define arch_spin_unlock(l)		shim_unlock(&(l)->val.counter)
#define arch_spin_is_contended(l)	false

static inline bool arch_read_trylock(arch_rwlock_t *lock)
{
	int readers = atomic_read(&lock->cnts);

	while (readers >= 0)
		if (atomic_try_cmpxchg_acquire(&lock->cnts, &readers, readers + 1))
			return true;
	return false;
}

#define arch_write_trylock(l)		(atomic_cmpxchg_acquire(&(l)->cnts, 0, -1) == 0)
#define arch_read_lock(l)		({ while (!arch_read_trylock(l)) cpu_relax(); })
#define arch_write_lock(l)		({ while (!arch_write_trylock(l)) cpu_relax(); })
#define arch_read_unlock(l)		((void)atomic_fetch_dec_release(&(l)->cnts))
#define arch_write_unlock(l)		atomic_set_release(&(l)->cnts, 0)

#endif /* _SHIM_ASM_SPINLOCK_H */
