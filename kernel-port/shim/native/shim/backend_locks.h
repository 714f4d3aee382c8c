/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Locks and the heavy barrier in user space. */
#ifndef _SHIM_BACKEND_LOCKS_H
#define _SHIM_BACKEND_LOCKS_H

enum { SHIM_FREE, SHIM_HELD, SHIM_WANTED };

void shim_lock_contended(u32 *word);
void shim_unlock_contended(u32 *word);
void shim_spin_contended(u32 *word);
void shim_heavy_barrier(void);

static __always_inline bool shim_trylock(u32 *word)
{
	return shim_cmpxchg(word, SHIM_FREE, SHIM_HELD, SHIM_ACQUIRE) == SHIM_FREE;
}

static __always_inline void shim_lock(u32 *word)
{
	if (unlikely(!shim_trylock(word)))
		shim_lock_contended(word);
}

static __always_inline void shim_unlock(u32 *word)
{
	if (unlikely(shim_rmw(XCHG, word, SHIM_FREE, SHIM_RELEASE) == SHIM_WANTED))
		shim_unlock_contended(word);
}

#define shim_unlock_mutex(word, waiters)	shim_unlock(word)
#define shim_is_locked(word)	(shim_load(word, SHIM_RELAXED) != SHIM_FREE)

/* As in the kernel, a spinlock's release is one store. */
#define shim_spin_lock(word)	(likely(shim_trylock(word)) ? (void)0 : shim_spin_contended(word))
#define shim_spin_unlock(word)	shim_store(word, SHIM_FREE, SHIM_RELEASE)

#endif /* _SHIM_BACKEND_LOCKS_H */
