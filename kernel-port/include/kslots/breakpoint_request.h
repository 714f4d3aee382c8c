/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The ledger's requests, each in one body for both its forms. Include <kslots/breakpoint.h>. */
#ifndef _KSLOTS_BREAKPOINT_REQUEST_H
#define _KSLOTS_BREAKPOINT_REQUEST_H

#include "breakpoint_account.h"

static inline int __ks_bp_check_target(const struct ks_breakpoint_ledger *l,
				       const struct ks_breakpoint_task *task, int cpu)
{
	if (task && task->ledger != l)
		return -EXDEV;
	if (task && cpu == KS_BREAKPOINT_ANY_CPU)
		return 0;
	return (u32)cpu < l->cpus && cpu_possible(cpu) ? 0 : -ERANGE;
}

static inline int __ks_bp_check_held(const struct ks_breakpoint_ledger *l,
				     const struct ks_breakpoint *bp)
{
	if (!bp->ledger)
		return -ENOENT;
	return bp->ledger == l ? 0 : -EXDEV;
}

static __always_inline int __ks_bp_change(struct ks_breakpoint_ledger *l, struct ks_breakpoint *bp,
					  struct __ks_bp_claim new,
					  struct ks_breakpoint_refusal *why, bool wait)
{
	struct __ks_bp_shard_guard guard;
	struct __ks_bp_load load;
	int err = 0;

	if (bp->task) {
		if (!__ks_bp_lock_task(bp->task, &guard, wait))
			return -EBUSY;
		if (READ_ONCE(bp->task->exited))
			err = -ESRCH;
		else if (!__ks_bp_task_change(bp, guard.shard, new, &load))
			err = __ks_bp_refuse(l, load, new.class, why);
		__ks_bp_unlock_task(bp->task, &guard);
		return err;
	}
	if (!__ks_bp_freeze(l, wait))
		return -EBUSY;
	err = __ks_bp_cpu_change(l, bp->cpu, __ks_bp_held(bp), new, why);
	__ks_bp_thaw(l, wait);
	if (!err) {
		bp->class = new.class;
		bp->weight = new.weight;
	}
	return err;
}

static __always_inline int
__ks_bp_reserve(struct ks_breakpoint_ledger *l, struct ks_breakpoint *bp,
		struct ks_breakpoint_task *task, int cpu, enum ks_breakpoint_kind kind, u32 weight,
		struct ks_breakpoint_refusal *why, bool wait)
{
	struct __ks_bp_claim claim;
	int err;

	if (bp->ledger)
		return -EEXIST;
	err = __ks_bp_check_target(l, task, cpu) ?: __ks_bp_claim(l, kind, weight, &claim);
	if (err)
		return err;
	*bp = (struct ks_breakpoint){ .task = task, .cpu = cpu };
	err = __ks_bp_change(l, bp, claim, why, wait);
	if (!err)
		bp->ledger = l;
	return err;
}

static __always_inline int __ks_bp_modify(struct ks_breakpoint_ledger *l, struct ks_breakpoint *bp,
					  enum ks_breakpoint_kind kind, u32 weight,
					  struct ks_breakpoint_refusal *why, bool wait)
{
	struct __ks_bp_claim claim;
	int err = __ks_bp_check_held(l, bp) ?: __ks_bp_claim(l, kind, weight, &claim);

	return err ?: __ks_bp_change(l, bp, claim, why, wait);
}

static inline bool __ks_bp_has_exited(const struct ks_breakpoint_task *task)
{
	/* ORDER exited: acquires the store in __ks_bp_exit(), after which the list is empty. */
	return smp_load_acquire(&task->exited);
}

static __always_inline int __ks_bp_release(struct ks_breakpoint_ledger *l,
					   struct ks_breakpoint *bp, bool wait)
{
	int err = __ks_bp_check_held(l, bp);

	if (err)
		return err;
	if (!(bp->task && __ks_bp_has_exited(bp->task)) &&
	    __ks_bp_change(l, bp, __KS_BP_NO_CLAIM, NULL, wait) == -EBUSY)
		return -EBUSY;
	*bp = (struct ks_breakpoint){};
	return 0;
}

static __always_inline int __ks_bp_exit(struct ks_breakpoint_task *task, bool wait)
{
	struct __ks_bp_shard_guard guard;

	if (!__ks_bp_lock_task(task, &guard, wait))
		return -EBUSY;
	if (!READ_ONCE(task->exited)) {
		__ks_bp_clear(task, guard.shard);
		/* ORDER exited: the list is done with, so whoever sees this may free its parts. */
		smp_store_release(&task->exited, 1);
	}
	__ks_bp_unlock_task(task, &guard);
	return 0;
}

static inline int __ks_bp_copy_all(struct ks_breakpoint_task *child, struct __ks_bp_shard *shard,
				   struct ks_breakpoint *const *copies,
				   struct ks_breakpoint *const *parents, u32 count,
				   struct ks_breakpoint_refusal *why)
{
	struct ks_breakpoint_ledger *l = child->ledger;
	struct __ks_bp_load load = {};
	u32 i, done, class;
	int err = -EEXIST;

	/* Checked here, so that a copy that is named twice is caught too. */
	for (done = 0; done < count && !copies[done]->ledger; done++) {
		*copies[done] = (struct ks_breakpoint){ .task = child, .cpu = parents[done]->cpu };
		if (!__ks_bp_task_change(copies[done], shard, __ks_bp_held(parents[done]), &load)) {
			err = -ENOSPC;
			break;
		}
		copies[done]->ledger = l;
	}
	if (done == count)
		return 0;

	for (i = 0; i < done; i++) {
		__ks_bp_task_change(copies[i], shard, __KS_BP_NO_CLAIM, &load);
		copies[i]->ledger = NULL;
	}
	if (err != -ENOSPC)
		return err;
	class = parents[done]->class;
	return __ks_bp_refuse(l, __ks_bp_task_load(child, load.cpu, class), class, why);
}

static __always_inline int
__ks_bp_inherit(struct ks_breakpoint_ledger *l, struct ks_breakpoint_task *child,
		struct ks_breakpoint *const *copies, struct ks_breakpoint *const *parents,
		u32 count, struct ks_breakpoint_refusal *why, bool wait)
{
	int err = __ks_bp_check_target(l, child, KS_BREAKPOINT_ANY_CPU);
	struct __ks_bp_shard_guard guard;
	u32 i;

	for (i = 0; i < count && !err; i++)
		err = __ks_bp_check_held(l, parents[i]) ?: parents[i]->task ? 0 : -EPERM;
	if (err)
		return err;
	if (!__ks_bp_lock_task(child, &guard, wait))
		return -EBUSY;
	if (READ_ONCE(child->exited))
		err = -ESRCH;
	else
		err = __ks_bp_copy_all(child, guard.shard, copies, parents, count, why);
	__ks_bp_unlock_task(child, &guard);
	return err;
}

static __always_inline int __ks_bp_room(struct ks_breakpoint_ledger *l,
					struct ks_breakpoint_task *task, int cpu,
					enum ks_breakpoint_kind kind, bool wait)
{
	int room, class = __ks_bp_check_target(l, task, cpu) ?: __ks_bp_class(l, kind);
	struct __ks_bp_shard_guard guard;

	if (class < 0)
		return class;
	/* Any CPU implies a task, which sparse cannot tell. */
	if (task || cpu == KS_BREAKPOINT_ANY_CPU) {
		if (!__ks_bp_lock_task(task, &guard, wait))
			return -EBUSY;
		if (READ_ONCE(task->exited))
			room = -ESRCH;
		else
			room = l->slots[class] - __ks_bp_total(__ks_bp_task_load(task, cpu, class));
		__ks_bp_unlock_task(task, &guard);
		return room;
	}
	if (!__ks_bp_freeze(l, wait))
		return -EBUSY;
	room = l->slots[class] - __ks_bp_total(__ks_bp_cpu_load(l, cpu, class));
	__ks_bp_thaw(l, wait);
	return room;
}

static __always_inline int __ks_bp_in_use(struct ks_breakpoint_ledger *l, bool wait)
{
	bool used;

	if (!__ks_bp_freeze(l, wait))
		return -EBUSY;
	used = __ks_bp_any_load(l);
	__ks_bp_thaw(l, wait);
	return used;
}

#endif /* _KSLOTS_BREAKPOINT_REQUEST_H */
