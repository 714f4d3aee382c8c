// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Sleeping and waking a task. Linux's own wait queues and completions run on top of these. */

#include <linux/sched/signal.h>
#include <linux/sched/wake_q.h>
#include <uapi/linux/eventpoll.h>
#include <uapi/linux/poll.h>

/* Those of Linux's files want these, and not the rest of the scheduler's private header. */
#ifndef _KERNEL_SCHED_SCHED_H
#define _KERNEL_SCHED_SCHED_H
#define WF_SYNC			1
#define WF_CURRENT_CPU		2
int try_to_wake_up(struct task_struct *task, unsigned int states, int flags);
#endif

/* One for each thread, and one for the set-up and the final check. */
static struct shim_task {
	struct task_struct task;
	/* A queue of the checker's, on which only this task sleeps. */
	u32 queue;
} shim_tasks[33] = { [0 ... 32].task = { .usage = REFCOUNT_INIT(1), .prio = DEFAULT_PRIO } };

#define shim_queue_of(p)	(&container_of(p, struct shim_task, task)->queue)

static struct task_struct *SHIM(shim_current)(void)
{
	return &shim_tasks[shim_thread()].task;
}

static long SHIM(schedule_timeout)(long timeout)
{
	struct task_struct *task = current;
	unsigned int state;

	shim_might_schedule();
	state = READ_ONCE(task->__state);
	shim_enqueue(shim_queue_of(task), false,
		     state & (TASK_INTERRUPTIBLE | TASK_WAKEKILL) ? SHIM_KILLABLE : SHIM_FOR_EVER);
	state = READ_ONCE(task->__state);
	if (state != TASK_RUNNING && !signal_pending_state(state, task))
		timeout = shim_sleep(timeout);
	shim_dequeue(shim_queue_of(task));
	if (shim_killed()) {
		sigaddset(&task->pending.signal, SIGKILL);
		set_tsk_thread_flag(task, TIF_SIGPENDING);
	}
	WRITE_ONCE(task->__state, TASK_RUNNING);
	return timeout;
}

static void SHIM(schedule)(void)
{
	shim_for_schedule_timeout(MAX_SCHEDULE_TIMEOUT);
}

static long SHIM(io_schedule_timeout)(long timeout)
{
	return shim_for_schedule_timeout(timeout);
}

static void SHIM(io_schedule)(void)
{
	shim_for_schedule();
}

static void SHIM(schedule_preempt_disabled)(void)
{
	preempt_enable();
	shim_for_schedule();
	preempt_disable();
}

static int SHIM(try_to_wake_up)(struct task_struct *task, unsigned int states, int flags)
{
	unsigned int state;

	shim_forbid(in_nmi(), "wakes a task in an NMI");
	smp_mb();
	state = READ_ONCE(task->__state);
	while (state & states) {
		if (try_cmpxchg_relaxed(&task->__state, &state, TASK_RUNNING)) {
			shim_wake(shim_queue_of(task), 1, false);
			return 1;
		}
	}
	return 0;
}

static int SHIM(wake_up_state)(struct task_struct *task, unsigned int states)
{
	return shim_for_try_to_wake_up(task, states, 0);
}

static int SHIM(wake_up_process)(struct task_struct *task)
{
	return shim_for_try_to_wake_up(task, TASK_NORMAL, 0);
}

static int SHIM(default_wake_function)(wait_queue_entry_t *entry, unsigned int states)
{
	return shim_for_try_to_wake_up(entry->private, states, 0);
}

/* A task is on at most one queue of those to be woken. Tasks never end: none is counted. */
static void SHIM(wake_q_add)(struct wake_q_head *queue, struct task_struct *task)
{
	smp_mb__before_atomic();
	if (!cmpxchg_relaxed(&task->wake_q.next, NULL, WAKE_Q_TAIL)) {
		WRITE_ONCE(*queue->lastp, &task->wake_q);
		queue->lastp = &task->wake_q.next;
	}
}

static void SHIM(wake_q_add_safe)(struct wake_q_head *queue, struct task_struct *task)
{
	shim_for_wake_q_add(queue, task);
}

static void SHIM(wake_up_q)(struct wake_q_head *queue)
{
	for (struct wake_q_node *at = queue->first, *next; at != WAKE_Q_TAIL; at = next) {
		next = READ_ONCE(at->next);
		WRITE_ONCE(at->next, NULL);
		shim_for_wake_up_process(container_of(at, struct task_struct, wake_q));
	}
}

static void SHIM(__might_sleep)(void)
{
	shim_might_sleep();
}

/* With @held, the caller will drop that lock before it sleeps. */
static void SHIM(__might_resched)(const char *file, int line, unsigned int held)
{
	if (!held)
		shim_might_sleep();
}

static void SHIM(__cant_sleep)(void)
{
	if (preemptible())
		shim_fail("cant_sleep() where it can");
}

static void SHIM(__cant_migrate)(void)
{
	if (preemptible() && !shim_masked(SHIM_MIGRATION))
		shim_fail("cant_migrate() where it can");
}
