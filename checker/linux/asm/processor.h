/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What Linux needs to know of a CPU. */
#ifndef _SHIM_ASM_PROCESSOR_H
#define _SHIM_ASM_PROCESSOR_H

#include <asm/ptrace.h>

#define cpu_relax()		shim_relax()
#define TASK_SIZE		(1UL << 47)
#define INIT_THREAD		{}
#define task_pt_regs(task)	((struct pt_regs *)NULL)

struct thread_struct {};

#endif /* _SHIM_ASM_PROCESSOR_H */
