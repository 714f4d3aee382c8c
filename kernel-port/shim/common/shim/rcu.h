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
#define call_rcu(head, fn)		shim_call_rcu((void (*)(void *))(fn), head)
#define kfree_rcu(p, member)		shim_free_rcu(p)
#define kvfree_rcu			kfree_rcu
#define rcu_barrier()			({ might_sleep(); shim_run_deferred(); })

#define rcu_dereference(p)		shim_load(&(p), SHIM_DEPENDENT)
#define rcu_dereference_raw		rcu_dereference
#define rcu_dereference_sched		rcu_dereference
#define rcu_dereference_check(p, c)	rcu_dereference(p)
#define rcu_dereference_protected(p, c)	(p)
#define rcu_access_pointer		READ_ONCE
#define rcu_assign_pointer(p, v)	smp_store_release(&(p), v)
#define RCU_INIT_POINTER		WRITE_ONCE

#endif /* _SHIM_RCU_H */
