/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Each thread of the model is a task. */
#ifndef _SHIM_ASM_CURRENT_H
#define _SHIM_ASM_CURRENT_H

struct task_struct *shim_current(void);

#define current			shim_current()

#endif /* _SHIM_ASM_CURRENT_H */
