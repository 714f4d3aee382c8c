/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Marked accesses and barriers. All are macros, so that a step has its caller's line. */
#ifndef _SHIM_ATOMIC_H
#define _SHIM_ATOMIC_H

#define READ_ONCE(x)			shim_load(&(x), SHIM_RELAXED)
#define WRITE_ONCE(x, v)		shim_store(&(x), v, SHIM_RELAXED)
#define smp_load_acquire(p)		shim_load(p, SHIM_ACQUIRE)
#define smp_store_release(p, v)		shim_store(p, v, SHIM_RELEASE)
#define smp_store_mb(x, v)		({ WRITE_ONCE(x, v); smp_mb(); })

#define smp_mb()			shim_barrier(SHIM_MB)
#define smp_rmb()			shim_barrier(SHIM_RMB)
#define smp_wmb()			shim_barrier(SHIM_WMB)
#define smp_mb__before_atomic()		shim_barrier(SHIM_BEFORE_ATOMIC)
#define smp_mb__after_atomic()		shim_barrier(SHIM_AFTER_ATOMIC)
#define smp_mb__after_spinlock()	shim_barrier(SHIM_AFTER_SPINLOCK)
#define smp_mb__after_unlock_lock()	shim_barrier(SHIM_AFTER_UNLOCK_LOCK)
#define smp_acquire__after_ctrl_dep()	shim_barrier(SHIM_ACQUIRE_AFTER_CTRL)

/* A compiler barrier acts as smp_mb() towards a CPU that interrupts all the others. */
#define barrier()			shim_light_barrier()
#define kick_all_cpus_sync() ({							\
	__shim_only_in_task("kick_all_cpus_sync()");				\
	shim_forbid(irqs_disabled(), "calls kick_all_cpus_sync() with IRQs off");	\
	shim_heavy_barrier();							\
})
/* It stands in as a barrier on every CPU, and calls @func on the caller's. */
#define smp_call_function_single(cpu, func, info, wait) ({				\
	__shim_only_in_task("smp_call_function_single()");				\
	shim_forbid(irqs_disabled(), "calls smp_call_function_single() with IRQs off");	\
	(void)(cpu);									\
	shim_heavy_barrier();								\
	(func)(info);									\
	0;										\
})
#define cpu_relax()			shim_relax()

#define __shim_cond_load(p, condition, order) ({		\
	typeof(shim_load(p, order)) VAL;			\
	while (VAL = shim_load(p, order), !(condition))		\
		cpu_relax();					\
	VAL;							\
})
#define smp_cond_load_relaxed(p, c)	__shim_cond_load(p, c, SHIM_RELAXED)
#define smp_cond_load_acquire(p, c)	__shim_cond_load(p, c, SHIM_ACQUIRE)

#define __shim_try_cmpxchg(p, old, new, order) ({		\
	__auto_type _old = (old);				\
	__auto_type _wanted = *_old;				\
	__auto_type _found = shim_cmpxchg(p, _wanted, new, order); \
	if (_found != _wanted)					\
		*_old = _found;					\
	_found == _wanted;					\
})

#define xchg(p, v)				shim_rmw(XCHG, p, v, SHIM_FULL)
#define cmpxchg(p, old, new)			shim_cmpxchg(p, old, new, SHIM_FULL)
#define try_cmpxchg(p, old, new)		__shim_try_cmpxchg(p, old, new, SHIM_FULL)
#define cmpxchg64				cmpxchg
#define try_cmpxchg64				try_cmpxchg
#define xchg_relaxed(p, v)			shim_rmw(XCHG, p, v, SHIM_RELAXED)
#define cmpxchg_relaxed(p, old, new)		shim_cmpxchg(p, old, new, SHIM_RELAXED)
#define try_cmpxchg_relaxed(p, old, new)	__shim_try_cmpxchg(p, old, new, SHIM_RELAXED)
#define cmpxchg64_relaxed			cmpxchg_relaxed
#define try_cmpxchg64_relaxed			try_cmpxchg_relaxed
#define xchg_acquire(p, v)			shim_rmw(XCHG, p, v, SHIM_ACQUIRE)
#define cmpxchg_acquire(p, old, new)		shim_cmpxchg(p, old, new, SHIM_ACQUIRE)
#define try_cmpxchg_acquire(p, old, new)	__shim_try_cmpxchg(p, old, new, SHIM_ACQUIRE)
#define cmpxchg64_acquire			cmpxchg_acquire
#define try_cmpxchg64_acquire			try_cmpxchg_acquire
#define xchg_release(p, v)			shim_rmw(XCHG, p, v, SHIM_RELEASE)
#define cmpxchg_release(p, old, new)		shim_cmpxchg(p, old, new, SHIM_RELEASE)
#define try_cmpxchg_release(p, old, new)	__shim_try_cmpxchg(p, old, new, SHIM_RELEASE)
#define cmpxchg64_release			cmpxchg_release
#define try_cmpxchg64_release			try_cmpxchg_release
#define cmpxchg_local(p, old, new)		shim_cmpxchg(p, old, new, SHIM_LOCAL)
#define try_cmpxchg_local(p, old, new)		__shim_try_cmpxchg(p, old, new, SHIM_LOCAL)
#define cmpxchg64_local				cmpxchg_local
#define try_cmpxchg64_local			try_cmpxchg_local

#endif /* _SHIM_ATOMIC_H */
