/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The checker keeps an item's flags in the low half of its link. */
#ifndef _SHIM_LINUX_IRQ_WORK_H
#define _SHIM_LINUX_IRQ_WORK_H

#include_next <linux/irq_work.h>

#define shim_irq_work_flags(work)	((u32 *)&(work)->node.llist)
#define irq_work_is_pending(work)	(READ_ONCE(*shim_irq_work_flags(work)) & 1)
#define irq_work_is_busy(work)		(READ_ONCE(*shim_irq_work_flags(work)) & 2)

#endif /* _SHIM_LINUX_IRQ_WORK_H */
