/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Work that runs later: in an interrupt, or on a workqueue. */
#ifndef _SHIM_WORK_H
#define _SHIM_WORK_H

struct irq_work {
	u32 flags;
	void (*func)(struct irq_work *work);
};

#define IRQ_WORK_INIT(fn)		((struct irq_work){ .func = (fn) })
#define IRQ_WORK_INIT_HARD		IRQ_WORK_INIT
#define init_irq_work(w, fn)		((void)(*(w) = IRQ_WORK_INIT(fn)))
#define irq_work_queue(w)		({ struct irq_work *_w = (w); shim_irq_work_queue(_w); })
#define irq_work_sync(w)		({ might_sleep(); shim_irq_work_sync(w); })

struct workqueue_struct;

struct work_struct {
	u32 flags;
	void (*func)(struct work_struct *work);
};

struct delayed_work {
	struct work_struct work;
};

#define system_wq			((struct workqueue_struct *)NULL)
#define INIT_WORK(w, fn)		((void)(*(w) = (struct work_struct){ .func = (fn) }))
#define INIT_DELAYED_WORK(w, fn)	INIT_WORK(&(w)->work, fn)
#define to_delayed_work(w)		container_of(w, struct delayed_work, work)

#define __shim_queue_work(queue, w, delay) ({	\
	struct work_struct *_w = (w);		\
	(void)(queue);				\
	__shim_not_in_nmi("queue_work()");	\
	shim_queue_work(_w, delay);		\
})
#define queue_work(queue, w)		__shim_queue_work(queue, w, 0)
#define queue_delayed_work(queue, w, delay)	__shim_queue_work(queue, &(w)->work, delay)
#define schedule_work(w)		queue_work(system_wq, w)
#define schedule_delayed_work(w, delay)	queue_delayed_work(system_wq, w, delay)
#define flush_work(w)			({ might_sleep(); shim_flush_work(w); })
#define flush_delayed_work(w)		flush_work(&(w)->work)

#endif /* _SHIM_WORK_H */
