/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The backend for the model checker: every primitive is a call to it. */
#ifndef _SHIM_BACKEND_H
#define _SHIM_BACKEND_H

/* The checker's src/c/hooks has these in the same order. */
enum shim_op {
	SHIM_LOAD, SHIM_STORE, SHIM_CMPXCHG, SHIM_XCHG, SHIM_ADD, SHIM_AND, SHIM_OR, SHIM_XOR,
	SHIM_SET_IF_CLEAR,
};

enum shim_service {
	SHIM_BARRIER, SHIM_LIGHT_BARRIER, SHIM_HEAVY_BARRIER, SHIM_RELAX,
	SHIM_CPU, SHIM_CPUS, SHIM_MASK, SHIM_UNMASK, SHIM_MASKED, SHIM_CONTEXT, SHIM_MIGHT_SLEEP,
	SHIM_MIGHT_SCHEDULE, SHIM_MAY_MIGRATE, SHIM_IN_READER, SHIM_MISUSE,
	SHIM_LOCK, SHIM_TRYLOCK, SHIM_UNLOCK, SHIM_IS_HELD,
	SHIM_ALLOC, SHIM_ALLOC_PERCPU, SHIM_FREE, SHIM_PERCPU, SHIM_COMPARE, SHIM_DISJOINT,
	SHIM_ENQUEUE, SHIM_DEQUEUE, SHIM_SLEEP, SHIM_WAKE, SHIM_KILLED, SHIM_ALLOW_KILL,
	SHIM_RCU_READ_LOCK, SHIM_RCU_READ_UNLOCK, SHIM_SYNCHRONIZE_RCU,
	SHIM_SRCU_READ_LOCK, SHIM_SRCU_READ_UNLOCK, SHIM_SYNCHRONIZE_SRCU,
	SHIM_CALL_RCU, SHIM_RCU_BARRIER, SHIM_QUEUE_WORK, SHIM_FLUSH_WORK,
	SHIM_IRQ_WORK_QUEUE, SHIM_IRQ_WORK_SYNC, SHIM_REACHED, SHIM_FAIL, SHIM_THREAD,
};

enum shim_heap { SHIM_KMALLOC, SHIM_KVMALLOC, SHIM_PERCPU_HEAP };

/*
 * These are defined nowhere. The checker's src/c/instrument turns each call into one to itself,
 * and adds the source line and what each 64-bit argument depends on.
 */
u64 shim_atomic(enum shim_op op, u32 size, enum shim_order order, uintptr_t address, u64 operand,
		u64 new);
uintptr_t shim_service(enum shim_service service, uintptr_t a, uintptr_t b, uintptr_t c);

/* It takes these out again. The code between them adds no control dependency that outlasts it. */
void shim_begin_transient(void);
void shim_end_transient(void);
#define shim_transient(...)	({ shim_begin_transient(); __VA_ARGS__; shim_end_transient(); })

/* This shows it how the compiler writes a pointer's type. */
static void *const shim_pointer __attribute__((__used__));

/* The comma drops const and volatile from the type. */
#define __shim_value_type(p)		typeof(((void)0, *(p)))
#define __shim_bits(p, v)		((uintptr_t)(__shim_value_type(p))(v))
#define __shim_atomic(op, p, operand, new, order)					\
	({ (__shim_value_type(p))shim_atomic(op, sizeof(*(p)), order, (uintptr_t)(p),	\
					     operand, new); })

#define shim_load(p, order)		__shim_atomic(SHIM_LOAD, p, 0, 0, order)
#define shim_store(p, v, order) \
	((void)__shim_atomic(SHIM_STORE, p, __shim_bits(p, v), 0, order))
#define shim_rmw(op, p, v, order)	__shim_atomic(SHIM_##op, p, __shim_bits(p, v), 0, order)
#define shim_cmpxchg(p, old, new, order) \
	__shim_atomic(SHIM_CMPXCHG, p, __shim_bits(p, old), __shim_bits(p, new), order)

#define __shim_ask(type, service, ...) \
	__shim_ask_with(type, SHIM_##service, ##__VA_ARGS__, 0, 0, 0)
#define __shim_ask_with(type, service, a, b, c, ...) \
	({ (type)shim_service(service, (uintptr_t)(a), (uintptr_t)(b), (uintptr_t)(c)); })

#define shim_barrier(kind)		__shim_ask(void, BARRIER, kind)
#define shim_light_barrier()		__shim_ask(void, LIGHT_BARRIER)
#define shim_heavy_barrier()		__shim_ask(void, HEAVY_BARRIER)
#define shim_relax()			__shim_ask(void, RELAX)
#define shim_delay(ms)			((void)(ms), shim_relax())

#define shim_cpu()			__shim_ask(unsigned int, CPU)
#define shim_thread()			__shim_ask(unsigned int, THREAD)
#define shim_cpus()			__shim_ask(unsigned int, CPUS)
#define shim_mask(what)			__shim_ask(bool, MASK, what)
#define shim_unmask(what)		__shim_ask(void, UNMASK, what)
#define shim_masked(what)		__shim_ask(bool, MASKED, what)
#define shim_context()			__shim_ask(int, CONTEXT)
#define shim_might_sleep()		__shim_ask(void, MIGHT_SLEEP)
#define shim_might_schedule()		__shim_ask(void, MIGHT_SCHEDULE)
#define shim_may_migrate()		__shim_ask(bool, MAY_MIGRATE)
#define shim_in_reader()		__shim_ask(bool, IN_READER)
/* @what follows the thread's name in the report. */
#define shim_forbid(condition, what) \
	shim_transient((condition) ? __shim_ask(void, MISUSE, what) : (void)0)

#define shim_lock(word)			__shim_ask(void, LOCK, word)
#define shim_trylock(word)		__shim_ask(bool, TRYLOCK, word)
#define shim_unlock(word)		__shim_ask(void, UNLOCK, word)
#define shim_unlock_mutex(word, waiters)	__shim_ask(void, UNLOCK, word, waiters)
#define shim_is_held(word)		__shim_ask(bool, IS_HELD, word)
#define shim_is_locked(word)		(shim_load(word, SHIM_RELAXED) != 0)

#define shim_alloc(size, zero)		__shim_ask(void *, ALLOC, size, zero, SHIM_KMALLOC)
#define shim_free(p)			__shim_ask(void, FREE, p, SHIM_KMALLOC)
#define shim_kvalloc(size, zero, may_sleep) \
	__shim_ask(void *, ALLOC, size, zero, (may_sleep) ? SHIM_KVMALLOC : SHIM_KMALLOC)
#define shim_kvfree(p)			__shim_ask(void, FREE, p, SHIM_KVMALLOC)
#define shim_alloc_percpu(size)		__shim_ask(void *, ALLOC_PERCPU, size)
#define shim_free_percpu(p)		__shim_ask(void, FREE, p, SHIM_PERCPU_HEAP)
#define shim_percpu(p, cpu)		__shim_ask(void *, PERCPU, p, cpu)
#define SHIM_PER_CPU_SECTION		__attribute__((__section__("shim_per_cpu")))

/* These go a word at a time, so that an interrupt can tear them. */
#define shim_memmove			__builtin_memmove
#define shim_memcpy(to, from, len) ({			\
	void *_to = (to);				\
	const void *_from = (from);			\
	size_t _len = (len);				\
	__shim_ask(void, DISJOINT, _to, _from, _len);	\
	shim_memmove(_to, _from, _len);			\
})
#define shim_memset			__builtin_memset
#define shim_memcmp(a, b, len)		__shim_ask(int, COMPARE, a, b, len)

#define shim_enqueue(word, exclusive, state)	__shim_ask(void, ENQUEUE, word, exclusive, state)
#define shim_dequeue(word)		__shim_ask(void, DEQUEUE, word)
#define shim_sleep(jiffies)		__shim_ask(long, SLEEP, jiffies, false)
#define shim_sleep_in_loop(jiffies)	__shim_ask(long, SLEEP, jiffies, true)
#define shim_wake(word, count, only_interruptible) \
	__shim_ask(int, WAKE, word, count, only_interruptible)
#define shim_killed()			__shim_ask(bool, KILLED)

#define shim_rcu_read_lock()		__shim_ask(void, RCU_READ_LOCK)
#define shim_rcu_read_unlock()		__shim_ask(void, RCU_READ_UNLOCK)
#define shim_synchronize_rcu()		__shim_ask(void, SYNCHRONIZE_RCU)
#define shim_call_rcu(fn, head)		__shim_ask(void, CALL_RCU, head, fn)
#define shim_free_rcu(p, head)		__shim_ask(void, CALL_RCU, head, NULL, p)
#define shim_rcu_barrier()		__shim_ask(void, RCU_BARRIER)

#define shim_queue_work(w, ms) \
	((void)(ms), __shim_ask(bool, QUEUE_WORK, &(w)->flags, (w)->func, w))
#define shim_flush_work(w)		__shim_ask(void, FLUSH_WORK, &(w)->flags)
#define shim_irq_work_queue(w)		__shim_ask(bool, IRQ_WORK_QUEUE, &(w)->flags, (w)->func, w)
#define shim_irq_work_sync(w)		__shim_ask(void, IRQ_WORK_SYNC, &(w)->flags)

struct shim_srcu {
	u64 word;
};

#define shim_srcu_read_lock(domain)	__shim_ask(int, SRCU_READ_LOCK, domain)
#define shim_srcu_read_unlock(domain, index)	__shim_ask(void, SRCU_READ_UNLOCK, domain, index)
#define shim_synchronize_srcu(domain)	__shim_ask(void, SYNCHRONIZE_SRCU, domain)

/* It may return: an engine can put off judging a failure until the execution is complete. */
#define shim_fail(why)			__shim_ask(void, FAIL, why)

#include <shim/kcsan.h>

/* The checker could not see what assembly does. Linux's own headers have some that is empty. */
#ifndef _SHIM_PRELUDE_H
#pragma GCC poison asm __asm __asm__
#endif

#endif /* _SHIM_BACKEND_H */
