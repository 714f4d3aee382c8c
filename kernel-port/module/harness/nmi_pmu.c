// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * NMIs on arm64. A module cannot send one, but with pseudo-NMI on, the overflow
 * of a CPU's cycle counter is one.
 */

#include <linux/cpu.h>
#include <linux/perf_event.h>

#include "nmi.h"

#ifdef KS_NMI_BY_PMU

/* About a millisecond, and prime, to keep out of step with the timers. */
#define PERIOD_CYCLES 2000003

static void (*nmi_handler)(void *data);
static DEFINE_PER_CPU(struct perf_event *, counter);

static void on_overflow(struct perf_event *event, struct perf_sample_data *sample,
			struct pt_regs *regs)
{
	/* An ordinary interrupt must not be counted as an NMI. */
	if (in_nmi())
		nmi_handler(event->overflow_handler_context);
}

int ks_nmi_start(void (*handler)(void *data), void *data)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_HARDWARE,
		.config = PERF_COUNT_HW_CPU_CYCLES,
		.size = sizeof(attr),
		.sample_period = PERIOD_CYCLES,
		.pinned = 1,
	};
	struct perf_event *event;
	int cpu, err = 0;

	if (!system_uses_irq_prio_masking())
		return -EOPNOTSUPP;
	nmi_handler = handler;
	/* Not cpus_read_lock(), which perf may take itself. */
	cpu_hotplug_disable();
	for_each_online_cpu(cpu) {
		event = perf_event_create_kernel_counter(&attr, cpu, NULL, on_overflow, data);
		err = PTR_ERR_OR_ZERO(event);
		if (err)
			break;
		per_cpu(counter, cpu) = event;
	}
	cpu_hotplug_enable();
	if (err)
		ks_nmi_stop();
	return err;
}

/* They come by themselves. */
void ks_nmi_send(unsigned int cpu)
{
}

void ks_nmi_stop(void)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		if (per_cpu(counter, cpu))
			perf_event_release_kernel(per_cpu(counter, cpu));
		per_cpu(counter, cpu) = NULL;
	}
}

#endif /* KS_NMI_BY_PMU */
