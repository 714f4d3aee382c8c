/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Every stand-in for a kernel header includes this. The include path chooses the backend. */
#ifndef _SHIM_KERNEL_H
#define _SHIM_KERNEL_H

#include <shim/base.h>
#include <shim/backend.h>

/* A backend need not have a log, or NUMA nodes. */
#ifndef shim_warn
#define shim_warn		printk
#endif
#ifndef shim_numa_node
#define shim_numa_node(cpu)	0
#endif

/* Only the checker tracks dependencies. */
#ifndef shim_transient
#define shim_transient(...)	({ __VA_ARGS__; })
#endif

/* Only the checker knows the context, and so only it holds callers to the kernel's rules. */
#ifndef shim_forbid
#define shim_forbid(condition, what)	((void)0)
#endif
#define __shim_not_in_nmi(call)		shim_forbid(in_nmi(), "calls " call " in an NMI")
#define __shim_only_in_task(call)	shim_forbid(!in_task(), "calls " call " in an interrupt")

#include <shim/atomic.h>
#include <shim/atomic_t.h>
#include <shim/bitops.h>
#include <shim/context.h>
#include <shim/locks.h>
#include <shim/memory.h>
#include <shim/percpu.h>
#include <shim/rcu.h>
#include <shim/srcu.h>
#include <shim/wait.h>
#include <shim/work.h>

#endif /* _SHIM_KERNEL_H */
