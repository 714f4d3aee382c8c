// SPDX-License-Identifier: GPL-2.0 OR MIT
/* NMIs on x86-64, which one CPU sends to another. */

#include <linux/delay.h>
#include <linux/percpu.h>
#include <linux/smp.h>

#include "nmi.h"

#ifdef KS_NMI_BY_APIC

#include <asm/apic.h>
#include <asm/irq_vectors.h>
#include <asm/nmi.h>

#define NAME "kslots"

static void (*nmi_handler)(void *data);
static void *nmi_data;
static DEFINE_PER_CPU(atomic_t, requested);

static int on_local_nmi(unsigned int type, struct pt_regs *regs)
{
	if (!atomic_xchg(this_cpu_ptr(&requested), 0))
		return NMI_DONE;
	nmi_handler(nmi_data);
	return NMI_HANDLED;
}

/*
 * An NMI does not say who sent it. If the watchdog's comes just before ours, it
 * serves the request and ours looks unknown, which some machines answer with a
 * panic. So unknown NMIs are ours for as long as we send any.
 */
static int on_unknown_nmi(unsigned int type, struct pt_regs *regs)
{
	return NMI_HANDLED;
}

/**
 * ks_nmi_start() - say what the NMIs from ks_nmi_send() do
 * @handler: called in NMI context
 * @data: passed to it
 *
 * Return: 0 or an error, which is -EOPNOTSUPP where we cannot send NMIs.
 */
int ks_nmi_start(void (*handler)(void *data), void *data)
{
	int cpu, err;

	nmi_handler = handler;
	nmi_data = data;
	for_each_possible_cpu(cpu)
		atomic_set(per_cpu_ptr(&requested, cpu), 0);

	err = register_nmi_handler(NMI_UNKNOWN, on_unknown_nmi, 0, NAME);
	if (err)
		return err;
	err = register_nmi_handler(NMI_LOCAL, on_local_nmi, 0, NAME);
	if (err)
		unregister_nmi_handler(NMI_UNKNOWN, NAME);
	return err;
}

/**
 * ks_nmi_send() - send an NMI, unless the last one is still on its way
 * @cpu: an online CPU
 *
 * Context: Interrupts off, which keeps @cpu online.
 */
void ks_nmi_send(unsigned int cpu)
{
	if (atomic_xchg(per_cpu_ptr(&requested, cpu), 1))
		return;
#ifdef KS_HAVE_APIC_STATIC_CALL
	__apic_send_IPI_mask(cpumask_of(cpu), NMI_VECTOR);
#else
	apic->send_IPI_mask(cpumask_of(cpu), NMI_VECTOR);
#endif
}

static void do_nothing(void *unused)
{
}

/**
 * ks_nmi_stop() - wait for the NMIs on their way, once nothing sends any more
 */
void ks_nmi_stop(void)
{
	/* A CPU takes a pending NMI before a later IPI. The sleep is a margin. */
	on_each_cpu(do_nothing, NULL, true);
	msleep(20);
	unregister_nmi_handler(NMI_LOCAL, NAME);
	unregister_nmi_handler(NMI_UNKNOWN, NAME);
}

#endif /* KS_NMI_BY_APIC */
