/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Per-CPU variables, whose copies the checker keeps. */
#ifndef _SHIM_ASM_PERCPU_H
#define _SHIM_ASM_PERCPU_H

#include <asm-generic/percpu.h>

#undef __PCPU_ATTRS
#undef per_cpu_ptr
#undef arch_raw_cpu_ptr
#undef this_cpu_ptr

#define __PCPU_ATTRS(section)		SHIM_PER_CPU_SECTION
#define per_cpu_ptr(p, cpu)		((typeof(((void)0, (p))))shim_percpu(p, cpu))
#define arch_raw_cpu_ptr(p)		per_cpu_ptr(p, shim_cpu())
#define this_cpu_ptr(p)			(__shim_pinned(), raw_cpu_ptr(p))
#define __this_cpu_preempt_check(name)	__shim_pinned()

#undef this_cpu_read
#undef this_cpu_write
#undef this_cpu_add
#undef this_cpu_and
#undef this_cpu_or
#undef this_cpu_add_return
#undef this_cpu_xchg
#undef this_cpu_cmpxchg
#undef this_cpu_try_cmpxchg

/* One step on @__shim_mine, which neither migration nor an interrupt can split. */
#define __shim_this_cpu(var, step) ({						\
	__auto_type __shim_mine = (shim_mask(SHIM_PREEMPT), raw_cpu_ptr(&(var)));	\
	__auto_type __shim_result = (step);					\
	shim_unmask(SHIM_PREEMPT);						\
	__shim_result;								\
})

/* The operand is worked out first, since it may be another such operation. */
#define __shim_this_cpu_with(var, v, step) \
	({ __shim_value_type(&(var)) __shim_v = (v); __shim_this_cpu(var, step); })
#define __shim_this_cpu_rmw(op, var, v) \
	__shim_this_cpu_with(var, v, shim_rmw(op, __shim_mine, __shim_v, SHIM_LOCAL))

#define this_cpu_read(var)		__shim_this_cpu(var, READ_ONCE(*__shim_mine))
#define this_cpu_write(var, v) \
	((void)__shim_this_cpu_with(var, v, (WRITE_ONCE(*__shim_mine, __shim_v), 0)))
#define this_cpu_add(var, v)		((void)__shim_this_cpu_rmw(ADD, var, v))
#define this_cpu_and(var, v)		((void)__shim_this_cpu_rmw(AND, var, v))
#define this_cpu_or(var, v)		((void)__shim_this_cpu_rmw(OR, var, v))
#define this_cpu_xchg(var, v)		__shim_this_cpu_rmw(XCHG, var, v)
#define this_cpu_add_return(var, v) __shim_this_cpu_with(var, v, \
	(typeof(__shim_v))(shim_rmw(ADD, __shim_mine, __shim_v, SHIM_LOCAL) + __shim_v))
#define this_cpu_cmpxchg(var, old, new) \
	__shim_this_cpu_with(var, new, shim_cmpxchg(__shim_mine, old, __shim_v, SHIM_LOCAL))
#define this_cpu_try_cmpxchg(var, old, new) \
	__shim_this_cpu_with(var, new, raw_try_cmpxchg_local(__shim_mine, old, __shim_v))

#endif /* _SHIM_ASM_PERCPU_H */
