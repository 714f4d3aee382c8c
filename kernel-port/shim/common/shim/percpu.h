/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Per-CPU variables. */
#ifndef _SHIM_PERCPU_H
#define _SHIM_PERCPU_H

#define DEFINE_PER_CPU(type, name)	SHIM_PER_CPU_SECTION typeof(type) name
#define DECLARE_PER_CPU(type, name)	extern typeof(type) name

#define __alloc_percpu_gfp(size, align, gfp)	(__shim_might_alloc(gfp), shim_alloc_percpu(size))
#define __alloc_percpu(size, align)	__alloc_percpu_gfp(size, align, GFP_KERNEL)
#define alloc_percpu_gfp(type, gfp)	((typeof(type) *)__alloc_percpu_gfp(sizeof(type), 0, gfp))
#define alloc_percpu(type)		alloc_percpu_gfp(type, GFP_KERNEL)
#define free_percpu(p)			__shim_free(p, shim_free_percpu, "free_percpu()")

#define per_cpu_ptr(p, cpu)		((typeof((p) + 0))shim_percpu(p, cpu))
#define per_cpu(var, cpu)		(*per_cpu_ptr(&(var), cpu))
#define this_cpu_ptr(p)			per_cpu_ptr(p, smp_processor_id())
#define raw_cpu_ptr(p)			per_cpu_ptr(p, raw_smp_processor_id())
#define get_cpu_ptr(p)			({ preempt_disable(); this_cpu_ptr(p); })
#define put_cpu_ptr(p)			preempt_enable()
#define get_cpu_var(var)		(*get_cpu_ptr(&(var)))
#define put_cpu_var(var)		preempt_enable()

/* One step on @_mine, which neither migration nor an interrupt can split. */
#define __shim_this_cpu(var, step) ({			\
	__auto_type _mine = get_cpu_ptr(&(var));	\
	__auto_type _result = (step);			\
	preempt_enable();				\
	_result;					\
})
#define this_cpu_read(var)		__shim_this_cpu(var, READ_ONCE(*_mine))
#define this_cpu_write(var, v)		((void)__shim_this_cpu(var, (WRITE_ONCE(*_mine, v), 0)))
#define this_cpu_add_return(var, i) \
	__shim_this_cpu(var, __shim_add_return(_mine, i, SHIM_LOCAL))
#define this_cpu_xchg(var, v)		__shim_this_cpu(var, shim_rmw(XCHG, _mine, v, SHIM_LOCAL))
#define this_cpu_or(var, v) \
	((void)__shim_this_cpu(var, shim_rmw(OR, _mine, v, SHIM_LOCAL)))
#define this_cpu_and(var, v) \
	((void)__shim_this_cpu(var, shim_rmw(AND, _mine, v, SHIM_LOCAL)))
#define this_cpu_cmpxchg(var, old, new)	__shim_this_cpu(var, cmpxchg_local(_mine, old, new))
#define this_cpu_inc_return(var)	this_cpu_add_return(var, 1)
#define this_cpu_dec_return(var)	this_cpu_add_return(var, -1)
#define this_cpu_add(var, i)		((void)this_cpu_add_return(var, i))
#define this_cpu_sub(var, i)		this_cpu_add(var, -(u64)(i))
#define this_cpu_inc(var)		this_cpu_add(var, 1)
#define this_cpu_dec(var)		this_cpu_sub(var, 1)

/* These are plain accesses, which an interrupt can split. */
#define __this_cpu_read(var)		(*this_cpu_ptr(&(var)))
#define __this_cpu_write(var, v)	((void)(__this_cpu_read(var) = (v)))
#define __this_cpu_add_return(var, i)	(__this_cpu_read(var) += (i))
#define __this_cpu_inc_return(var)	__this_cpu_add_return(var, 1)
#define __this_cpu_dec_return(var)	__this_cpu_add_return(var, -1)
#define __this_cpu_add(var, i)		((void)__this_cpu_add_return(var, i))
#define __this_cpu_inc(var)		__this_cpu_add(var, 1)
#define __this_cpu_dec(var)		__this_cpu_add(var, -1)

#endif /* _SHIM_PERCPU_H */
