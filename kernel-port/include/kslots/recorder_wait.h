/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Waiting for records. Include <kslots/recorder.h>. */
#ifndef _KSLOTS_RECORDER_WAIT_H
#define _KSLOTS_RECORDER_WAIT_H

#ifndef _KSLOTS_RECORDER_H
#error "include <kslots/recorder.h>"
#endif

/**
 * ks_recorder_waitqueue - the queue on which readers sleep
 * @rec: the recorder
 *
 * It is for poll_wait(), or for a wait with a condition of your own beside
 * ks_recorder_watch(). You may wake it yourself.
 *
 * Context: Any.
 * Return: the queue.
 */
static inline wait_queue_head_t *ks_recorder_waitqueue(struct ks_recorder *rec)
{
	return &rec->sleepers->queue;
}

/**
 * ks_recorder_watch - look for records, and ask for a wake-up if there are too few
 * @rec: the recorder, on whose queue the caller already is
 * @watermark: how much is enough, in the unit of ks_recorder_capacity(). It is
 *	taken to be at least one record, and at most that.
 *
 * A write that was under way as this was called may wake the queue late, by up to
 * an RCU grace period. The queue may also be woken for no reason.
 *
 * Context: Process context. It does not sleep.
 * Return: whether some buffer holds @watermark, or has dropped a record that no
 * reader has been told of. If not, the queue is woken once that changes.
 */
static inline bool ks_recorder_watch(struct ks_recorder *rec, size_t watermark)
{
	u32 unit = __ks_recorder_unit(rec);
	u32 wanted = min_t(size_t, watermark ?: 1, ks_recorder_capacity(rec));
	u32 size = (wanted + unit - 1) / unit;
	bool is_new = false;
	unsigned int cpu;

	for_each_possible_cpu(cpu) {
		if (__ks_recorder_holds(rec->buffers[cpu], rec->shape, size))
			return true;
	}
	WRITE_ONCE(rec->sleepers->has_slept, true);
	for_each_possible_cpu(cpu)
		is_new |= __ks_recorder_watch(rec->buffers[cpu], rec->shape, size);
	if (is_new)
		schedule_work(&rec->sleepers->recheck);
	return false;
}

/**
 * ks_recorder_wait - sleep until there are records
 * @rec: the recorder
 * @watermark: as for ks_recorder_watch()
 * @timeout: in jiffies, or MAX_SCHEDULE_TIMEOUT for none
 *
 * Context: Process context. It sleeps.
 * Return: above 0 once some buffer holds @watermark or has dropped a record; 0 if
 * the time is up; -ERESTARTSYS for a signal.
 */
static inline long ks_recorder_wait(struct ks_recorder *rec, size_t watermark, long timeout)
{
	return wait_event_interruptible_timeout(rec->sleepers->queue,
						ks_recorder_watch(rec, watermark), timeout);
}

#endif /* _KSLOTS_RECORDER_WAIT_H */
