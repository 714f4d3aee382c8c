/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef _KSLOTS_BREAKPOINT_H
#define _KSLOTS_BREAKPOINT_H

#include "breakpoint_request.h"

/**
 * DOC: Breakpoint ledger
 *
 * Decides which hardware breakpoints fit. breakpoint_usage.h has the calls that
 * make and destroy a ledger.
 *
 * kslots' docs/breakpoint.md has the contract: when a request is admitted, and
 * what each call costs. The caller owns each task's and each breakpoint's state.
 *
 * Contexts: the calls may sleep. Their try_ forms never wait, and work in any
 * context, NMI included. No request allocates.
 */

/**
 * ks_breakpoint_task_init() - make a task with no breakpoints
 * @l: the ledger, which this does not touch
 * @task: the task
 */
static inline void ks_breakpoint_task_init(struct ks_breakpoint_ledger *l,
					   struct ks_breakpoint_task *task)
{
	*task = (struct ks_breakpoint_task){ .ledger = l };
	raw_spin_lock_init(&task->lock.raw);
}

/**
 * ks_breakpoint_reserve() - take registers for a breakpoint, if they fit
 * @l: the ledger
 * @bp: the breakpoint
 * @task: its task, or NULL for whatever runs on @cpu
 * @cpu: its CPU, or for a task %KS_BREAKPOINT_ANY_CPU
 * @kind: what it watches
 * @weight: how many registers it takes
 * @why: NULL, or filled in with -ENOSPC
 *
 * Context: may sleep.
 * Return: 0; -ENOSPC if they do not; -ERANGE for a CPU that is not possible;
 * -EINVAL for a weight of 0 or an unknown kind; -ENODEV for a class with no
 * registers; -EXDEV for another ledger's task; -ESRCH if the task has exited; or
 * -EEXIST if @bp is held already.
 */
static inline __must_check int
ks_breakpoint_reserve(struct ks_breakpoint_ledger *l, struct ks_breakpoint *bp,
		      struct ks_breakpoint_task *task, int cpu, enum ks_breakpoint_kind kind,
		      u32 weight, struct ks_breakpoint_refusal *why)
{
	return __ks_bp_reserve(l, bp, task, cpu, kind, weight, why, true);
}

/**
 * ks_breakpoint_try_reserve() - ks_breakpoint_reserve(), without waiting
 * @l: the ledger
 * @bp: the breakpoint
 * @task: its task, or NULL for whatever runs on @cpu
 * @cpu: its CPU, or for a task %KS_BREAKPOINT_ANY_CPU
 * @kind: what it watches
 * @weight: how many registers it takes
 * @why: NULL, or filled in with -ENOSPC
 *
 * Context: any.
 * Return: the same, or -EBUSY.
 */
static inline __must_check int
ks_breakpoint_try_reserve(struct ks_breakpoint_ledger *l, struct ks_breakpoint *bp,
			  struct ks_breakpoint_task *task, int cpu, enum ks_breakpoint_kind kind,
			  u32 weight, struct ks_breakpoint_refusal *why)
{
	return __ks_bp_reserve(l, bp, task, cpu, kind, weight, why, false);
}

/**
 * ks_breakpoint_release() - give a breakpoint's registers back
 * @l: the ledger
 * @bp: the breakpoint
 *
 * After its task's exit this only makes @bp fit for reuse, and may be left out.
 * If it is not, the task must still be there, and not initialized again.
 *
 * Context: may sleep.
 * Return: 0 for any breakpoint that @l holds. Otherwise -ENOENT if it is not
 * held, or -EXDEV if it is another ledger's.
 */
static inline int ks_breakpoint_release(struct ks_breakpoint_ledger *l, struct ks_breakpoint *bp)
{
	return __ks_bp_release(l, bp, true);
}

/**
 * ks_breakpoint_try_release() - ks_breakpoint_release(), without waiting
 * @l: the ledger
 * @bp: the breakpoint
 *
 * Context: any.
 * Return: the same, or -EBUSY.
 */
static inline __must_check int
ks_breakpoint_try_release(struct ks_breakpoint_ledger *l, struct ks_breakpoint *bp)
{
	return __ks_bp_release(l, bp, false);
}

/**
 * ks_breakpoint_modify() - change a breakpoint's kind and weight in one step
 * @l: the ledger
 * @bp: the breakpoint
 * @kind: what it watches
 * @weight: how many registers it takes
 * @why: NULL, or filled in with -ENOSPC
 *
 * Nobody can take the old registers before it has the new ones, nor find it
 * holding both. After an error it holds what it held.
 *
 * Context: may sleep.
 * Return: 0, or an error of ks_breakpoint_reserve() or ks_breakpoint_release().
 */
static inline __must_check int
ks_breakpoint_modify(struct ks_breakpoint_ledger *l, struct ks_breakpoint *bp,
		     enum ks_breakpoint_kind kind, u32 weight, struct ks_breakpoint_refusal *why)
{
	return __ks_bp_modify(l, bp, kind, weight, why, true);
}

/**
 * ks_breakpoint_try_modify() - ks_breakpoint_modify(), without waiting
 * @l: the ledger
 * @bp: the breakpoint
 * @kind: what it watches
 * @weight: how many registers it takes
 * @why: NULL, or filled in with -ENOSPC
 *
 * Context: any.
 * Return: the same, or -EBUSY.
 */
static inline __must_check int
ks_breakpoint_try_modify(struct ks_breakpoint_ledger *l, struct ks_breakpoint *bp,
			 enum ks_breakpoint_kind kind, u32 weight,
			 struct ks_breakpoint_refusal *why)
{
	return __ks_bp_modify(l, bp, kind, weight, why, false);
}

/**
 * ks_breakpoint_inherit() - give a task a copy of each breakpoint, or of none
 * @l: the ledger
 * @child: the task that gets the copies
 * @copies: breakpoints that are not held
 * @parents: tasks' breakpoints, not modified or released during the call
 * @count: how many of each
 * @why: NULL, or filled in with -ENOSPC
 *
 * A new child always has room for what one live task holds. A parent whose task
 * has exited is copied as it last stood. Preemption is off for the whole batch.
 *
 * Context: may sleep.
 * Return: 0; -EPERM if a parent is a CPU's; or as for ks_breakpoint_modify().
 */
static inline __must_check int
ks_breakpoint_inherit(struct ks_breakpoint_ledger *l, struct ks_breakpoint_task *child,
		      struct ks_breakpoint *const *copies, struct ks_breakpoint *const *parents,
		      u32 count, struct ks_breakpoint_refusal *why)
{
	return __ks_bp_inherit(l, child, copies, parents, count, why, true);
}

/**
 * ks_breakpoint_try_inherit() - ks_breakpoint_inherit(), without waiting
 * @l: the ledger
 * @child: the task that gets the copies
 * @copies: breakpoints that are not held
 * @parents: tasks' breakpoints, not modified or released during the call
 * @count: how many of each
 * @why: NULL, or filled in with -ENOSPC
 *
 * Context: any.
 * Return: the same, or -EBUSY.
 */
static inline __must_check int
ks_breakpoint_try_inherit(struct ks_breakpoint_ledger *l, struct ks_breakpoint_task *child,
			  struct ks_breakpoint *const *copies, struct ks_breakpoint *const *parents,
			  u32 count, struct ks_breakpoint_refusal *why)
{
	return __ks_bp_inherit(l, child, copies, parents, count, why, false);
}

/**
 * ks_breakpoint_exit() - release all a task's breakpoints in one step
 * @task: the task
 *
 * The task is refused any more. A second exit does nothing.
 *
 * Context: may sleep.
 */
static inline void ks_breakpoint_exit(struct ks_breakpoint_task *task)
{
	__ks_bp_exit(task, true);
}

/**
 * ks_breakpoint_try_exit() - ks_breakpoint_exit(), without waiting
 * @task: the task
 *
 * Context: any.
 * Return: 0, or -EBUSY.
 */
static inline __must_check int
ks_breakpoint_try_exit(struct ks_breakpoint_task *task)
{
	return __ks_bp_exit(task, false);
}

/**
 * ks_breakpoint_room() - how much more weight would fit for a breakpoint
 * @l: the ledger
 * @task: its task, or NULL for whatever runs on @cpu
 * @cpu: its CPU, or for a task %KS_BREAKPOINT_ANY_CPU
 * @kind: what it watches
 *
 * Context: may sleep.
 * Return: that weight, or an error of ks_breakpoint_reserve() other than -ENOSPC.
 */
static inline int ks_breakpoint_room(struct ks_breakpoint_ledger *l,
				     struct ks_breakpoint_task *task, int cpu,
				     enum ks_breakpoint_kind kind)
{
	return __ks_bp_room(l, task, cpu, kind, true);
}

/**
 * ks_breakpoint_try_room() - ks_breakpoint_room(), without waiting
 * @l: the ledger
 * @task: its task, or NULL for whatever runs on @cpu
 * @cpu: its CPU, or for a task %KS_BREAKPOINT_ANY_CPU
 * @kind: what it watches
 *
 * Context: any.
 * Return: the same, or -EBUSY.
 */
static inline __must_check int
ks_breakpoint_try_room(struct ks_breakpoint_ledger *l, struct ks_breakpoint_task *task, int cpu,
		       enum ks_breakpoint_kind kind)
{
	return __ks_bp_room(l, task, cpu, kind, false);
}

/**
 * ks_breakpoint_in_use() - whether any breakpoint is held
 * @l: the ledger
 *
 * It costs as much as a CPU's request.
 *
 * Context: may sleep.
 * Return: true if one is.
 */
static inline bool ks_breakpoint_in_use(struct ks_breakpoint_ledger *l)
{
	return __ks_bp_in_use(l, true);
}

/**
 * ks_breakpoint_try_in_use() - ks_breakpoint_in_use(), without waiting
 * @l: the ledger
 *
 * Context: any.
 * Return: 1 if a breakpoint is held, 0 if none is, or -EBUSY.
 */
static inline __must_check int ks_breakpoint_try_in_use(struct ks_breakpoint_ledger *l)
{
	return __ks_bp_in_use(l, false);
}

#endif /* _KSLOTS_BREAKPOINT_H */
