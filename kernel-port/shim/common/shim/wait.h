/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Sleeping, waking and deferred work. */
#ifndef _SHIM_WAIT_H
#define _SHIM_WAIT_H

#define HZ				1000
#define MAX_SCHEDULE_TIMEOUT		LONG_MAX
#define msecs_to_jiffies(ms)		((unsigned long)(ms))
#define msleep(ms)			({ might_sleep(); shim_delay(ms); })
#define cond_resched()			might_sleep()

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
#define TASK_INTERRUPTIBLE		SHIM_KILLABLE
#define TASK_KILLABLE			SHIM_KILLABLE
#define current				NULL
#define fatal_signal_pending(task)	shim_killed()
#define signal_pending			fatal_signal_pending

#define prepare_to_wait(q, entry, state) \
	((void)(entry), shim_enqueue(&(q)->word, false, state))
#define prepare_to_wait_exclusive(q, entry, state) \
	((void)(entry), shim_enqueue(&(q)->word, true, state))
#define finish_wait(q, entry)		shim_dequeue(&(q)->word)
#define schedule()			((void)schedule_timeout(MAX_SCHEDULE_TIMEOUT))
#define schedule_timeout(jiffies)	({ might_sleep(); shim_sleep(jiffies); })

#define waitqueue_active(q)		(READ_ONCE((q)->word) != 0)
#define wq_has_sleeper(q)		({ smp_mb(); waitqueue_active(q); })
#define wake_up_nr(q, count)		shim_wake(&(q)->word, count)
#define wake_up(q)			wake_up_nr(q, 1)
#define wake_up_all(q)			wake_up_nr(q, INT_MAX)
#define wake_up_interruptible		wake_up

/* Gives the time left, which is at least 1 if @condition came true; or -ERESTARTSYS. */
#define __shim_wait(q, condition, exclusive, state, timeout) ({			\
	long _left = (timeout);							\
	bool _true;								\
	might_sleep();								\
	_true = (condition);							\
	if (!_true) {								\
		while (shim_enqueue(&(q).word, exclusive, state),		\
		       !(_true = (condition)) && _left > 0)			\
			_left = (state) && shim_killed() ? -ERESTARTSYS : shim_sleep(_left); \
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
#define wait_event_interruptible	wait_event_killable

struct irq_work {
	void (*func)(struct irq_work *work);
};

/* The shim's wait queues work in any context, so this work runs at once. */
#define IRQ_WORK_INIT_HARD(fn)		((struct irq_work){ .func = (fn) })
#define init_irq_work(w, fn)		((void)((w)->func = (fn)))
#define irq_work_queue(w)		({ (w)->func(w); true; })
#define irq_work_sync(w)		((void)(w))

struct workqueue_struct;

struct work_struct {
	void (*func)(struct work_struct *work);
};

struct delayed_work {
	struct work_struct work;
};

#define system_wq			((struct workqueue_struct *)NULL)
#define INIT_DELAYED_WORK(w, fn)	((void)((w)->work.func = (fn)))
#define to_delayed_work(w)		container_of(w, struct delayed_work, work)
#define queue_delayed_work(queue, w, delay) \
	((void)(queue), shim_defer((void (*)(void *))(w)->work.func, &(w)->work, delay))

#endif /* _SHIM_WAIT_H */
