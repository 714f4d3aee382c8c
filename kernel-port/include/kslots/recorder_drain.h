/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Reading one of a recorder's buffers. Include <kslots/recorder.h>. */
#ifndef _KSLOTS_RECORDER_DRAIN_H
#define _KSLOTS_RECORDER_DRAIN_H

#ifndef _KSLOTS_RECORDER_H
#error "include <kslots/recorder.h>"
#endif

static __always_inline bool __ks_recorder_has_cpu(const struct ks_recorder *rec, unsigned int cpu)
{
	return likely(cpu < nr_cpu_ids && rec->buffers[cpu]);
}

static __always_inline bool __ks_recorder_has_size(const struct ks_recorder *rec, size_t size)
{
	return likely(size <= KS_RECORDER_MAX_SIZE && size == rec->shape.length);
}

/* @length is the shape's, as the compiler may know it. */
static __always_inline struct __ks_recorder_reader
__ks_recorder_reader(struct ks_recorder *rec, unsigned int cpu, u32 length)
{
	struct __ks_recorder_buffer *buffer = rec->buffers[cpu];

	return (struct __ks_recorder_reader){
		buffer, __ks_recorder_sized(rec, length), &buffer->cursor
	};
}

/**
 * ks_recorder_peek - look at the oldest finished record of one CPU, in place
 * @rec: the recorder, of either kind
 * @cpu: a possible CPU, online or not, whose buffer nobody else is reading
 * @lost: set to how many records were lost before this one. It can be above 0
 *	when there is no record, too.
 *
 * Both stay until ks_recorder_consume(), so a copy that fails loses nothing. When
 * overwriting, the record is a copy, and the next peek may find it lost.
 *
 * Context: Any.
 * Return: the record, aligned to 8 and valid until the next call that reads this
 * buffer; NULL if there is none, or writers overwrote it 32 times running, or
 * the CPU is not possible.
 */
static __always_inline const void *
ks_recorder_peek(struct ks_recorder *rec, unsigned int cpu, u64 *lost)
{
	struct __ks_recorder_reader reader;
	const void *record;

	*lost = 0;
	if (!__ks_recorder_has_cpu(rec, cpu))
		return NULL;
	reader = __ks_recorder_reader(rec, cpu, rec->shape.length);
	__ks_recorder_begin(reader);
	record = __ks_recorder_peek(reader);
	*lost = reader.cursor->lost;
	return record;
}

/**
 * ks_recorder_length - the length of a record that a recorder has lent
 * @record: from ks_recorder_peek() or ks_recorder_drain_merged()
 *
 * Context: Any.
 * Return: its length in bytes.
 */
static __always_inline size_t ks_recorder_length(const void *record)
{
	return __ks_recorder_prefix_length(((const u64 *)record)[-1]);
}

/**
 * ks_recorder_consume - take what ks_recorder_peek() has just shown
 * @rec: the recorder
 * @cpu: as for ks_recorder_peek()
 *
 * That is the losses, and the record if there was one.
 *
 * Context: Any.
 */
static __always_inline void ks_recorder_consume(struct ks_recorder *rec, unsigned int cpu)
{
	if (__ks_recorder_has_cpu(rec, cpu))
		__ks_recorder_consume(__ks_recorder_reader(rec, cpu, rec->shape.length));
}

/**
 * ks_recorder_read - take the oldest finished record from one CPU's buffer
 * @rec: a recorder from ks_recorder_init()
 * @cpu: a possible CPU, online or not, whose buffer nobody else is reading
 * @record: where to copy the record
 * @size: its size, as given to ks_recorder_init()
 * @lost: set to how many records were lost since the last read and before this
 *	record. It can be above 0 when there is no record, too.
 *
 * Writers may keep a buffer from ever being empty. A loop that stops at 0, or
 * after ks_recorder_capacity() + 1 reads, gets all that the buffer held.
 *
 * Context: Any.
 * Return: 1 for a record; 0 if there is none, or writers overwrote it 32 times
 * running; -EINVAL for a wrong CPU or size.
 */
static __always_inline __must_check int
ks_recorder_read(struct ks_recorder *rec, unsigned int cpu, void *record, size_t size, u64 *lost)
{
	struct __ks_recorder_reader reader;
	const void *found;

	*lost = 0;
	if (!__ks_recorder_has_cpu(rec, cpu) || !__ks_recorder_has_size(rec, size))
		return -EINVAL;
	reader = __ks_recorder_reader(rec, cpu, size);
	__ks_recorder_begin(reader);
	found = __ks_recorder_peek(reader);
	if (found)
		memcpy(record, found, size);
	*lost = reader.cursor->lost;
	__ks_recorder_consume(reader);
	return !!found;
}

/**
 * typedef ks_recorder_visit_fn - receives the records of a drain
 * @cpu: whose buffer this came from
 * @record: valid during the call; or NULL if no record follows the losses
 * @lost: how many of that CPU's records were lost just before
 * @context: the caller's
 *
 * Return: 0 to take the record and the losses, and go on. Anything else ends
 * the drain, and leaves both for the next reader.
 */
typedef int (*ks_recorder_visit_fn)(unsigned int cpu, const void *record, u64 lost, void *context);

/* Offers @cpu's losses, and @record if __ks_recorder_peek() gave one. */
static __always_inline int
__ks_recorder_offer(struct __ks_recorder_reader reader, unsigned int cpu, const void *record,
		    ks_recorder_visit_fn visit, void *context)
{
	int stop;

	if (!record && !reader.cursor->lost)
		return 0;
	stop = visit(cpu, record, reader.cursor->lost, context);
	if (likely(!stop))
		__ks_recorder_consume(reader);
	return stop;
}

static __always_inline int
__ks_recorder_drain(struct __ks_recorder_reader reader, unsigned int cpu, void *record,
		    ks_recorder_visit_fn visit, void *context)
{
	/* A copy stays in registers across the barriers. */
	struct __ks_recorder_cursor cursor = *reader.cursor;
	u64 budget = reader.shape.capacity + 1;
	const void *found;
	int stop = 0;

	reader.cursor = &cursor;
	__ks_recorder_begin(reader);
	while (!stop && budget-- && (found = __ks_recorder_peek(reader))) {
		memcpy(record, found, reader.shape.length);
		stop = __ks_recorder_offer(reader, cpu, record, visit, context);
	}
	if (!stop)
		stop = __ks_recorder_offer(reader, cpu, NULL, visit, context);
	reader.buffer->cursor = cursor;
	return stop;
}

/**
 * ks_recorder_drain - take the records of one CPU, oldest first
 * @rec: a recorder from ks_recorder_init()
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
	struct __ks_recorder_reader reader;

	if (!record || !__ks_recorder_has_cpu(rec, cpu) || !__ks_recorder_has_size(rec, size))
		return -EINVAL;
	reader = __ks_recorder_reader(rec, cpu, size);
	/* A loop for each mode: GCC's -O2 would otherwise test it three times a record. */
	if (reader.shape.overwrite)
		return __ks_recorder_drain(reader, cpu, record, visit, context);
	return __ks_recorder_drain(reader, cpu, record, visit, context);
}

#endif /* _KSLOTS_RECORDER_DRAIN_H */
