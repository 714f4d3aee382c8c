/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Counters that are atomic towards interrupts, but not towards other CPUs. */
#ifndef _SHIM_ASM_LOCAL_H
#define _SHIM_ASM_LOCAL_H

#include <linux/atomic.h>
#include <linux/percpu.h>

typedef struct { atomic_long_t a; } local_t;

#define LOCAL_INIT(i)			{ ATOMIC_LONG_INIT(i) }
#define local_read(l)			atomic_long_read(&(l)->a)
#define local_set(l, i)			atomic_long_set(&(l)->a, i)

static inline long local_add_return(long i, local_t *l)
{
	return __shim_sum(&l->a, i, LOCAL);
}

#define local_sub_return(i, l)		local_add_return(-(long)(i), l)
#define local_inc_return(l)		local_add_return(1, l)
#define local_dec_return(l)		local_add_return(-1, l)
#define local_add(i, l)			((void)local_add_return(i, l))
#define local_sub(i, l)			((void)local_sub_return(i, l))
#define local_inc(l)			local_add(1, l)
#define local_dec(l)			local_sub(1, l)
#define local_sub_and_test(i, l)	(local_sub_return(i, l) == 0)
#define local_inc_and_test(l)		(local_inc_return(l) == 0)
#define local_dec_and_test(l)		(local_dec_return(l) == 0)
#define local_add_negative(i, l)	(local_add_return(i, l) < 0)
#define local_xchg(l, i)		shim_rmw(XCHG, &(l)->a.counter, i, SHIM_LOCAL)
#define local_cmpxchg(l, old, new)	cmpxchg_local(&(l)->a.counter, old, new)
#define local_try_cmpxchg(l, old, new)	try_cmpxchg_local(&(l)->a.counter, old, new)

#endif /* _SHIM_ASM_LOCAL_H */
