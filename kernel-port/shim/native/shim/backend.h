/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The backend for ordinary user space: the compiler's atomics, and runtime.c. */
#ifndef _SHIM_BACKEND_H
#define _SHIM_BACKEND_H

/* ThreadSanitizer cannot see the smp_wmb() by which a CPU-local operation publishes. */
#ifdef __SANITIZE_THREAD__
#define __SHIM_LOCAL_ORDER		__ATOMIC_RELEASE
#else
#define __SHIM_LOCAL_ORDER		__ATOMIC_RELAXED
#endif

/* C11 has no dependency ordering, so rcu_dereference() is an acquire. */
#define __shim_order(order)				\
	((order) == SHIM_ACQUIRE ? __ATOMIC_ACQUIRE :	\
	 (order) == SHIM_DEPENDENT ? __ATOMIC_ACQUIRE :	\
	 (order) == SHIM_RELEASE ? __ATOMIC_RELEASE :	\
	 (order) == SHIM_LOCAL ? __SHIM_LOCAL_ORDER :	\
	 (order) == SHIM_FULL ? __ATOMIC_SEQ_CST : __ATOMIC_RELAXED)

#define __shim_XCHG			__atomic_exchange_n
#define __shim_ADD			__atomic_fetch_add
#define __shim_AND			__atomic_fetch_and
#define __shim_OR			__atomic_fetch_or
#define __shim_SET_IF_CLEAR		__atomic_fetch_or
#define __shim_XOR			__atomic_fetch_xor

/* User space cannot hold on to a CPU, so here a CPU-local operation is a relaxed atomic one. */
#define shim_load(p, order)		__atomic_load_n(p, __shim_order(order))
#define shim_store(p, v, order)		__atomic_store_n(p, v, __shim_order(order))
#define shim_rmw(op, p, v, order)	__shim_##op(p, v, __shim_order(order))
#define shim_cmpxchg(p, old, new, order) ({						\
	typeof(shim_load(p, SHIM_RELAXED)) _seen = (old);				\
	__atomic_compare_exchange_n(p, &_seen, new, false, __shim_order(order),		\
				    __ATOMIC_RELAXED);					\
	_seen;										\
})
#define shim_fence(order)		__atomic_thread_fence(__shim_order(order))
#define shim_barrier(kind)								\
	shim_fence((kind) == SHIM_RMB || (kind) == SHIM_ACQUIRE_AFTER_CTRL ? SHIM_ACQUIRE :	\
		   (kind) == SHIM_WMB ? SHIM_RELEASE : SHIM_FULL)
#define shim_light_barrier()		__atomic_signal_fence(__ATOMIC_SEQ_CST)
#define shim_relax()			shim_light_barrier()

#define shim_mask(what)			({ shim_light_barrier(); false; })
#define shim_unmask(what)		shim_light_barrier()
#define shim_masked(what)		false
#define shim_context()			SHIM_TASK
#define shim_might_sleep()		((void)0)
#define shim_might_schedule()		((void)0)

#define shim_memmove			__builtin_memmove
#define shim_memcpy			__builtin_memcpy
#define shim_memset			__builtin_memset
#define shim_memcmp			__builtin_memcmp

/* Far enough apart for any per-CPU object, and not a multiple of a cache's way size. */
#define SHIM_PER_CPU_UNIT		(32768 + SMP_CACHE_BYTES)
#define shim_percpu(p, cpu)		((void *)(p) + (size_t)(cpu) * SHIM_PER_CPU_UNIT)

/* A test's stand-ins for the machine. Deferred work inherits them. */
struct shim_hooks {
	void *context;
	int (*numa_node)(void *context, unsigned int cpu);
	void (*delay)(void *context, unsigned long ms);
	void (*warn)(void *context, const char *line);
};

/* What a test scripts for its own thread. */
struct shim_script {
	int cpu;		/* what the CPU number reads as; negative for the real one */
	unsigned int cpus;	/* nr_cpu_ids; 0 for the real one */
	long fail_after;	/* the allocation after this many is refused; negative for none */
	long live;		/* allocations made on this thread, less those freed on it */
	size_t bytes;		/* of all that it made, each rounded up as kmalloc() may */
	const struct shim_hooks *hooks;	/* NULL for one node, real sleeps and no log */
};

extern __thread struct shim_script shim_script __attribute__((__tls_model__("initial-exec")));

struct shim_script *shim_own_script(void);
unsigned int shim_real_cpu(void);
unsigned int shim_cpus(void);
void *shim_alloc(size_t size, bool zero);
void shim_free(const void *memory);
void *shim_alloc_percpu(size_t size);
void shim_free_percpu(void *memory);
void shim_delay(unsigned long ms);
void shim_defer(void (*fn)(void *), void *argument, unsigned long ms);
void shim_flush_work(const void *argument);
int shim_hooked_numa_node(unsigned int cpu);
void shim_hooked_warn(const char *format, ...) __attribute__((__format__(printf, 1, 2)));
void shim_fail(const char *why) __attribute__((__noreturn__));

#define shim_kvalloc(size, zero, may_sleep)	shim_alloc(size, zero)
#define shim_kvfree			shim_free
#define shim_numa_node			shim_hooked_numa_node
#define shim_warn			shim_hooked_warn

static __always_inline unsigned int shim_cpu(void)
{
	return shim_script.cpu >= 0 ? (unsigned int)shim_script.cpu : shim_real_cpu();
}

#include <shim/backend_locks.h>
#include <shim/backend_rcu.h>
#include <shim/backend_wait.h>

#endif /* _SHIM_BACKEND_H */
