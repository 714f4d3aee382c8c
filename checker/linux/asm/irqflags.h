/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Masking interrupts. The flags say whether they were masked already. */
#ifndef _SHIM_ASM_IRQFLAGS_H
#define _SHIM_ASM_IRQFLAGS_H

#define arch_local_save_flags()		((unsigned long)shim_masked(SHIM_IRQS))
#define arch_local_irq_save()		((unsigned long)shim_mask(SHIM_IRQS))
#define arch_local_irq_disable()	((void)shim_mask(SHIM_IRQS))
#define arch_local_irq_enable()		shim_unmask(SHIM_IRQS)
#define arch_local_irq_restore(flags) \
	((flags) ? arch_local_irq_disable() : arch_local_irq_enable())
#define arch_irqs_disabled_flags(flags)	((flags) != 0)
#define arch_irqs_disabled()		shim_masked(SHIM_IRQS)

#endif /* _SHIM_ASM_IRQFLAGS_H */
