/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The words that the backends share with the checker, which has the same numbers. */
#ifndef _SHIM_ENUMS_H
#define _SHIM_ENUMS_H

enum shim_order {
	SHIM_RELAXED, SHIM_ACQUIRE, SHIM_RELEASE, SHIM_FULL, SHIM_NO_RETURN, SHIM_DEPENDENT,
	SHIM_LOCAL,
};

enum shim_barrier {
	SHIM_MB, SHIM_RMB, SHIM_WMB, SHIM_BEFORE_ATOMIC, SHIM_AFTER_ATOMIC, SHIM_AFTER_SPINLOCK,
	SHIM_AFTER_UNLOCK_LOCK, SHIM_AFTER_SRCU_READ_UNLOCK, SHIM_ACQUIRE_AFTER_CTRL,
};

enum shim_mask { SHIM_PREEMPT, SHIM_SOFTIRQS, SHIM_IRQS, SHIM_MIGRATION };
enum shim_context { SHIM_TASK, SHIM_SOFTIRQ, SHIM_HARDIRQ, SHIM_NMI };
enum shim_sleep { SHIM_FOR_EVER, SHIM_KILLABLE };

#endif /* _SHIM_ENUMS_H */
