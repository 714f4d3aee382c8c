// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Work that runs later. All workqueues are alike, and a delay may be of any length. */

#include <linux/irq_work.h>
#include <linux/workqueue.h>

static void *const SHIM(system_wq), *const SHIM(system_percpu_wq), *const SHIM(system_long_wq);
static void *const SHIM(system_unbound_wq), *const SHIM(system_dfl_wq);
static void *const SHIM(system_highpri_wq), *const SHIM(system_power_efficient_wq);

static bool SHIM(queue_work_on)(int cpu, void *queue, struct work_struct *work)
{
	shim_forbid(in_nmi(), "calls queue_work() in an NMI");
	return __shim_ask(bool, QUEUE_WORK, shim_work_flags(work), work->func, work);
}

static bool SHIM(queue_delayed_work_on)(int cpu, void *queue, struct delayed_work *work)
{
	return shim_for_queue_work_on(cpu, queue, &work->work);
}

static bool SHIM(mod_delayed_work_on)(int cpu, void *queue, struct delayed_work *work)
{
	return !shim_for_queue_work_on(cpu, queue, &work->work);
}

/* A delayed item begins with its work_struct. */
#define SHIM_FLUSHER(name)						\
	static bool SHIM(name)(struct work_struct *work)		\
	{								\
		shim_might_sleep();					\
		__shim_ask(void, FLUSH_WORK, shim_work_flags(work));	\
		return false;						\
	}

SHIM_FLUSHER(flush_work)
SHIM_FLUSHER(flush_delayed_work)
SHIM_FLUSHER(cancel_work_sync)
SHIM_FLUSHER(cancel_delayed_work_sync)

/* A delayed item has a timer, which never runs. */
SHIM_ZERO(int, init_timer_key)
SHIM_ZERO(int, timer_init_key)

static bool SHIM(irq_work_queue)(struct irq_work *work)
{
	return __shim_ask(bool, IRQ_WORK_QUEUE, shim_irq_work_flags(work), work->func, work);
}

static void SHIM(irq_work_sync)(struct irq_work *work)
{
	shim_might_sleep();
	__shim_ask(void, IRQ_WORK_SYNC, shim_irq_work_flags(work));
}
