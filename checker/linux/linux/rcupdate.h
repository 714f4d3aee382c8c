/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* RCU's conditions are checked, as lockdep checks them. */
#ifndef _SHIM_LINUX_RCUPDATE_H
#define _SHIM_LINUX_RCUPDATE_H

#include_next <linux/rcupdate.h>

#undef smp_mb__after_unlock_lock
#undef __rcu_dereference_check
#undef __rcu_dereference_protected

#define smp_mb__after_unlock_lock()	shim_barrier(SHIM_AFTER_UNLOCK_LOCK)
#define rcu_read_lock_held()		shim_in_reader()
#define rcu_read_lock_any_held()	shim_in_reader()
#define __shim_protected(c)		shim_forbid(!(c), "follows an RCU pointer unprotected")
#define __rcu_dereference_check(p, local, c, space) \
	({ __shim_protected(c); READ_ONCE(p); })
#define __rcu_dereference_protected(p, local, c, space) \
	({ __shim_protected(c); (p); })

#endif /* _SHIM_LINUX_RCUPDATE_H */
