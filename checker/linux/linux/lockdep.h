/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The checker knows who holds a spinlock or a mutex. Any other lock is taken to be held. */
#ifndef _SHIM_LINUX_LOCKDEP_H
#define _SHIM_LINUX_LOCKDEP_H

#include_next <linux/lockdep.h>

struct mutex;
struct raw_spinlock;
struct spinlock;

bool shim_mutex_is_held(const void *lock);

#define __shim_is_a(lock, tag)		__builtin_types_compatible_p(typeof(*(lock)), struct tag)
#define __shim_is_spinlock(lock) \
	(__shim_is_a(lock, spinlock) || __shim_is_a(lock, raw_spinlock))

#undef lockdep_assert_held
#define lockdep_is_held(lock) \
	(__shim_is_a(lock, mutex) ? shim_mutex_is_held(lock) : \
	 !__shim_is_spinlock(lock) || shim_is_held(lock))
#define lockdep_assert_held(lock)	shim_forbid(!lockdep_is_held(lock), "does not hold " #lock)

#endif /* _SHIM_LINUX_LOCKDEP_H */
