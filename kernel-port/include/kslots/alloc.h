/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Allocating a structure's memory. Internal: include <kslots/freelist.h> or <kslots/xol.h>. */
#ifndef _KSLOTS_ALLOC_H
#define _KSLOTS_ALLOC_H

#include <linux/cpumask.h>
#include <linux/gfp.h>
#include <linux/sched.h>
#include <linux/slab.h>
#include <linux/topology.h>

static inline bool __ks_gfp_sleeps(gfp_t gfp)
{
	return (gfp & GFP_KERNEL) == GFP_KERNEL;
}

/* Lets others run now and then, in a loop that may have millions of objects to visit. */
static inline void __ks_maybe_resched(bool may_sleep, u32 visited)
{
	if (may_sleep && visited % 1024 == 1023)
		cond_resched();
}

/* Zeroed memory, which may be vmalloc'ed only if @gfp allows that. */
static inline void *__ks_zalloc(size_t size, gfp_t gfp, int numa_node)
{
	if (__ks_gfp_sleeps(gfp))
		return kvzalloc_node(size, gfp, numa_node);
	return kzalloc_node(size, gfp | __GFP_NOWARN, numa_node);
}

static inline int __ks_numa_node(u32 cpu)
{
	return cpu_possible(cpu) ? cpu_to_node(cpu) : NUMA_NO_NODE;
}

#endif /* _KSLOTS_ALLOC_H */
