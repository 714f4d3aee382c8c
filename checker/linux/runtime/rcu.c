// SPDX-License-Identifier: GPL-2.0 OR MIT
/* RCU and SRCU are LKMM's. */

static void SHIM(__rcu_read_lock)(void)
{
	shim_rcu_read_lock();
}

static void SHIM(__rcu_read_unlock)(void)
{
	shim_rcu_read_unlock();
}

static void SHIM(synchronize_rcu)(void)
{
	shim_might_sleep();
	shim_synchronize_rcu();
}

static void SHIM(synchronize_rcu_expedited)(void)
{
	shim_for_synchronize_rcu();
}

static void SHIM(call_rcu)(struct rcu_head *head, void (*callback)(void *head))
{
	shim_forbid(in_nmi(), "calls call_rcu() in an NMI");
	*head = (struct rcu_head){ .func = (rcu_callback_t)callback };
	shim_call_rcu(callback, head);
}

static void SHIM(kvfree_call_rcu)(void *head, void *p)
{
	if (!head)
		shim_might_sleep();
	shim_forbid(in_nmi(), "calls kfree_rcu() in an NMI");
	/* From here on the head is RCU's. */
	if (head)
		*(void **)head = NULL;
	shim_free_rcu(p, head ?: p);
}

static void SHIM(rcu_barrier)(void)
{
	shim_might_sleep();
	shim_rcu_barrier();
}

static int SHIM(init_srcu_struct)(void *domain)
{
	return 0;
}

static void SHIM(cleanup_srcu_struct)(void *domain)
{
}

static int SHIM(__srcu_read_lock)(void *domain)
{
	return shim_srcu_read_lock(domain);
}

static void SHIM(__srcu_read_unlock)(void *domain, int index)
{
	shim_srcu_read_unlock(domain, index);
}

static void SHIM(synchronize_srcu)(void *domain)
{
	shim_might_sleep();
	shim_synchronize_srcu(domain);
}

static void SHIM(synchronize_srcu_expedited)(void *domain)
{
	shim_for_synchronize_srcu(domain);
}
