/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A dispatcher's per-CPU state: recursion flags and pins. Include
 * <kslots/function_table_links.h>, not this.
 *
 * All of it is changed with preemption off, and so inside an RCU read-side section.
 */
#ifndef _KSLOTS_FUNCTION_TABLE_CPU_H
#define _KSLOTS_FUNCTION_TABLE_CPU_H

#include <linux/cpumask.h>
#include <linux/percpu.h>
#include <linux/preempt.h>
#include <linux/rcupdate.h>

struct __ks_ft_cpu {
	/* Whether a handler is running, for a task, a softirq, an IRQ and an NMI. */
	bool busy[4];
	unsigned long missed;
};

/* Returns what the flag was. Whatever interrupts this leaves the flag as it found it. */
static __always_inline bool __ks_ft_set_busy(bool *flag, bool busy)
{
	bool was = READ_ONCE(*flag);

	WRITE_ONCE(*flag, busy);
	return was;
}

static __always_inline void __ks_ft_clear_busy(bool *flag)
{
	WRITE_ONCE(*flag, false);
}

static __always_inline bool *__ks_ft_busy_flag(struct __ks_ft_cpu __percpu *cpus)
{
	return &raw_cpu_ptr(cpus)->busy[interrupt_context_level()];
}

static __always_inline void __ks_ft_count(unsigned long __percpu *counter, long by)
{
	this_cpu_add(*counter, by);
}

static inline unsigned long __ks_ft_sum(unsigned long __percpu *counter)
{
	unsigned long sum = 0;
	unsigned int cpu;

	for_each_possible_cpu(cpu)
		sum += READ_ONCE(*per_cpu_ptr(counter, cpu));
	return sum;
}

#endif /* _KSLOTS_FUNCTION_TABLE_CPU_H */
