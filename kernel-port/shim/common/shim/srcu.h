/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Sleepable RCU. Each domain has its own grace periods. */
#ifndef _SHIM_SRCU_H
#define _SHIM_SRCU_H

struct srcu_struct {
	struct shim_srcu state;
};

#define DEFINE_SRCU(name)		struct srcu_struct name
#define DEFINE_STATIC_SRCU(name)	static struct srcu_struct name
#define init_srcu_struct(s)		({ (s)->state = (struct shim_srcu){}; 0; })
#define cleanup_srcu_struct(s)		({ (void)(s); might_sleep(); })

#define srcu_read_lock(s) \
	({ __shim_not_in_nmi("srcu_read_lock()"); srcu_read_lock_nmisafe(s); })
#define srcu_read_lock_nmisafe(s)	shim_srcu_read_lock(&(s)->state)
#define srcu_read_unlock(s, index)	shim_srcu_read_unlock(&(s)->state, index)
#define srcu_read_unlock_nmisafe	srcu_read_unlock
#define srcu_down_read			srcu_read_lock
#define srcu_up_read			srcu_read_unlock
#define srcu_dereference(p, s)		((void)(s), rcu_dereference_raw(p))
#define synchronize_srcu(s)		({ might_sleep(); shim_synchronize_srcu(&(s)->state); })
#define synchronize_srcu_expedited	synchronize_srcu
#define smp_mb__after_srcu_read_unlock() shim_barrier(SHIM_AFTER_SRCU_READ_UNLOCK)

#endif /* _SHIM_SRCU_H */
