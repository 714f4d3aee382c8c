/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Fails each of a scenario's allocations in turn, and finds what that leaks.
 *
 * Linux's fault injection cannot: distributions leave it out, it spares per-CPU
 * memory, and kvmalloc() has a second try. So this header renames the allocators.
 * Include it before any kslots header, in a file of its own.
 */
#ifndef KS_HARNESS_FAIL_ALLOC_H
#define KS_HARNESS_FAIL_ALLOC_H

/* With all that our headers include, whose inline functions must keep the real names. */
#include <linux/delay.h>
#include <linux/fs.h>
#include <linux/irq_work.h>
#include <linux/module.h>
#include <linux/percpu.h>
#include <linux/poll.h>
#include <linux/rcupdate.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/wait.h>
#include <linux/workqueue.h>

#include "test.h"

/*
 * Builds a structure, uses it and destroys it, on the case's task alone. It
 * checks what the structure promises of an error, and returns the first one.
 */
typedef int (*ks_scenario_fn)(struct ks_test *t);

void ks_fail_alloc(struct ks_test *t, ks_scenario_fn scenario);
void ks_fail_alloc_expect_success(void);

bool ks_alloc_is_allowed(const char *file, int line);
void ks_alloc_track(unsigned long memory);
void ks_alloc_untrack(unsigned long memory);

#ifndef KS_FAIL_ALLOC_KEEP_NAMES

/* The allocators that are macros in some versions, while those still expand. */
static inline void *ks_real_kzalloc(size_t size, gfp_t gfp, int node)
{
	return kzalloc_node(size, gfp, node);
}

static inline void *ks_real_kvzalloc(size_t size, gfp_t gfp, int node)
{
	return kvzalloc_node(size, gfp, node);
}

static inline void *ks_real_kmalloc(size_t size, gfp_t gfp)
{
	return kmalloc(size, gfp);
}

static inline void *ks_real_kvmalloc(size_t size, gfp_t gfp)
{
	return kvmalloc(size, gfp);
}

static inline void __percpu *ks_real_percpu(size_t size, size_t align, gfp_t gfp)
{
	return __alloc_percpu_gfp(size, align, gfp);
}

#define KS_MAY_FAIL(call) ({								\
	typeof(call) __memory = ks_alloc_is_allowed(__FILE__, __LINE__) ? (call) : NULL; \
											\
	ks_alloc_track((__force unsigned long)__memory);				\
	__memory;									\
})

#define KS_FREED(free, memory) ({				\
	typeof(memory) __freed = (memory);			\
								\
	ks_alloc_untrack((__force unsigned long)__freed);	\
	(free)(__freed);					\
})

#undef kmalloc
#undef kzalloc
#undef kzalloc_node
#undef kvzalloc
#undef kvzalloc_node
#undef kvmalloc_array
#undef alloc_percpu
#undef __alloc_percpu_gfp
#undef kfree_rcu
#undef kvfree_rcu

#define kmalloc(size, gfp)		KS_MAY_FAIL(ks_real_kmalloc(size, gfp))
#define kzalloc(size, gfp)		kzalloc_node(size, gfp, NUMA_NO_NODE)
#define kzalloc_node(size, gfp, node)	KS_MAY_FAIL(ks_real_kzalloc(size, gfp, node))
#define kvzalloc(size, gfp)		kvzalloc_node(size, gfp, NUMA_NO_NODE)
#define kvzalloc_node(size, gfp, node)	KS_MAY_FAIL(ks_real_kvzalloc(size, gfp, node))
#define kvmalloc_array(n, size, gfp)	KS_MAY_FAIL(ks_real_kvmalloc(size_mul(n, size), gfp))
#define alloc_percpu(type) \
	__alloc_percpu_gfp(sizeof(type), __alignof__(type), GFP_KERNEL)
#define __alloc_percpu_gfp(size, align, gfp) \
	KS_MAY_FAIL(ks_real_percpu(size, align, gfp))

#define kfree(memory)			KS_FREED(kfree, memory)
#define kvfree(memory)			KS_FREED(kvfree, memory)
#define free_percpu(memory)		KS_FREED(free_percpu, memory)
/* A scenario has no readers to wait for. */
#define kfree_rcu(memory, ...)		kfree(memory)
#define kvfree_rcu(memory, ...)	kvfree(memory)

#endif /* KS_FAIL_ALLOC_KEEP_NAMES */

#endif /* KS_HARNESS_FAIL_ALLOC_H */
