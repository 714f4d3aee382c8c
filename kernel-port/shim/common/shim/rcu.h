/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* RCU. As in the kernel, a region without preemption is a read-side section too. */
#ifndef _SHIM_RCU_H
#define _SHIM_RCU_H

struct rcu_head {
	struct rcu_head *next;
	void (*func)(struct rcu_head *head);
};

#define rcu_read_lock()			shim_rcu_read_lock()
#define rcu_read_unlock()		shim_rcu_read_unlock()
#define rcu_read_lock_sched		preempt_disable
#define rcu_read_unlock_sched		preempt_enable
#define rcu_read_lock_sched_notrace	preempt_disable
#define rcu_read_unlock_sched_notrace	preempt_enable
#define synchronize_rcu()		({ might_sleep(); shim_synchronize_rcu(); })
#define synchronize_rcu_expedited	synchronize_rcu
#define rcu_barrier()			({ might_sleep(); shim_rcu_barrier(); })

/* From here on the head is RCU's, so readers may use nothing that shares its bytes. */
#define __shim_take_rcu_head(head, fn, call) \
	({ __shim_not_in_nmi(call); (head)->next = NULL; (head)->func = (fn); })
#define call_rcu(head, fn) ({					\
	struct rcu_head *_head = (head);			\
	__shim_take_rcu_head(_head, fn, "call_rcu()");		\
	shim_call_rcu((void (*)(void *))_head->func, _head);	\
})
#define kfree_rcu(p, member) ({							\
	__auto_type _old = (p);							\
	if (_old) {								\
		__shim_take_rcu_head(&_old->member, NULL, "kfree_rcu()");	\
		shim_free_rcu(_old, &_old->member);				\
	}									\
})
#define kvfree_rcu			kfree_rcu

#define rcu_read_lock_held()		shim_in_reader()
#define rcu_read_lock_sched_held	rcu_read_lock_held
#define __shim_protected(c)		shim_forbid(!(c), "follows an RCU pointer unprotected")
#define rcu_dereference_raw(p)		shim_load(&(p), SHIM_DEPENDENT)
#define rcu_dereference_check(p, c) \
	({ __shim_protected((c) || rcu_read_lock_held()); rcu_dereference_raw(p); })
#define rcu_dereference(p)		rcu_dereference_check(p, false)
#define rcu_dereference_sched		rcu_dereference
#define rcu_dereference_protected(p, c)	({ __shim_protected(c); (p); })
#define rcu_access_pointer		READ_ONCE

/* Assigning a constant NULL releases nothing. */
#define __shim_is_null(v) \
	__builtin_choose_expr(__builtin_constant_p((uintptr_t)(v)), !(uintptr_t)(v), false)
#define rcu_assign_pointer(p, v) \
	shim_store(&(p), v, __shim_is_null(v) ? SHIM_RELAXED : SHIM_RELEASE)
#define RCU_INIT_POINTER		WRITE_ONCE

#endif /* _SHIM_RCU_H */
