/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Wait queues in user space. They take a lock, so they are not for signal handlers. */
#ifndef _SHIM_BACKEND_WAIT_H
#define _SHIM_BACKEND_WAIT_H

void shim_enqueue(u32 *queue, bool exclusive, enum shim_sleep state);
void shim_dequeue(u32 *queue);
long shim_sleep(long ms);
void shim_wake(u32 *queue, int exclusives);
u64 shim_milliseconds(void);

#define shim_jiffies()			shim_milliseconds()
/* A fatal signal ends a process outright. */
#define shim_killed()			false

#endif /* _SHIM_BACKEND_WAIT_H */
