/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Completions want these, and not the rest of the scheduler's private header. */
#ifndef _SHIM_LINUX_SWAIT_H
#define _SHIM_LINUX_SWAIT_H

#include_next <linux/swait.h>
#include <linux/sched/debug.h>

void swake_up_all_locked(struct swait_queue_head *);
void __prepare_to_swait(struct swait_queue_head *q, struct swait_queue *wait);

#endif /* _SHIM_LINUX_SWAIT_H */
