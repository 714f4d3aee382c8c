// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/smp.h>
#include <asm/apic.h>
#include <asm/irq_vectors.h>

void ks_probe(int cpu)
{
	apic->send_IPI_mask(cpumask_of(cpu), NMI_VECTOR);
}
