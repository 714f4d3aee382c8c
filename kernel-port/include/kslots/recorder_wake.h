/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Sleeping until a buffer fills, at the cost of one load to a write while nobody
 * does. Internal: include <kslots/recorder.h>.
 *
 * A write commits and looks for a watermark; a sleeper sets one and looks at the
 * head. Each needs smp_mb() in between, and neither makes it. So a write that is
 * under way may miss a new watermark. But it has preemption off, and ends within
 * an RCU grace period: after one, a work item has the sleepers look again. That
 * interrupts no CPU.
 */
#ifndef _KSLOTS_RECORDER_WAKE_H
#define _KSLOTS_RECORDER_WAKE_H

#include <linux/container_of.h>
#include <linux/rcupdate.h>
#include <linux/wait.h>
#include <linux/workqueue.h>

#include "recorder_buffer.h"

struct __ks_recorder_sleepers {
	wait_queue_head_t queue;
	struct irq_work wake;
	struct work_struct recheck;
	bool has_slept;
};

static inline void __ks_recorder_wake_deferred(struct irq_work *work)
{
	wake_up_all(&container_of(work, struct __ks_recorder_sleepers, wake)->queue);
}

static inline void __ks_recorder_recheck(struct work_struct *work)
{
	synchronize_rcu();
	wake_up_all(&container_of(work, struct __ks_recorder_sleepers, recheck)->queue);
}

static inline void __ks_recorder_sleepers_init(struct __ks_recorder_sleepers *sleepers)
{
	init_waitqueue_head(&sleepers->queue);
	init_irq_work(&sleepers->wake, __ks_recorder_wake_deferred);
	INIT_WORK(&sleepers->recheck, __ks_recorder_recheck);
}

static inline void __ks_recorder_sleepers_destroy(struct __ks_recorder_sleepers *sleepers)
{
	if (!sleepers->has_slept)
		return;
	irq_work_sync(&sleepers->wake);
	flush_work(&sleepers->recheck);
}

/*
 * Wakes every sleeper. Those who go on waiting set their watermarks again. A write
 * from a probe within irq_work_queue() finds none, and so goes no deeper.
 */
static noinline notrace __maybe_unused void __ks_recorder_wake(struct __ks_recorder_buffer *buffer)
{
	if (xchg_relaxed(&buffer->watermark, 0))
		irq_work_queue(buffer->wake);
}

/* Follows a write that ends at *@end, or with NULL a drop. */
static __always_inline void
__ks_recorder_notify(struct __ks_recorder_buffer *buffer, const u64 *end)
{
	u64 watermark = READ_ONCE(buffer->watermark);

	if (unlikely(watermark) &&
	    (!end || !__ks_recorder_before(*end, __ks_recorder_position(watermark))))
		__ks_recorder_wake(buffer);
}

static inline u64
__ks_recorder_watermark(struct __ks_recorder_buffer *buffer, struct __ks_recorder_shape shape,
			u64 size)
{
	return __ks_recorder_advance(shape, __ks_recorder_position(READ_ONCE(buffer->tail)), size);
}

static inline bool
__ks_recorder_holds(struct __ks_recorder_buffer *buffer, struct __ks_recorder_shape shape, u64 size)
{
	u64 watermark = __ks_recorder_watermark(buffer, shape, size);

	return !__ks_recorder_before(__ks_recorder_position(READ_ONCE(buffer->head)), watermark) ||
	       local_read(&buffer->drops) != READ_ONCE(buffer->told);
}

/* Sets the watermark, unless an earlier one is set. Returns whether it did. */
static inline bool
__ks_recorder_watch(struct __ks_recorder_buffer *buffer, struct __ks_recorder_shape shape, u64 size)
{
	u64 wanted = __ks_recorder_watermark(buffer, shape, size);
	u64 seen = READ_ONCE(buffer->watermark);

	while (!seen || __ks_recorder_before(wanted, __ks_recorder_position(seen))) {
		if (try_cmpxchg64_relaxed(&buffer->watermark, &seen, wanted + 1))
			return true;
	}
	return false;
}

#endif /* _KSLOTS_RECORDER_WAKE_H */
