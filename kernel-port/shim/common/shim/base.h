/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Types, attributes and arithmetic: all that needs no backend. */
#ifndef _SHIM_BASE_H
#define _SHIM_BASE_H

#include <stdbool.h>
#include <stddef.h>

#include <shim/enums.h>

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef signed char s8;
typedef short s16;
typedef int s32;
typedef long long s64;
typedef __UINTPTR_TYPE__ uintptr_t;

/* glibc's headers want these from <linux/types.h>, and get ours: <sched.h> does since 2.41. */
typedef u8 __u8;
typedef u16 __u16;
typedef u32 __u32;
typedef u64 __u64;
typedef s8 __s8;
typedef s16 __s16;
typedef s32 __s32;
typedef s64 __s64;

#define BITS_PER_LONG		(__SIZEOF_LONG__ * 8)
#define U8_MAX			0xff
#define U16_MAX			0xffff
#define U32_MAX			0xffffffffU
#define U64_MAX			(~0ULL)
#ifndef INT_MAX
#define INT_MAX			__INT_MAX__
#define UINT_MAX		(~0U)
#define LONG_MAX		__LONG_MAX__
#define ULONG_MAX		(~0UL)
#endif
#ifndef SIZE_MAX
#define SIZE_MAX		__SIZE_MAX__
#endif

#ifndef EINVAL
#define EPERM			1
#define ENOENT			2
#define ESRCH			3
#define EINTR			4
#define EIO			5
#define E2BIG			7
#define EAGAIN			11
#define ENOMEM			12
#define EFAULT			14
#define EBUSY			16
#define EEXIST			17
#define EXDEV			18
#define ENODEV			19
#define EINVAL			22
#define ENOSPC			28
#define EMSGSIZE		90
#define EMLINK			31
#define ERANGE			34
#define EOVERFLOW		75
#define ENOTUNIQ		76
#define EOPNOTSUPP		95
#define ETIMEDOUT		110
#define EALREADY		114
#endif
#define ERESTARTSYS		512

#define ERR_PTR(error)		((void *)(long)(error))
#define PTR_ERR(p)		((long)(p))
#define IS_ERR(p)		((unsigned long)(p) > -4096UL)
#define IS_ERR_OR_NULL(p)	({ const void *_e = (p); !_e || IS_ERR(_e); })

#undef __always_inline
#define __always_inline		inline __attribute__((__always_inline__))
#define noinline		__attribute__((__noinline__))
#define __aligned(bytes)	__attribute__((__aligned__(bytes)))
#define __cold			__attribute__((__cold__))
#define __maybe_unused		__attribute__((__unused__))
#define __must_check		__attribute__((__warn_unused_result__))
#define __packed		__attribute__((__packed__))
#define fallthrough		__attribute__((__fallthrough__))
#define notrace
#define __force
#define __init
#define __percpu
#define __rcu
#define __read_mostly
#define EXPORT_SYMBOL(name)
#define EXPORT_SYMBOL_GPL(name)
#define MODULE_LICENSE(name)
#define OPTIMIZER_HIDE_VAR(variable)	__asm__("" : "+r"(variable))
#define likely(x)		__builtin_expect(!!(x), 1)
#define unlikely(x)		__builtin_expect(!!(x), 0)

/* The padding that the Rust uses, so that the two are measured alike. */
#define SMP_CACHE_BYTES		128
#define L1_CACHE_BYTES		SMP_CACHE_BYTES
#define ____cacheline_aligned	__aligned(SMP_CACHE_BYTES)
#define ____cacheline_aligned_in_smp ____cacheline_aligned

#undef static_assert
#define static_assert(x, ...)	_Static_assert(x, #x)
#define BUILD_BUG_ON(x)		_Static_assert(!(x), #x)
#define ARRAY_SIZE(array)	(sizeof(array) / sizeof(*(array)))
#define container_of(p, type, member) ((type *)((char *)(p) - offsetof(type, member)))

#define BIT(n)			(1UL << (n))
#define BIT_ULL(n)		(1ULL << (n))
#define GENMASK_ULL(high, low)	((2ULL << (high)) - BIT_ULL(low))
#define GENMASK(high, low)	((unsigned long)GENMASK_ULL(high, low))
#define DIV_ROUND_UP(x, by)	(((x) + (by) - 1) / (by))
#define ALIGN(x, to)		(((x) + (to) - 1) & -(typeof(x))(to))
#define PTR_ALIGN(p, to)	((typeof(p))ALIGN((unsigned long)(p), to))
#define IS_ALIGNED(x, to)	((x) % (to) == 0)
#define is_power_of_2(x)	(__builtin_popcountll(x) == 1)
#define ilog2(x)		(63 - __builtin_clzll(x))
#define roundup_pow_of_two(x)	({ unsigned long _p = (x); _p < 2 ? 1UL : 2UL << ilog2(_p - 1); })

#define __shim_pick(a, op, b, n) __shim_pick_as(a, op, b, n)
#define __shim_pick_as(a, op, b, n) \
	({ __auto_type _a##n = (a); __auto_type _b##n = (b); _a##n op _b##n ? _a##n : _b##n; })
#define min(a, b)		__shim_pick(a, <, b, __COUNTER__)
#define max(a, b)		__shim_pick(a, >, b, __COUNTER__)
#define min_t(type, a, b)	min((type)(a), (type)(b))
#define max_t(type, a, b)	max((type)(a), (type)(b))

#define check_add_overflow	__builtin_add_overflow
#define check_mul_overflow	__builtin_mul_overflow

static inline size_t size_add(size_t a, size_t b)
{
	return check_add_overflow(a, b, &a) ? SIZE_MAX : a;
}

static inline size_t size_mul(size_t a, size_t b)
{
	return check_mul_overflow(a, b, &a) ? SIZE_MAX : a;
}

#define sizeof_field(type, ...)	sizeof(((type *)0)->__VA_ARGS__)
#define struct_size(p, member, n) \
	size_add(sizeof(*(p)), size_mul(n, sizeof_field(typeof(*(p)), member[0])))

#define BUG()			shim_fail("BUG()")
#define BUG_ON(x)		((x) ? shim_fail("BUG_ON(" #x ")") : (void)0)
#define WARN_ON(x)		({ bool _bad = (x); if (_bad) shim_fail("WARN_ON(" #x ")"); _bad; })
#define WARN_ON_ONCE		WARN_ON

/* It prints nothing, but its arguments are still read. */
static inline void printk(const char *format, ...)
{
}

#define pr_debug		printk
#define pr_err			printk
#define pr_info			printk
#define pr_warn			shim_warn

#endif /* _SHIM_BASE_H */
