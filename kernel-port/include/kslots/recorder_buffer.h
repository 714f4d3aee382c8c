/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * One CPU's ring of records. Include <kslots/recorder.h>.
 *
 * Positions count up by __KS_RECORDER_STEP, and a lap is one step for each
 * slot. The stamp of the slot for position p says whose turn it is:
 *
 *	stamp		drop newest		overwrite oldest
 *	p		free for p		free for p
 *	p + 1		p is committed		p is being written
 *	p + lap		p has been read		p is committed
 *
 * So a writer looks only at the head and at its slot, and a reader that keeps
 * up never looks at the head.
 */
#ifndef _KSLOTS_RECORDER_BUFFER_H
#define _KSLOTS_RECORDER_BUFFER_H

#include <linux/align.h>
#include <linux/atomic.h>
#include <linux/cache.h>
#include <linux/compiler.h>
#include <linux/minmax.h>
#include <linux/string.h>
#include <linux/types.h>
#include <asm/barrier.h>
#include <asm/local.h>

#include "limits.h"

#define __KS_RECORDER_STEP		2ULL
/* Both counters start just before their wrap. */
#define __KS_RECORDER_FIRST_POSITION	(-__KS_RECORDER_STEP)
#define __KS_RECORDER_FIRST_DROPS	(-1ULL)
/* How often one read lets the writers lap it before it gives up. */
#define __KS_RECORDER_CHASES		32

/* What all the buffers of a recorder share. */
struct __ks_recorder_shape {
	u64 lap;
	u32 size;
	bool overwrite;
};

struct __ks_recorder_slot {
	u64 stamp;
	/* The buffer's count of drops when this record was claimed. */
	u64 drops;
	u64 words[];
};

/* The reader's place. */
struct __ks_recorder_cursor {
	u64 next;	/* the position to read */
	u64 counted;	/* the buffer's count of drops, as far as they have gone into lost */
	u64 lost;	/* the losses yet to be told */
};

/* The slots follow it. */
struct __ks_recorder_buffer {
	/* The next position to claim. Only the buffer's own CPU changes these two. */
	u64 head ____cacheline_aligned;
	local_t drops ____cacheline_aligned;

	struct __ks_recorder_cursor cursor ____cacheline_aligned;
	void *allocation;
};

/* Whether counter @a is before @b, across the wrap. */
static __always_inline bool __ks_recorder_before(u64 a, u64 b)
{
	return (s64)(a - b) < 0;
}

static __always_inline size_t __ks_recorder_pitch(size_t size)
{
	return sizeof(struct __ks_recorder_slot) + ALIGN(size, sizeof(u64));
}

static __always_inline struct __ks_recorder_slot *
__ks_recorder_slot(struct __ks_recorder_buffer *buffer, struct __ks_recorder_shape shape,
		   u64 position)
{
	u64 index = (position & (shape.lap - 1)) / __KS_RECORDER_STEP;

	return (void *)(buffer + 1) + index * __ks_recorder_pitch(shape.size);
}

/* The stamp that says that @position is committed. */
static __always_inline u64 __ks_recorder_committed(struct __ks_recorder_shape shape, u64 position)
{
	return position + (shape.overwrite ? shape.lap : 1);
}

/* Copies a record in, while a reader may be copying the last one out. */
static __always_inline void __ks_recorder_store(u64 *words, const void *record, size_t size)
{
	size_t at;
	u64 word;

	for (at = 0; at + sizeof(word) <= size; at += sizeof(word)) {
		memcpy(&word, record + at, sizeof(word));
		WRITE_ONCE(words[at / sizeof(word)], word);
	}
	if (at < size) {
		word = 0;
		memcpy(&word, record + at, size % sizeof(word));
		WRITE_ONCE(words[at / sizeof(word)], word);
	}
}

/* Copies a record out, while a writer may be copying the next one in. */
static __always_inline void __ks_recorder_load(const u64 *words, void *record, size_t size)
{
	size_t at;
	u64 word;

	for (at = 0; at + sizeof(word) <= size; at += sizeof(word)) {
		word = READ_ONCE(words[at / sizeof(word)]);
		memcpy(record + at, &word, sizeof(word));
	}
	if (at < size) {
		word = READ_ONCE(words[at / sizeof(word)]);
		memcpy(record + at, &word, size % sizeof(word));
	}
}

/* Runs on the buffer's CPU, with preemption off. @clock is optional. */
static __always_inline bool
__ks_recorder_append(struct __ks_recorder_buffer *buffer, struct __ks_recorder_shape shape,
		     const void *record, u64 *timestamp, u64 (*clock)(void))
{
	u64 position = READ_ONCE(buffer->head);
	struct __ks_recorder_slot *slot;
	u64 stamp, drops, found;

	for (;;) {
		slot = __ks_recorder_slot(buffer, shape, position);
		/* ORDER reuse: the last lap is done with the slot before this one writes to it. */
		stamp = smp_load_acquire(&slot->stamp);
		if (unlikely(__ks_recorder_before(stamp, position))) {
			/* ORDER drop: a reader that sees this drop sees the claims before it. */
			smp_wmb();
			local_inc(&buffer->drops);
			return false;
		}
		/* Read between the head and its claim, both rise with the position. */
		drops = local_read(&buffer->drops);
		if (clock)
			*timestamp = clock();
		found = cmpxchg_local(&buffer->head, position, position + __KS_RECORDER_STEP);
		if (likely(found == position))
			break;
		position = found;
	}
	if (shape.overwrite) {
		WRITE_ONCE(slot->stamp, position + 1);
		/* ORDER torn: a reader that copies any of this record sees the stamp change. */
		smp_wmb();
		WRITE_ONCE(slot->drops, drops);
		__ks_recorder_store(slot->words, record, shape.size);
	} else {
		slot->drops = drops;
		memcpy(slot->words, record, shape.size);
	}
	/*
	 * ORDER commit: a reader that sees this stamp sees the whole record.
	 * ENOUGH (wmb): this writer stored all of the record, and loads none of
	 * it.
	 */
	smp_store_release(&slot->stamp, __ks_recorder_committed(shape, position));
	return true;
}

/* Counts as lost the drops up to @drops, unless they have been counted. */
static __always_inline void __ks_recorder_count(struct __ks_recorder_cursor *cursor, u64 drops)
{
	if (unlikely(__ks_recorder_before(cursor->counted, drops))) {
		cursor->lost += drops - cursor->counted;
		cursor->counted = drops;
	}
}

/* Counts the drops that no record follows, once every record before them is read. */
static __always_inline void
__ks_recorder_count_last(struct __ks_recorder_buffer *buffer, struct __ks_recorder_cursor *cursor)
{
	u64 drops = local_read(&buffer->drops);

	if (drops == cursor->counted)
		return;
	/* ORDER drop: sees the claims that came before these drops. */
	smp_rmb();
	if (READ_ONCE(buffer->head) == cursor->next)
		__ks_recorder_count(cursor, drops);
}

/*
 * Moves a lapped reader to the oldest record. That is the next to go, so a
 * reader that is lapped again and again leaves a growing margin.
 */
static __always_inline void
__ks_recorder_skip(struct __ks_recorder_buffer *buffer, struct __ks_recorder_shape shape,
		   struct __ks_recorder_cursor *cursor, u32 chase)
{
	u64 margin = min((1ULL << chase) - 1, shape.lap / __KS_RECORDER_STEP / 2);
	u64 next = READ_ONCE(buffer->head) - shape.lap + margin * __KS_RECORDER_STEP;

	if (!__ks_recorder_before(cursor->next, next))
		next = cursor->next + __KS_RECORDER_STEP;
	cursor->lost += (next - cursor->next) / __KS_RECORDER_STEP;
	cursor->next = next;
}

/* Copies the oldest record out, if it is committed, and counts the losses before it. */
static __always_inline bool
__ks_recorder_peek(struct __ks_recorder_buffer *buffer, struct __ks_recorder_shape shape,
		   struct __ks_recorder_cursor *cursor, void *record)
{
	struct __ks_recorder_slot *slot;
	u64 stamp, committed, drops;
	u32 chase;

	for (chase = 0; chase < __KS_RECORDER_CHASES; chase++) {
		slot = __ks_recorder_slot(buffer, shape, cursor->next);
		committed = __ks_recorder_committed(shape, cursor->next);
		/*
		 * ORDER commit: sees the whole record.
		 * ENOUGH (rmb): the reader's one store to the slot is the
		 * release in __ks_recorder_consume().
		 */
		stamp = smp_load_acquire(&slot->stamp);
		if (unlikely(__ks_recorder_before(stamp, committed))) {
			__ks_recorder_count_last(buffer, cursor);
			return false;
		}
		if (!shape.overwrite) {
			memcpy(record, slot->words, shape.size);
			__ks_recorder_count(cursor, slot->drops);
			return true;
		}
		if (stamp == committed) {
			drops = READ_ONCE(slot->drops);
			__ks_recorder_load(slot->words, record, shape.size);
			/* ORDER torn: if the copy has any of a later record, the stamp shows it. */
			smp_rmb();
			if (READ_ONCE(slot->stamp) == committed) {
				__ks_recorder_count(cursor, drops);
				return true;
			}
		}
		__ks_recorder_skip(buffer, shape, cursor, chase);
	}
	return false;
}

/* Moves past the record that __ks_recorder_peek() gave. */
static __always_inline void
__ks_recorder_consume(struct __ks_recorder_buffer *buffer, struct __ks_recorder_shape shape,
		      struct __ks_recorder_cursor *cursor)
{
	u64 position = cursor->next;
	struct __ks_recorder_slot *slot = __ks_recorder_slot(buffer, shape, position);

	cursor->next = position + __KS_RECORDER_STEP;
	if (shape.overwrite)
		return;
	/* ORDER reuse: the record is copied out before the next lap writes over it. */
	smp_store_release(&slot->stamp, position + shape.lap);
}

#endif /* _KSLOTS_RECORDER_BUFFER_H */
