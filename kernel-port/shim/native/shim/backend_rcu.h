/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * RCU in user space. Only rcu_read_lock() makes a section here: user space cannot
 * turn preemption off. A thread's first section must not be in a signal handler.
 */
#ifndef _SHIM_BACKEND_RCU_H
#define _SHIM_BACKEND_RCU_H

/* A reader's word is 0 outside a section. Inside, it has the depth, and the epoch above that. */
#define SHIM_RCU_DEPTH			0xffffULL

struct shim_reader {
	u64 word;
	bool listed;
	struct shim_reader *next;
};

extern __thread struct shim_reader shim_reader __attribute__((__tls_model__("initial-exec")));
extern u64 shim_epoch;

void shim_list_reader(void);
void shim_synchronize_rcu(void);

static __always_inline void shim_rcu_read_lock(void)
{
	u64 word = shim_load(&shim_reader.word, SHIM_RELAXED);

	if (unlikely(!shim_reader.listed))
		shim_list_reader();
	word = likely(!word) ? shim_load(&shim_epoch, SHIM_RELAXED) : word + 1;
	shim_store(&shim_reader.word, word, SHIM_RELEASE);
	shim_light_barrier();
}

static __always_inline void shim_rcu_read_unlock(void)
{
	u64 word = shim_load(&shim_reader.word, SHIM_RELAXED);

	if (likely((word & SHIM_RCU_DEPTH) == 1))
		shim_store(&shim_reader.word, 0, SHIM_RELEASE);
	else
		shim_store(&shim_reader.word, word - 1, SHIM_RELAXED);
}

/* A callback runs on the thread that queued it, at the end of its next grace period. */
void shim_call_rcu(void (*fn)(void *), void *argument);
#define shim_free_rcu(p, head)	shim_call_rcu((void (*)(void *))shim_free, p)
#define shim_rcu_barrier		shim_synchronize_rcu

/* New readers count themselves under @phase, so that the other count drains. */
struct shim_srcu {
	u32 lock, phase, readers[2];
};

static __always_inline int shim_srcu_read_lock(struct shim_srcu *domain)
{
	int index = shim_load(&domain->phase, SHIM_RELAXED);

	shim_rmw(ADD, &domain->readers[index], 1, SHIM_RELAXED);
	shim_fence(SHIM_FULL);
	return index;
}

static __always_inline void shim_srcu_read_unlock(struct shim_srcu *domain, int index)
{
	shim_rmw(ADD, &domain->readers[index], -1, SHIM_RELEASE);
}

void shim_synchronize_srcu(struct shim_srcu *domain);

#endif /* _SHIM_BACKEND_RCU_H */
