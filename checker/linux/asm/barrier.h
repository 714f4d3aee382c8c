/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Barriers, each at the strength that LKMM gives it. */
#ifndef _SHIM_ASM_BARRIER_H
#define _SHIM_ASM_BARRIER_H

#define __mb()				shim_barrier(SHIM_MB)
#define __rmb()				shim_barrier(SHIM_RMB)
#define __wmb()				shim_barrier(SHIM_WMB)
#define __smp_mb__before_atomic()	shim_barrier(SHIM_BEFORE_ATOMIC)
#define __smp_mb__after_atomic()	shim_barrier(SHIM_AFTER_ATOMIC)
#define smp_mb__after_spinlock()	shim_barrier(SHIM_AFTER_SPINLOCK)
#define smp_acquire__after_ctrl_dep()	shim_barrier(SHIM_ACQUIRE_AFTER_CTRL)
#define __smp_load_acquire(p)		__shim_read(p, SHIM_ACQUIRE)
#define __smp_store_release(p, v)	__shim_write(p, v, SHIM_RELEASE)
#define nop()				((void)0)

#define smp_cond_load_acquire(p, condition) ({				\
	__auto_type __shim_watched = (p);				\
	__shim_value_type(__shim_watched) VAL;				\
	while (VAL = smp_load_acquire(__shim_watched), !(condition))	\
		cpu_relax();						\
	VAL;								\
})

#include <asm-generic/barrier.h>

#endif /* _SHIM_ASM_BARRIER_H */
