/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A task's flags. */
#ifndef _SHIM_ASM_THREAD_INFO_H
#define _SHIM_ASM_THREAD_INFO_H

#include <asm/page.h>

#define THREAD_SIZE_ORDER	2
#define THREAD_SIZE		(PAGE_SIZE << THREAD_SIZE_ORDER)
#define INIT_THREAD_INFO(task)	{}

struct thread_info {
	unsigned long flags;
	u32 cpu;
};

#define TIF_SIGPENDING		0
#define TIF_NEED_RESCHED	1
#define TIF_NOTIFY_RESUME	2
#define TIF_NOTIFY_SIGNAL	3
#define TIF_MEMDIE		4
#define TIF_SYSCALL_TRACE	5
#define _TIF_SIGPENDING		(1UL << TIF_SIGPENDING)
#define _TIF_NEED_RESCHED	(1UL << TIF_NEED_RESCHED)
#define _TIF_NOTIFY_RESUME	(1UL << TIF_NOTIFY_RESUME)
#define _TIF_NOTIFY_SIGNAL	(1UL << TIF_NOTIFY_SIGNAL)

#endif /* _SHIM_ASM_THREAD_INFO_H */
