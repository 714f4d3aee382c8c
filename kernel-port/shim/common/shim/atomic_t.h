/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* atomic_t and its kin. The macros take any width, so the wider types only rename them. */
#ifndef _SHIM_ATOMIC_T_H
#define _SHIM_ATOMIC_T_H

typedef struct { int counter; } atomic_t;
typedef struct { s64 counter; } atomic64_t;
typedef struct { long counter; } atomic_long_t;
typedef struct { long counter; } local_t;
typedef struct { s64 counter; } local64_t;

#define ATOMIC_INIT(i)		{ (i) }
#define ATOMIC64_INIT		ATOMIC_INIT
#define ATOMIC_LONG_INIT	ATOMIC_INIT
#define LOCAL_INIT		ATOMIC_INIT

#define __shim_no_return(op, v, i)	((void)shim_rmw(op, &(v)->counter, i, SHIM_NO_RETURN))

#define __shim_add_return(p, i, order) ({				\
	typeof(shim_load(p, order)) _add = (i);				\
	(typeof(_add))((u64)shim_rmw(ADD, p, _add, order) + (u64)_add);	\
})

#define __shim_add_unless(p, i, stop) ({				\
	__auto_type _at = (p);						\
	__auto_type _now = READ_ONCE(*_at);				\
	shim_transient(while (_now != (stop) &&				\
			      !try_cmpxchg(_at, &_now, _now + (i))) {});	\
	_now != (stop);							\
})

#define atomic_read(v)				READ_ONCE((v)->counter)
#define atomic_set(v, i)			WRITE_ONCE((v)->counter, i)
#define atomic_read_acquire(v)			smp_load_acquire(&(v)->counter)
#define atomic_set_release(v, i)		smp_store_release(&(v)->counter, i)
#define atomic_cond_read_relaxed(v, c)		smp_cond_load_relaxed(&(v)->counter, c)
#define atomic_cond_read_acquire(v, c)		smp_cond_load_acquire(&(v)->counter, c)
#define atomic_add(i, v)			__shim_no_return(ADD, v, i)
#define atomic_sub(i, v)			__shim_no_return(ADD, v, -(u64)(i))
#define atomic_and(i, v)			__shim_no_return(AND, v, i)
#define atomic_andnot(i, v)			__shim_no_return(AND, v, ~(u64)(i))
#define atomic_or(i, v)				__shim_no_return(OR, v, i)
#define atomic_xor(i, v)			__shim_no_return(XOR, v, i)
#define atomic_inc(v)				atomic_add(1, v)
#define atomic_dec(v)				atomic_sub(1, v)
#define atomic_inc_and_test(v)			(atomic_inc_return(v) == 0)
#define atomic_dec_and_test(v)			(atomic_dec_return(v) == 0)
#define atomic_sub_and_test(i, v)		(atomic_sub_return(i, v) == 0)
#define atomic_add_unless(v, i, stop)		__shim_add_unless(&(v)->counter, i, stop)
#define atomic_inc_not_zero(v)			atomic_add_unless(v, 1, 0)

#define atomic_fetch_add(i, v)			shim_rmw(ADD, &(v)->counter, i, SHIM_FULL)
#define atomic_fetch_sub(i, v)			shim_rmw(ADD, &(v)->counter, -(u64)(i), SHIM_FULL)
#define atomic_fetch_and(i, v)			shim_rmw(AND, &(v)->counter, i, SHIM_FULL)
#define atomic_fetch_andnot(i, v)		shim_rmw(AND, &(v)->counter, ~(u64)(i), SHIM_FULL)
#define atomic_fetch_or(i, v)			shim_rmw(OR, &(v)->counter, i, SHIM_FULL)
#define atomic_fetch_xor(i, v)			shim_rmw(XOR, &(v)->counter, i, SHIM_FULL)
#define atomic_fetch_inc(v)			atomic_fetch_add(1, v)
#define atomic_fetch_dec(v)			atomic_fetch_sub(1, v)
#define atomic_add_return(i, v)			__shim_add_return(&(v)->counter, i, SHIM_FULL)
#define atomic_sub_return(i, v)			atomic_add_return(-(u64)(i), v)
#define atomic_inc_return(v)			atomic_add_return(1, v)
#define atomic_dec_return(v)			atomic_sub_return(1, v)
#define atomic_xchg(v, i)			xchg(&(v)->counter, i)
#define atomic_cmpxchg(v, old, new)		cmpxchg(&(v)->counter, old, new)
#define atomic_try_cmpxchg(v, old, new)		try_cmpxchg(&(v)->counter, old, new)

#define atomic_fetch_add_relaxed(i, v)		shim_rmw(ADD, &(v)->counter, i, SHIM_RELAXED)
#define atomic_fetch_sub_relaxed(i, v) \
	shim_rmw(ADD, &(v)->counter, -(u64)(i), SHIM_RELAXED)
#define atomic_fetch_and_relaxed(i, v)		shim_rmw(AND, &(v)->counter, i, SHIM_RELAXED)
#define atomic_fetch_andnot_relaxed(i, v) \
	shim_rmw(AND, &(v)->counter, ~(u64)(i), SHIM_RELAXED)
#define atomic_fetch_or_relaxed(i, v)		shim_rmw(OR, &(v)->counter, i, SHIM_RELAXED)
#define atomic_fetch_xor_relaxed(i, v)		shim_rmw(XOR, &(v)->counter, i, SHIM_RELAXED)
#define atomic_fetch_inc_relaxed(v)		atomic_fetch_add_relaxed(1, v)
#define atomic_fetch_dec_relaxed(v)		atomic_fetch_sub_relaxed(1, v)
#define atomic_add_return_relaxed(i, v)		__shim_add_return(&(v)->counter, i, SHIM_RELAXED)
#define atomic_sub_return_relaxed(i, v)		atomic_add_return_relaxed(-(u64)(i), v)
#define atomic_inc_return_relaxed(v)		atomic_add_return_relaxed(1, v)
#define atomic_dec_return_relaxed(v)		atomic_sub_return_relaxed(1, v)
#define atomic_xchg_relaxed(v, i)		xchg_relaxed(&(v)->counter, i)
#define atomic_cmpxchg_relaxed(v, old, new)	cmpxchg_relaxed(&(v)->counter, old, new)
#define atomic_try_cmpxchg_relaxed(v, old, new)	try_cmpxchg_relaxed(&(v)->counter, old, new)

#define atomic_fetch_add_acquire(i, v)		shim_rmw(ADD, &(v)->counter, i, SHIM_ACQUIRE)
#define atomic_fetch_sub_acquire(i, v) \
	shim_rmw(ADD, &(v)->counter, -(u64)(i), SHIM_ACQUIRE)
#define atomic_fetch_and_acquire(i, v)		shim_rmw(AND, &(v)->counter, i, SHIM_ACQUIRE)
#define atomic_fetch_andnot_acquire(i, v) \
	shim_rmw(AND, &(v)->counter, ~(u64)(i), SHIM_ACQUIRE)
#define atomic_fetch_or_acquire(i, v)		shim_rmw(OR, &(v)->counter, i, SHIM_ACQUIRE)
#define atomic_fetch_xor_acquire(i, v)		shim_rmw(XOR, &(v)->counter, i, SHIM_ACQUIRE)
#define atomic_fetch_inc_acquire(v)		atomic_fetch_add_acquire(1, v)
#define atomic_fetch_dec_acquire(v)		atomic_fetch_sub_acquire(1, v)
#define atomic_add_return_acquire(i, v)		__shim_add_return(&(v)->counter, i, SHIM_ACQUIRE)
#define atomic_sub_return_acquire(i, v)		atomic_add_return_acquire(-(u64)(i), v)
#define atomic_inc_return_acquire(v)		atomic_add_return_acquire(1, v)
#define atomic_dec_return_acquire(v)		atomic_sub_return_acquire(1, v)
#define atomic_xchg_acquire(v, i)		xchg_acquire(&(v)->counter, i)
#define atomic_cmpxchg_acquire(v, old, new)	cmpxchg_acquire(&(v)->counter, old, new)
#define atomic_try_cmpxchg_acquire(v, old, new)	try_cmpxchg_acquire(&(v)->counter, old, new)

#define atomic_fetch_add_release(i, v)		shim_rmw(ADD, &(v)->counter, i, SHIM_RELEASE)
#define atomic_fetch_sub_release(i, v) \
	shim_rmw(ADD, &(v)->counter, -(u64)(i), SHIM_RELEASE)
#define atomic_fetch_and_release(i, v)		shim_rmw(AND, &(v)->counter, i, SHIM_RELEASE)
#define atomic_fetch_andnot_release(i, v) \
	shim_rmw(AND, &(v)->counter, ~(u64)(i), SHIM_RELEASE)
#define atomic_fetch_or_release(i, v)		shim_rmw(OR, &(v)->counter, i, SHIM_RELEASE)
#define atomic_fetch_xor_release(i, v)		shim_rmw(XOR, &(v)->counter, i, SHIM_RELEASE)
#define atomic_fetch_inc_release(v)		atomic_fetch_add_release(1, v)
#define atomic_fetch_dec_release(v)		atomic_fetch_sub_release(1, v)
#define atomic_add_return_release(i, v)		__shim_add_return(&(v)->counter, i, SHIM_RELEASE)
#define atomic_sub_return_release(i, v)		atomic_add_return_release(-(u64)(i), v)
#define atomic_inc_return_release(v)		atomic_add_return_release(1, v)
#define atomic_dec_return_release(v)		atomic_sub_return_release(1, v)
#define atomic_xchg_release(v, i)		xchg_release(&(v)->counter, i)
#define atomic_cmpxchg_release(v, old, new)	cmpxchg_release(&(v)->counter, old, new)
#define atomic_try_cmpxchg_release(v, old, new)	try_cmpxchg_release(&(v)->counter, old, new)

#define atomic64_read				atomic_read
#define atomic64_set				atomic_set
#define atomic64_read_acquire			atomic_read_acquire
#define atomic64_set_release			atomic_set_release
#define atomic64_cond_read_relaxed		atomic_cond_read_relaxed
#define atomic64_cond_read_acquire		atomic_cond_read_acquire
#define atomic64_add				atomic_add
#define atomic64_sub				atomic_sub
#define atomic64_and				atomic_and
#define atomic64_andnot				atomic_andnot
#define atomic64_or				atomic_or
#define atomic64_xor				atomic_xor
#define atomic64_inc				atomic_inc
#define atomic64_dec				atomic_dec
#define atomic64_inc_and_test			atomic_inc_and_test
#define atomic64_dec_and_test			atomic_dec_and_test
#define atomic64_sub_and_test			atomic_sub_and_test
#define atomic64_add_unless			atomic_add_unless
#define atomic64_inc_not_zero			atomic_inc_not_zero
#define atomic64_fetch_add			atomic_fetch_add
#define atomic64_fetch_sub			atomic_fetch_sub
#define atomic64_fetch_and			atomic_fetch_and
#define atomic64_fetch_andnot			atomic_fetch_andnot
#define atomic64_fetch_or			atomic_fetch_or
#define atomic64_fetch_xor			atomic_fetch_xor
#define atomic64_fetch_inc			atomic_fetch_inc
#define atomic64_fetch_dec			atomic_fetch_dec
#define atomic64_add_return			atomic_add_return
#define atomic64_sub_return			atomic_sub_return
#define atomic64_inc_return			atomic_inc_return
#define atomic64_dec_return			atomic_dec_return
#define atomic64_xchg				atomic_xchg
#define atomic64_cmpxchg			atomic_cmpxchg
#define atomic64_try_cmpxchg			atomic_try_cmpxchg
#define atomic64_fetch_add_relaxed		atomic_fetch_add_relaxed
#define atomic64_fetch_sub_relaxed		atomic_fetch_sub_relaxed
#define atomic64_fetch_and_relaxed		atomic_fetch_and_relaxed
#define atomic64_fetch_andnot_relaxed		atomic_fetch_andnot_relaxed
#define atomic64_fetch_or_relaxed		atomic_fetch_or_relaxed
#define atomic64_fetch_xor_relaxed		atomic_fetch_xor_relaxed
#define atomic64_fetch_inc_relaxed		atomic_fetch_inc_relaxed
#define atomic64_fetch_dec_relaxed		atomic_fetch_dec_relaxed
#define atomic64_add_return_relaxed		atomic_add_return_relaxed
#define atomic64_sub_return_relaxed		atomic_sub_return_relaxed
#define atomic64_inc_return_relaxed		atomic_inc_return_relaxed
#define atomic64_dec_return_relaxed		atomic_dec_return_relaxed
#define atomic64_xchg_relaxed			atomic_xchg_relaxed
#define atomic64_cmpxchg_relaxed		atomic_cmpxchg_relaxed
#define atomic64_try_cmpxchg_relaxed		atomic_try_cmpxchg_relaxed
#define atomic64_fetch_add_acquire		atomic_fetch_add_acquire
#define atomic64_fetch_sub_acquire		atomic_fetch_sub_acquire
#define atomic64_fetch_and_acquire		atomic_fetch_and_acquire
#define atomic64_fetch_andnot_acquire		atomic_fetch_andnot_acquire
#define atomic64_fetch_or_acquire		atomic_fetch_or_acquire
#define atomic64_fetch_xor_acquire		atomic_fetch_xor_acquire
#define atomic64_fetch_inc_acquire		atomic_fetch_inc_acquire
#define atomic64_fetch_dec_acquire		atomic_fetch_dec_acquire
#define atomic64_add_return_acquire		atomic_add_return_acquire
#define atomic64_sub_return_acquire		atomic_sub_return_acquire
#define atomic64_inc_return_acquire		atomic_inc_return_acquire
#define atomic64_dec_return_acquire		atomic_dec_return_acquire
#define atomic64_xchg_acquire			atomic_xchg_acquire
#define atomic64_cmpxchg_acquire		atomic_cmpxchg_acquire
#define atomic64_try_cmpxchg_acquire		atomic_try_cmpxchg_acquire
#define atomic64_fetch_add_release		atomic_fetch_add_release
#define atomic64_fetch_sub_release		atomic_fetch_sub_release
#define atomic64_fetch_and_release		atomic_fetch_and_release
#define atomic64_fetch_andnot_release		atomic_fetch_andnot_release
#define atomic64_fetch_or_release		atomic_fetch_or_release
#define atomic64_fetch_xor_release		atomic_fetch_xor_release
#define atomic64_fetch_inc_release		atomic_fetch_inc_release
#define atomic64_fetch_dec_release		atomic_fetch_dec_release
#define atomic64_add_return_release		atomic_add_return_release
#define atomic64_sub_return_release		atomic_sub_return_release
#define atomic64_inc_return_release		atomic_inc_return_release
#define atomic64_dec_return_release		atomic_dec_return_release
#define atomic64_xchg_release			atomic_xchg_release
#define atomic64_cmpxchg_release		atomic_cmpxchg_release
#define atomic64_try_cmpxchg_release		atomic_try_cmpxchg_release

#define atomic_long_read			atomic_read
#define atomic_long_set				atomic_set
#define atomic_long_read_acquire		atomic_read_acquire
#define atomic_long_set_release			atomic_set_release
#define atomic_long_cond_read_relaxed		atomic_cond_read_relaxed
#define atomic_long_cond_read_acquire		atomic_cond_read_acquire
#define atomic_long_add				atomic_add
#define atomic_long_sub				atomic_sub
#define atomic_long_and				atomic_and
#define atomic_long_andnot			atomic_andnot
#define atomic_long_or				atomic_or
#define atomic_long_xor				atomic_xor
#define atomic_long_inc				atomic_inc
#define atomic_long_dec				atomic_dec
#define atomic_long_inc_and_test		atomic_inc_and_test
#define atomic_long_dec_and_test		atomic_dec_and_test
#define atomic_long_sub_and_test		atomic_sub_and_test
#define atomic_long_add_unless			atomic_add_unless
#define atomic_long_inc_not_zero		atomic_inc_not_zero
#define atomic_long_fetch_add			atomic_fetch_add
#define atomic_long_fetch_sub			atomic_fetch_sub
#define atomic_long_fetch_and			atomic_fetch_and
#define atomic_long_fetch_andnot		atomic_fetch_andnot
#define atomic_long_fetch_or			atomic_fetch_or
#define atomic_long_fetch_xor			atomic_fetch_xor
#define atomic_long_fetch_inc			atomic_fetch_inc
#define atomic_long_fetch_dec			atomic_fetch_dec
#define atomic_long_add_return			atomic_add_return
#define atomic_long_sub_return			atomic_sub_return
#define atomic_long_inc_return			atomic_inc_return
#define atomic_long_dec_return			atomic_dec_return
#define atomic_long_xchg			atomic_xchg
#define atomic_long_cmpxchg			atomic_cmpxchg
#define atomic_long_try_cmpxchg			atomic_try_cmpxchg
#define atomic_long_fetch_add_relaxed		atomic_fetch_add_relaxed
#define atomic_long_fetch_sub_relaxed		atomic_fetch_sub_relaxed
#define atomic_long_fetch_and_relaxed		atomic_fetch_and_relaxed
#define atomic_long_fetch_andnot_relaxed	atomic_fetch_andnot_relaxed
#define atomic_long_fetch_or_relaxed		atomic_fetch_or_relaxed
#define atomic_long_fetch_xor_relaxed		atomic_fetch_xor_relaxed
#define atomic_long_fetch_inc_relaxed		atomic_fetch_inc_relaxed
#define atomic_long_fetch_dec_relaxed		atomic_fetch_dec_relaxed
#define atomic_long_add_return_relaxed		atomic_add_return_relaxed
#define atomic_long_sub_return_relaxed		atomic_sub_return_relaxed
#define atomic_long_inc_return_relaxed		atomic_inc_return_relaxed
#define atomic_long_dec_return_relaxed		atomic_dec_return_relaxed
#define atomic_long_xchg_relaxed		atomic_xchg_relaxed
#define atomic_long_cmpxchg_relaxed		atomic_cmpxchg_relaxed
#define atomic_long_try_cmpxchg_relaxed		atomic_try_cmpxchg_relaxed
#define atomic_long_fetch_add_acquire		atomic_fetch_add_acquire
#define atomic_long_fetch_sub_acquire		atomic_fetch_sub_acquire
#define atomic_long_fetch_and_acquire		atomic_fetch_and_acquire
#define atomic_long_fetch_andnot_acquire	atomic_fetch_andnot_acquire
#define atomic_long_fetch_or_acquire		atomic_fetch_or_acquire
#define atomic_long_fetch_xor_acquire		atomic_fetch_xor_acquire
#define atomic_long_fetch_inc_acquire		atomic_fetch_inc_acquire
#define atomic_long_fetch_dec_acquire		atomic_fetch_dec_acquire
#define atomic_long_add_return_acquire		atomic_add_return_acquire
#define atomic_long_sub_return_acquire		atomic_sub_return_acquire
#define atomic_long_inc_return_acquire		atomic_inc_return_acquire
#define atomic_long_dec_return_acquire		atomic_dec_return_acquire
#define atomic_long_xchg_acquire		atomic_xchg_acquire
#define atomic_long_cmpxchg_acquire		atomic_cmpxchg_acquire
#define atomic_long_try_cmpxchg_acquire		atomic_try_cmpxchg_acquire
#define atomic_long_fetch_add_release		atomic_fetch_add_release
#define atomic_long_fetch_sub_release		atomic_fetch_sub_release
#define atomic_long_fetch_and_release		atomic_fetch_and_release
#define atomic_long_fetch_andnot_release	atomic_fetch_andnot_release
#define atomic_long_fetch_or_release		atomic_fetch_or_release
#define atomic_long_fetch_xor_release		atomic_fetch_xor_release
#define atomic_long_fetch_inc_release		atomic_fetch_inc_release
#define atomic_long_fetch_dec_release		atomic_fetch_dec_release
#define atomic_long_add_return_release		atomic_add_return_release
#define atomic_long_sub_return_release		atomic_sub_return_release
#define atomic_long_inc_return_release		atomic_inc_return_release
#define atomic_long_dec_return_release		atomic_dec_return_release
#define atomic_long_xchg_release		atomic_xchg_release
#define atomic_long_cmpxchg_release		atomic_cmpxchg_release
#define atomic_long_try_cmpxchg_release		atomic_try_cmpxchg_release

/* Atomic towards interrupts, but not towards other CPUs. */
#define local_read				atomic_read
#define local_set				atomic_set
#define local_add_return(i, v)			__shim_add_return(&(v)->counter, i, SHIM_LOCAL)
#define local_inc_return(v)			local_add_return(1, v)
#define local_add(i, v)				((void)local_add_return(i, v))
#define local_sub(i, v)				local_add(-(u64)(i), v)
#define local_inc(v)				local_add(1, v)
#define local_dec(v)				local_sub(1, v)
#define local_dec_and_test(v)			(local_add_return(-1, v) == 0)
#define local_cmpxchg(v, old, new)		cmpxchg_local(&(v)->counter, old, new)
#define local_try_cmpxchg(v, old, new)		try_cmpxchg_local(&(v)->counter, old, new)
#define local64_read				local_read
#define local64_set				local_set
#define local64_add_return			local_add_return
#define local64_inc_return			local_inc_return
#define local64_add				local_add
#define local64_sub				local_sub
#define local64_inc				local_inc
#define local64_dec				local_dec
#define local64_dec_and_test			local_dec_and_test
#define local64_cmpxchg				local_cmpxchg
#define local64_try_cmpxchg			local_try_cmpxchg

#endif /* _SHIM_ATOMIC_T_H */
