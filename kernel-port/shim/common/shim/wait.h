/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Sleeping and waking. */
#ifndef _SHIM_WAIT_H
#define _SHIM_WAIT_H

#define HZ				1000
#define MAX_SCHEDULE_TIMEOUT		LONG_MAX
#define msecs_to_jiffies(ms)		((unsigned long)(ms))
#define msleep(ms)			({ might_sleep(); shim_delay(ms); })
#define udelay(us)			({ (void)(us); cpu_relax(); })
#define ndelay				udelay
#define mdelay				udelay
#define cond_resched()			shim_might_schedule()

/* With no clock in the backend, time passes only in a sleep. */
#ifndef shim_jiffies
#define shim_jiffies()			0ULL
#endif
#define get_jiffies_64()		shim_jiffies()

typedef struct wait_queue_head { u32 word; } wait_queue_head_t;

struct wait_queue_entry {
	u32 cookie;
};

#define DECLARE_WAIT_QUEUE_HEAD(name)	wait_queue_head_t name
#define init_waitqueue_head(q)		((void)((q)->word = 0))
#define DEFINE_WAIT(name)		struct wait_queue_entry name = {}

#define TASK_UNINTERRUPTIBLE		SHIM_FOR_EVER
#define TASK_INTERRUPTIBLE		SHIM_INTERRUPTIBLE
#define TASK_KILLABLE			SHIM_KILLABLE
#define current				NULL
#define fatal_signal_pending(task)	shim_killed()
#define signal_pending			fatal_signal_pending

#define __shim_prepare(q, exclusive, state) \
	({ __shim_only_in_task("prepare_to_wait()"); shim_enqueue(&(q)->word, exclusive, state); })
#define prepare_to_wait(q, entry, state) \
	((void)(entry), __shim_prepare(q, false, state))
#define prepare_to_wait_exclusive(q, entry, state) \
	((void)(entry), __shim_prepare(q, true, state))
#define finish_wait(q, entry)		shim_dequeue(&(q)->word)
#define schedule()			((void)schedule_timeout(MAX_SCHEDULE_TIMEOUT))
#define schedule_timeout(jiffies)	shim_sleep(jiffies)

#define waitqueue_active(q)		(READ_ONCE((q)->word) != 0)
#define wq_has_sleeper(q)		({ smp_mb(); waitqueue_active(q); })

/* A @count of 0 means all. It gives the number of exclusive sleepers that it woke. */
#define __shim_wake(q, count, only_interruptible) ({				\
	__shim_not_in_nmi("wake_up()");						\
	shim_wake(&(q)->word, (count) ?: INT_MAX, only_interruptible);		\
})
#define wake_up_nr(q, count)		__shim_wake(q, count, false)
#define wake_up(q)			wake_up_nr(q, 1)
#define wake_up_all(q)			wake_up_nr(q, 0)
#define wake_up_interruptible_nr(q, count)	__shim_wake(q, count, true)
#define wake_up_interruptible(q)	wake_up_interruptible_nr(q, 1)
#define wake_up_interruptible_all(q)	wake_up_interruptible_nr(q, 0)

/* Gives the time left, which is at least 1 if @condition came true; or -ERESTARTSYS. */
#define __shim_wait(q, condition, exclusive, state, timeout) ({			\
	long _left = (timeout);							\
	bool _true;								\
	might_sleep();								\
	_true = (condition);							\
	if (!_true) {								\
		while (shim_enqueue(&(q).word, exclusive, state),		\
		       !(_true = (condition)) && _left > 0)			\
			_left = (state) && shim_killed() ? -ERESTARTSYS :	\
				shim_sleep_in_loop(_left);			\
		shim_dequeue(&(q).word);					\
	}									\
	_true && _left <= 0 ? 1 : _left;					\
})
#define wait_event_timeout(q, c, t)	__shim_wait(q, c, false, TASK_UNINTERRUPTIBLE, t)
#define wait_event_killable_timeout(q, c, t)	__shim_wait(q, c, false, TASK_KILLABLE, t)
#define wait_event(q, c)		((void)wait_event_timeout(q, c, MAX_SCHEDULE_TIMEOUT))
#define wait_event_killable(q, c) \
	(wait_event_killable_timeout(q, c, MAX_SCHEDULE_TIMEOUT) < 0 ? -ERESTARTSYS : 0)
#define wait_event_killable_exclusive(q, c) \
	(__shim_wait(q, c, true, TASK_KILLABLE, MAX_SCHEDULE_TIMEOUT) < 0 ? -ERESTARTSYS : 0)
#define wait_event_interruptible_timeout(q, c, t) \
	__shim_wait(q, c, false, TASK_INTERRUPTIBLE, t)
#define wait_event_interruptible(q, c) \
	(wait_event_interruptible_timeout(q, c, MAX_SCHEDULE_TIMEOUT) < 0 ? -ERESTARTSYS : 0)

#endif /* _SHIM_WAIT_H */
