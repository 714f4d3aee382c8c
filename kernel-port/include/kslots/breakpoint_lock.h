/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A raw spinlock that an interrupt may try on any kernel. Include <kslots/breakpoint.h>. */
#ifndef _KSLOTS_BREAKPOINT_LOCK_H
#define _KSLOTS_BREAKPOINT_LOCK_H

#include <linux/compiler.h>
#include <linux/preempt.h>
#include <linux/spinlock.h>

#ifndef CONFIG_SMP

/*
 * Without SMP a trylock always succeeds, even in an interrupt of the holder, so
 * a mark is set around the lock. An interrupt leaves the mark as it found it,
 * and a caller that may wait never finds it set.
 */
struct __ks_bp_lock {
	raw_spinlock_t raw;
	bool marked;
};

static __always_inline bool __ks_bp_mark(struct __ks_bp_lock *lock)
{
	preempt_disable();
	if (READ_ONCE(lock->marked)) {
		preempt_enable();
		return false;
	}
	WRITE_ONCE(lock->marked, true);
	return true;
}

static __always_inline void __ks_bp_unmark(struct __ks_bp_lock *lock)
{
	WRITE_ONCE(lock->marked, false);
	preempt_enable();
}

#else

struct __ks_bp_lock {
	raw_spinlock_t raw;
};

static __always_inline bool __ks_bp_mark(struct __ks_bp_lock *lock)
{
	return true;
}

static __always_inline void __ks_bp_unmark(struct __ks_bp_lock *lock)
{
}

#endif

/* Takes the lock, or with !@wait gives false if it is taken. */
#define __ks_bp_take(lock, wait) ({				\
	struct __ks_bp_lock *__lock = (lock);			\
	bool __wait = (wait);					\
	bool __taken = __ks_bp_mark(__lock) || __wait;		\
								\
	if (__wait)						\
		raw_spin_lock(&__lock->raw);			\
	else if (__taken)					\
		__taken = raw_spin_trylock(&__lock->raw);	\
	__taken;						\
})

static __always_inline void __ks_bp_unlock(struct __ks_bp_lock *lock)
{
	raw_spin_unlock(&lock->raw);
	__ks_bp_unmark(lock);
}

#endif /* _KSLOTS_BREAKPOINT_LOCK_H */
