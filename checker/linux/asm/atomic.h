/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The atomics from which Linux derives the rest. Each order is here, or it would add fences. */
#ifndef _SHIM_ASM_ATOMIC_H
#define _SHIM_ASM_ATOMIC_H

#include <asm/barrier.h>
#include <asm/cmpxchg.h>

#define __shim_fetch(op, v, i, order)	shim_rmw(op, &(v)->counter, i, SHIM_##order)
#define __shim_fetch_sub(v, i, order)	__shim_fetch(ADD, v, -(u64)(i), order)
#define __shim_sum(v, i, order)		(__shim_fetch(ADD, v, i, order) + (i))
#define __shim_difference(v, i, order)	(__shim_fetch_sub(v, i, order) - (i))

#define arch_atomic_read(v)			READ_ONCE((v)->counter)
#define arch_atomic_set(v, i)			WRITE_ONCE((v)->counter, i)
#define arch_atomic_add(i, v)			((void)__shim_fetch(ADD, v, i, NO_RETURN))
#define arch_atomic_sub(i, v)			((void)__shim_fetch_sub(v, i, NO_RETURN))
#define arch_atomic_and(i, v)			((void)__shim_fetch(AND, v, i, NO_RETURN))
#define arch_atomic_or(i, v)			((void)__shim_fetch(OR, v, i, NO_RETURN))
#define arch_atomic_xor(i, v)			((void)__shim_fetch(XOR, v, i, NO_RETURN))

#define arch_atomic_fetch_add(i, v)		__shim_fetch(ADD, v, i, FULL)
#define arch_atomic_fetch_sub(i, v)		__shim_fetch_sub(v, i, FULL)
#define arch_atomic_fetch_and(i, v)		__shim_fetch(AND, v, i, FULL)
#define arch_atomic_fetch_or(i, v)		__shim_fetch(OR, v, i, FULL)
#define arch_atomic_fetch_xor(i, v)		__shim_fetch(XOR, v, i, FULL)
#define arch_atomic_add_return(i, v)		__shim_sum(v, i, FULL)
#define arch_atomic_sub_return(i, v)		__shim_difference(v, i, FULL)

#define arch_atomic_fetch_add_relaxed(i, v)	__shim_fetch(ADD, v, i, RELAXED)
#define arch_atomic_fetch_sub_relaxed(i, v)	__shim_fetch_sub(v, i, RELAXED)
#define arch_atomic_fetch_and_relaxed(i, v)	__shim_fetch(AND, v, i, RELAXED)
#define arch_atomic_fetch_or_relaxed(i, v)	__shim_fetch(OR, v, i, RELAXED)
#define arch_atomic_fetch_xor_relaxed(i, v)	__shim_fetch(XOR, v, i, RELAXED)
#define arch_atomic_add_return_relaxed(i, v)	__shim_sum(v, i, RELAXED)
#define arch_atomic_sub_return_relaxed(i, v)	__shim_difference(v, i, RELAXED)

#define arch_atomic_fetch_add_acquire(i, v)	__shim_fetch(ADD, v, i, ACQUIRE)
#define arch_atomic_fetch_sub_acquire(i, v)	__shim_fetch_sub(v, i, ACQUIRE)
#define arch_atomic_fetch_and_acquire(i, v)	__shim_fetch(AND, v, i, ACQUIRE)
#define arch_atomic_fetch_or_acquire(i, v)	__shim_fetch(OR, v, i, ACQUIRE)
#define arch_atomic_fetch_xor_acquire(i, v)	__shim_fetch(XOR, v, i, ACQUIRE)
#define arch_atomic_add_return_acquire(i, v)	__shim_sum(v, i, ACQUIRE)
#define arch_atomic_sub_return_acquire(i, v)	__shim_difference(v, i, ACQUIRE)

#define arch_atomic_fetch_add_release(i, v)	__shim_fetch(ADD, v, i, RELEASE)
#define arch_atomic_fetch_sub_release(i, v)	__shim_fetch_sub(v, i, RELEASE)
#define arch_atomic_fetch_and_release(i, v)	__shim_fetch(AND, v, i, RELEASE)
#define arch_atomic_fetch_or_release(i, v)	__shim_fetch(OR, v, i, RELEASE)
#define arch_atomic_fetch_xor_release(i, v)	__shim_fetch(XOR, v, i, RELEASE)
#define arch_atomic_add_return_release(i, v)	__shim_sum(v, i, RELEASE)
#define arch_atomic_sub_return_release(i, v)	__shim_difference(v, i, RELEASE)

#define arch_atomic64_read			arch_atomic_read
#define arch_atomic64_set			arch_atomic_set
#define arch_atomic64_add			arch_atomic_add
#define arch_atomic64_sub			arch_atomic_sub
#define arch_atomic64_and			arch_atomic_and
#define arch_atomic64_or			arch_atomic_or
#define arch_atomic64_xor			arch_atomic_xor
#define arch_atomic64_fetch_add			arch_atomic_fetch_add
#define arch_atomic64_fetch_sub			arch_atomic_fetch_sub
#define arch_atomic64_fetch_and			arch_atomic_fetch_and
#define arch_atomic64_fetch_or			arch_atomic_fetch_or
#define arch_atomic64_fetch_xor			arch_atomic_fetch_xor
#define arch_atomic64_add_return		arch_atomic_add_return
#define arch_atomic64_sub_return		arch_atomic_sub_return
#define arch_atomic64_fetch_add_relaxed		arch_atomic_fetch_add_relaxed
#define arch_atomic64_fetch_sub_relaxed		arch_atomic_fetch_sub_relaxed
#define arch_atomic64_fetch_and_relaxed		arch_atomic_fetch_and_relaxed
#define arch_atomic64_fetch_or_relaxed		arch_atomic_fetch_or_relaxed
#define arch_atomic64_fetch_xor_relaxed		arch_atomic_fetch_xor_relaxed
#define arch_atomic64_add_return_relaxed	arch_atomic_add_return_relaxed
#define arch_atomic64_sub_return_relaxed	arch_atomic_sub_return_relaxed
#define arch_atomic64_fetch_add_acquire		arch_atomic_fetch_add_acquire
#define arch_atomic64_fetch_sub_acquire		arch_atomic_fetch_sub_acquire
#define arch_atomic64_fetch_and_acquire		arch_atomic_fetch_and_acquire
#define arch_atomic64_fetch_or_acquire		arch_atomic_fetch_or_acquire
#define arch_atomic64_fetch_xor_acquire		arch_atomic_fetch_xor_acquire
#define arch_atomic64_add_return_acquire	arch_atomic_add_return_acquire
#define arch_atomic64_sub_return_acquire	arch_atomic_sub_return_acquire
#define arch_atomic64_fetch_add_release		arch_atomic_fetch_add_release
#define arch_atomic64_fetch_sub_release		arch_atomic_fetch_sub_release
#define arch_atomic64_fetch_and_release		arch_atomic_fetch_and_release
#define arch_atomic64_fetch_or_release		arch_atomic_fetch_or_release
#define arch_atomic64_fetch_xor_release		arch_atomic_fetch_xor_release
#define arch_atomic64_add_return_release	arch_atomic_add_return_release
#define arch_atomic64_sub_return_release	arch_atomic_sub_return_release

#define ATOMIC64_INIT(i)			{ (i) }

#endif /* _SHIM_ASM_ATOMIC_H */
