/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The checker's mask needs no compiler barrier beside it, which would be a row of each trace. */
#ifndef _SHIM_LINUX_PREEMPT_H
#define _SHIM_LINUX_PREEMPT_H

#include_next <linux/preempt.h>

#undef preempt_disable
#undef preempt_enable
#define preempt_disable()	((void)shim_mask(SHIM_PREEMPT))
#define preempt_enable()	shim_unmask(SHIM_PREEMPT)

#endif /* _SHIM_LINUX_PREEMPT_H */
