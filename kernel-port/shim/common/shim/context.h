/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* CPU numbers, and the masking of preemption and interrupts. */
#ifndef _SHIM_CONTEXT_H
#define _SHIM_CONTEXT_H

#define CONFIG_SMP			1

#define nr_cpu_ids			shim_cpus()
#define num_possible_cpus()		shim_cpus()
#define num_online_cpus()		shim_cpus()
#define cpu_possible(cpu)		((unsigned int)(cpu) < nr_cpu_ids)
#define for_each_possible_cpu(cpu)	for ((cpu) = 0; cpu_possible(cpu); (cpu)++)
#define for_each_online_cpu		for_each_possible_cpu
#define NUMA_NO_NODE			(-1)
#define cpu_to_node(cpu)		shim_numa_node(cpu)

#define raw_smp_processor_id()		shim_cpu()
#define smp_processor_id() \
	({ shim_forbid(shim_may_migrate(), "relies on its CPU while preemptible"); shim_cpu(); })
#define get_cpu()			({ preempt_disable(); smp_processor_id(); })
#define put_cpu				preempt_enable

#define preempt_disable()		((void)shim_mask(SHIM_PREEMPT))
#define preempt_enable()		shim_unmask(SHIM_PREEMPT)
#define preempt_disable_notrace		preempt_disable
#define preempt_enable_notrace		preempt_enable
#define migrate_disable()		((void)shim_mask(SHIM_MIGRATION))
#define migrate_enable()		shim_unmask(SHIM_MIGRATION)
#define local_bh_disable()		((void)shim_mask(SHIM_SOFTIRQS))
#define local_bh_enable()		shim_unmask(SHIM_SOFTIRQS)

/* Unlike the others, this mask does not count: @flags says whether it was set already. */
#define local_irq_disable()		((void)shim_mask(SHIM_IRQS))
#define local_irq_enable()		shim_unmask(SHIM_IRQS)
#define local_irq_save(flags)		((void)((flags) = shim_mask(SHIM_IRQS)))
#define local_irq_restore(flags)	((flags) ? local_irq_disable() : local_irq_enable())
#define raw_local_irq_save		local_irq_save
#define raw_local_irq_restore		local_irq_restore
#define irqs_disabled()			shim_masked(SHIM_IRQS)

#define in_task()			(shim_context() == SHIM_TASK)
#define in_serving_softirq()		(shim_context() == SHIM_SOFTIRQ)
#define in_hardirq()			(shim_context() >= SHIM_HARDIRQ)
#define in_nmi()			(shim_context() == SHIM_NMI)
#define in_interrupt()			(!in_task() || shim_masked(SHIM_SOFTIRQS))
#define preemptible() \
	(!in_interrupt() && !irqs_disabled() && !shim_masked(SHIM_PREEMPT))
#define interrupt_context_level()	shim_context()

#endif /* _SHIM_CONTEXT_H */
