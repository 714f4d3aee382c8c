/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Draining one of a recorder's buffers. Include <kslots/recorder.h>. */
#ifndef _KSLOTS_RECORDER_DRAIN_H
#define _KSLOTS_RECORDER_DRAIN_H

#ifndef _KSLOTS_RECORDER_H
#error "include <kslots/recorder.h>"
#endif

/**
 * typedef ks_recorder_visit_fn - receives the records of a drain
 * @cpu: whose buffer this came from
 * @record: a copy, valid during the call; or NULL if no record follows the losses
 * @lost: how many of that CPU's records were lost just before
 * @context: the caller's
 *
 * Return: 0 to take the record and the losses, and go on. Anything else ends
 * the drain, and leaves both for the next reader.
 */
typedef int (*ks_recorder_visit_fn)(unsigned int cpu, const void *record, u64 lost, void *context);

/* Offers @cpu's losses, and @record if __ks_recorder_peek() gave one. */
static __always_inline int
__ks_recorder_offer(struct __ks_recorder_buffer *buffer, struct __ks_recorder_shape shape,
		    struct __ks_recorder_cursor *cursor, unsigned int cpu, const void *record,
		    ks_recorder_visit_fn visit, void *context)
{
	int stop;

	if (!record && !cursor->lost)
		return 0;
	stop = visit(cpu, record, cursor->lost, context);
	if (unlikely(stop))
		return stop;
	cursor->lost = 0;
	if (record)
		__ks_recorder_consume(buffer, shape, cursor);
	return 0;
}

static __always_inline int
__ks_recorder_drain(struct __ks_recorder_buffer *buffer, struct __ks_recorder_shape shape,
		    unsigned int cpu, void *record, ks_recorder_visit_fn visit, void *context)
{
	/* A copy stays in registers across the barriers. */
	struct __ks_recorder_cursor cursor = buffer->cursor;
	u64 budget = shape.lap / __KS_RECORDER_STEP + 1;
	int stop = 0;

	while (!stop && budget-- && __ks_recorder_peek(buffer, shape, &cursor, record))
		stop = __ks_recorder_offer(buffer, shape, &cursor, cpu, record, visit, context);
	if (!stop)
		stop = __ks_recorder_offer(buffer, shape, &cursor, cpu, NULL, visit, context);
	buffer->cursor = cursor;
	return stop;
}

/**
 * ks_recorder_drain - take the records of one CPU, oldest first
 * @rec: the recorder
 * @cpu: a possible CPU, online or not, whose buffer nobody else is reading.
 *	Nor may @visit read it.
 * @record: room for one record, to which each is copied for @visit
 * @size: its size, as given to ks_recorder_init()
 * @visit: called for each record, and for losses that no record follows. A
 *	constant is fastest, as the compiler can then inline it.
 * @context: passed to @visit
 *
 * This is repeated reads, at less cost each. It ends where they would give no
 * record, or after one record more than the capacity.
 *
 * Context: Any in which @visit works. It never reschedules, so for a large
 * buffer have @visit do that, or stop.
 * Return: 0; what @visit returned, if it ended the drain; -EINVAL for a wrong
 * CPU or size, or a NULL @record.
 */
static __always_inline __must_check int
ks_recorder_drain(struct ks_recorder *rec, unsigned int cpu, void *record, size_t size,
		  ks_recorder_visit_fn visit, void *context)
{
	struct __ks_recorder_shape shape = __ks_recorder_sized(rec, size);

	if (!record || !__ks_recorder_is_readable(rec, cpu, size))
		return -EINVAL;
	/* A loop for each mode: GCC's -O2 would otherwise test it three times a record. */
	if (shape.overwrite)
		return __ks_recorder_drain(rec->buffers[cpu], shape, cpu, record, visit, context);
	return __ks_recorder_drain(rec->buffers[cpu], shape, cpu, record, visit, context);
}

#endif /* _KSLOTS_RECORDER_DRAIN_H */
