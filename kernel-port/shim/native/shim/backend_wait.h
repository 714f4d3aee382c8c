/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Wait queues in user space. They take a lock, so they are not for signal handlers. */
#ifndef _SHIM_BACKEND_WAIT_H
#define _SHIM_BACKEND_WAIT_H

void shim_enqueue(u32 *queue, bool exclusive, enum shim_sleep state);
void shim_dequeue(u32 *queue);
long shim_sleep(long ms);
int shim_wake(u32 *queue, int exclusives, bool only_interruptible);
u64 shim_milliseconds(void);

#define shim_sleep_in_loop		shim_sleep

/* These wait queues work in any thread, so an irq_work runs at once. */
#define shim_irq_work_queue(w)		({ (w)->func(w); true; })
#define shim_irq_work_sync(w)		((void)(w))
#define shim_queue_work(w, ms)		({ shim_defer((void (*)(void *))(w)->func, w, ms); true; })

#define shim_jiffies()			shim_milliseconds()
/* A fatal signal ends a process outright. */
#define shim_killed()			false

#endif /* _SHIM_BACKEND_WAIT_H */
