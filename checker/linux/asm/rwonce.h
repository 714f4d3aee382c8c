/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Marked loads and stores. */
#ifndef _SHIM_ASM_RWONCE_H
#define _SHIM_ASM_RWONCE_H

#include <linux/kasan-checks.h>
#include <linux/kcsan-checks.h>

/* C cannot cast between an integer and a structure or a union, so those go through this. */
#define __shim_pun(p)		union { __shim_value_type(p) value; u64 bits; }
#define __shim_is_aggregate(p)	(__builtin_classify_type(*(p)) >= 12)
#define __shim_if_aggregate(p, yes, no)	__builtin_choose_expr(__shim_is_aggregate(p), yes, no)
#define __shim_scalar(p)	typeof(__shim_if_aggregate(p, 0UL, ((void)0, *(p))))

#define __shim_read(p, order) ({							\
	__auto_type __shim_from = (p);							\
	u64 __shim_got = shim_atomic(SHIM_LOAD, sizeof(*__shim_from), order,		\
				     (uintptr_t)__shim_from, 0, 0);			\
	__shim_if_aggregate(__shim_from,						\
			    ((__shim_pun(__shim_from)) { .bits = __shim_got }).value,	\
			    (__shim_scalar(__shim_from))__shim_got);			\
})

#define __shim_write(p, v, order) ({							\
	__auto_type __shim_to = (p);							\
	__shim_value_type(__shim_to) __shim_new = (v);					\
	(void)shim_atomic(SHIM_STORE, sizeof(__shim_new), order, (uintptr_t)__shim_to,	\
			  __shim_if_aggregate(__shim_to,				\
				((__shim_pun(__shim_to)) { .value = __shim_new }).bits,	\
				(uintptr_t)__shim_if_aggregate(__shim_to, 0, __shim_new)), 0); \
})

#define READ_ONCE(x)			__shim_read(&(x), SHIM_RELAXED)
#define WRITE_ONCE(x, v)		__shim_write(&(x), v, SHIM_RELAXED)
#define __READ_ONCE			READ_ONCE
#define __WRITE_ONCE			WRITE_ONCE
#define READ_ONCE_NOCHECK		READ_ONCE
#define read_word_at_a_time(p)		(*(const unsigned long *)(p))
#define compiletime_assert_rwonce_type(x)

#endif /* _SHIM_ASM_RWONCE_H */
