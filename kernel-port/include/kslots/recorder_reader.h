/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The reader's side of one buffer. Internal: include <kslots/recorder.h>. */
#ifndef _KSLOTS_RECORDER_READER_H
#define _KSLOTS_RECORDER_READER_H

#include "recorder_tail.h"

/* How often one read lets the writers overtake it before it gives up. */
#define __KS_RECORDER_CHASES	32

struct __ks_recorder_reader {
	struct __ks_recorder_buffer *buffer;
	struct __ks_recorder_shape shape;
	/* The buffer's, or a copy that can stay in registers. */
	struct __ks_recorder_cursor *cursor;
};

/* Forgets what the cursor knows of the ring. */
static __always_inline void __ks_recorder_look_again(struct __ks_recorder_cursor *cursor)
{
	cursor->head = __ks_recorder_position(cursor->tail);
	cursor->front = NULL;
}

/* Begins a read or a drain. */
static __always_inline void __ks_recorder_begin(struct __ks_recorder_reader reader)
{
	if (reader.shape.overwrite)
		__ks_recorder_look_again(reader.cursor);
}

/* Follows the tail, and counts the records overwritten. False if it moves meanwhile. */
static __always_inline bool __ks_recorder_catch_up(struct __ks_recorder_reader reader)
{
	struct __ks_recorder_cursor *cursor = reader.cursor;
	u64 tail = __ks_recorder_tail(reader.buffer), stored, count;

	if (tail == cursor->tail)
		return true;
	if (!__ks_recorder_overwritten(reader.buffer, tail, &stored, &count))
		return false;
	cursor->lost += count - cursor->overwritten;
	cursor->overwritten = count;
	cursor->tail = tail;
	return true;
}

/*
 * Loads the head. When overwriting, it leaves the tail no further behind than the
 * capacity, and is false if writers have overtaken it.
 */
static __always_inline bool __ks_recorder_look(struct __ks_recorder_reader reader)
{
	struct __ks_recorder_cursor *cursor = reader.cursor;
	u64 used;

	if (reader.shape.overwrite && !__ks_recorder_catch_up(reader))
		return false;
	cursor->head = __ks_recorder_position(__ks_recorder_head(reader.buffer));
	cursor->has_descriptors = __ks_recorder_has_descriptors(reader.buffer);
	if (!reader.shape.overwrite)
		return true;
	used = __ks_recorder_distance(reader.shape, __ks_recorder_position(cursor->tail),
				      cursor->head);
	if (used <= reader.shape.capacity)
		return true;
	__ks_recorder_retire(reader.buffer, reader.shape, cursor->tail,
			     used - reader.shape.capacity);
	return __ks_recorder_catch_up(reader) &&
	       !__ks_recorder_before(cursor->head, __ks_recorder_position(cursor->tail));
}

/* False if a writer has moved the tail first. */
static __always_inline bool __ks_recorder_pass(struct __ks_recorder_reader reader, u64 size)
{
	u64 old = reader.cursor->tail;
	u64 end = __ks_recorder_advance(reader.shape, __ks_recorder_position(old), size);
	u64 new = __ks_recorder_tail_word(end, old);

	if (!__ks_recorder_move_tail(reader.buffer, reader.shape, old, new))
		return false;
	reader.cursor->tail = new;
	return true;
}

static __always_inline void __ks_recorder_count_drops(struct __ks_recorder_cursor *cursor, s64 more)
{
	if (unlikely(more > 0)) {
		cursor->lost += more;
		cursor->drops += more;
	}
}

/* Counts the drops that no record follows, once every record before them is read. */
static __always_inline void __ks_recorder_count_last(struct __ks_recorder_reader reader)
{
	s64 more = local_read(&reader.buffer->drops) - reader.cursor->drops;

	if (!more)
		return;
	/* ORDER drop: sees the records that came before these drops. */
	smp_rmb();
	if (__ks_recorder_position(READ_ONCE(reader.buffer->head)) ==
	    __ks_recorder_position(reader.cursor->tail))
		__ks_recorder_count_drops(reader.cursor, more);
}

/* Fetches the record at the tail, which is before the head. False if it was overwritten. */
static __always_inline bool __ks_recorder_fetch(struct __ks_recorder_reader reader)
{
	struct __ks_recorder_cursor *cursor = reader.cursor;
	const u64 *record;

	record = __ks_recorder_fetch_at(reader.buffer, reader.shape,
					__ks_recorder_position(cursor->tail));
	if (reader.shape.overwrite) {
		/* ORDER torn: if the copy has any of a later record, the tail shows it. */
		smp_rmb();
		if (READ_ONCE(reader.buffer->tail) != cursor->tail)
			return false;
	}
	__ks_recorder_count_drops(cursor, __ks_recorder_drops_since(record[-1], cursor->drops));
	cursor->front = record;
	return true;
}

/* The oldest finished record, or NULL. It counts the losses before that. */
static __always_inline const void *__ks_recorder_peek(struct __ks_recorder_reader reader)
{
	struct __ks_recorder_cursor *cursor = reader.cursor;
	bool has_looked = false, keeps_up;
	u64 position, size;
	u32 chases = 0;

	while (!cursor->front && chases < __KS_RECORDER_CHASES) {
		position = __ks_recorder_position(cursor->tail);
		if (unlikely(position == cursor->head)) {
			if (has_looked) {
				__ks_recorder_count_last(reader);
				break;
			}
			has_looked = true;
			keeps_up = __ks_recorder_look(reader);
		} else {
			size = unlikely(cursor->has_descriptors) ?
			       __ks_recorder_step_over(reader.buffer, reader.shape, position) : 0;
			keeps_up = size ? __ks_recorder_pass(reader, size) :
					  __ks_recorder_fetch(reader);
		}
		if (unlikely(!keeps_up)) {
			__ks_recorder_look_again(cursor);
			has_looked = false;
			chases++;
		}
	}
	return cursor->front;
}

/* Takes the losses that __ks_recorder_peek() has counted, and the record if it gave one. */
static __always_inline void __ks_recorder_consume(struct __ks_recorder_reader reader)
{
	struct __ks_recorder_cursor *cursor = reader.cursor;
	u32 length;

	if (unlikely(cursor->lost)) {
		cursor->lost = 0;
		WRITE_ONCE(reader.buffer->told, cursor->drops);
	}
	if (!cursor->front)
		return;
	length = __ks_recorder_length_in(reader.shape, cursor->front[-1]);
	cursor->front = NULL;
	if (!__ks_recorder_pass(reader, __ks_recorder_granules(reader.shape, length))) {
		/* A writer has counted it as overwritten. */
		cursor->overwritten++;
		__ks_recorder_look_again(cursor);
	}
}

#endif /* _KSLOTS_RECORDER_READER_H */
