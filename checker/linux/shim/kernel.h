/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What <kslots/check.h> gives a model, from Linux's own headers. */
#ifndef _SHIM_KERNEL_H
#define _SHIM_KERNEL_H

#include <linux/atomic.h>
#include <linux/bitops.h>
#include <linux/delay.h>
#include <linux/irq_work.h>
#include <linux/kernel.h>
#include <linux/mutex.h>
#include <linux/percpu.h>
#include <linux/rcupdate.h>
#include <linux/sched.h>
#include <linux/slab.h>
#include <linux/spinlock.h>
#include <linux/srcu.h>
#include <linux/string.h>
#include <linux/wait.h>
#include <linux/workqueue.h>

#endif /* _SHIM_KERNEL_H */
