/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The checker keeps an item's flags in the low half of its data. */
#ifndef _SHIM_LINUX_WORKQUEUE_H
#define _SHIM_LINUX_WORKQUEUE_H

#include_next <linux/workqueue.h>

#undef WORK_DATA_INIT
#undef WORK_DATA_STATIC_INIT
#undef work_pending

#define WORK_DATA_INIT()		ATOMIC_LONG_INIT(0)
#define WORK_DATA_STATIC_INIT		WORK_DATA_INIT
#define shim_work_flags(work)		((u32 *)&(work)->data)
#define work_pending(work)		(READ_ONCE(*shim_work_flags(work)) & 1)

#endif /* _SHIM_LINUX_WORKQUEUE_H */
