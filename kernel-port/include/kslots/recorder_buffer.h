/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * One CPU's buffer: its shared words, and its memory. Internal: include
 * <kslots/recorder.h>.
 *
 *           tail                            head          limit
 *            v                               v              v
 * ring   | . |rec|rec|unfinished|rec|padding|claimed| . . . |hole| . . . | overhang |
 *                    ^              ^                       ^
 * descriptors     WRITING        PADDING                   HOLE
 *
 * A record that passes the ring's end runs on into the overhang, and leaves as
 * much unused at the start. Nearly always no descriptor is in use, and this is a
 * ring for one writer and one reader.
 *
 * A claim belongs to its writer until that commits it, or gives its hole up. When
 * dropping the newest, a record then belongs to the reader until the tail passes
 * it. When overwriting they race, and every access to the ring is marked.
 */
#ifndef _KSLOTS_RECORDER_BUFFER_H
#define _KSLOTS_RECORDER_BUFFER_H

#include <linux/atomic.h>
#include <linux/cache.h>
#include <linux/irq_work.h>
#include <linux/minmax.h>
#include <linux/string.h>
#include <asm/barrier.h>
#include <asm/local.h>

#include "recorder_words.h"

/* The counters start just before their wrap. */
#define __KS_RECORDER_FIRST_COUNT	(-1ULL)

/* What one reader leaves for the next. */
struct __ks_recorder_cursor {
	u64 tail;		/* as the reader last saw or left it */
	u64 head;		/* up to here there is no need to look at the head */
	const u64 *front;	/* the bytes of the record at the tail, once it is fetched */
	u64 drops;		/* the buffer's counts, as far as they have gone into lost */
	u64 overwritten;
	u64 lost;		/* the losses yet to be told */
	bool has_descriptors;	/* whether any position before head may have one */
};

struct __ks_recorder_buffer {
	/* What each write uses. Only the buffer's own CPU changes the first three. */
	u64 head ____cacheline_aligned;
	u64 limit;
	local_t drops;
	u64 watermark;		/* 0, or one more than the position at which to wake the readers */
	atomic64_t described;	/* at least as many as the descriptors that are not empty */
	u64 *descriptors;	/* one for each granule of the ring */
	struct irq_work *wake;
	void *allocation;

	/* What each read uses. */
	u64 tail ____cacheline_aligned;
	u64 overwritten;	/* the records overwritten, but for the last batch */
	u64 told;		/* the count of drops, as far as a reader has been told of them */
	u64 *copy;		/* the reader's, of a prefix and a record, when overwriting */
	struct __ks_recorder_cursor cursor;

	u64 ring[] ____cacheline_aligned;
};

/* The descriptor of the granule that is @offset past @position. */
static __always_inline u64 *
__ks_recorder_descriptor(struct __ks_recorder_buffer *buffer, struct __ks_recorder_shape shape,
			 u64 position, u32 offset)
{
	u32 index = __ks_recorder_index(shape, position) + offset;

	return &buffer->descriptors[index < shape.ring ? index : index % shape.ring];
}

/* With the overhang, the longest record fits from there on. */
static __always_inline u64 *
__ks_recorder_start_of(struct __ks_recorder_buffer *buffer, struct __ks_recorder_shape shape,
		       u64 position)
{
	return &buffer->ring[__ks_recorder_index(shape, position) * __ks_recorder_granule(shape)];
}

/* A record to write: two runs of bytes, one after the other. */
struct __ks_recorder_parts {
	const void *first;
	size_t first_length;
	const void *second;
	size_t second_length;
};

/* Stores the whole words among @length bytes, and returns where the next goes. */
static __always_inline u64 *__ks_recorder_store_words(u64 *to, const void *from, size_t length)
{
	size_t at;
	u64 word;

	for (at = 0; at + sizeof(word) <= length; at += sizeof(word), to++) {
		memcpy(&word, from + at, sizeof(word));
		WRITE_ONCE(*to, word);
	}
	return to;
}

/* Copies a record in, while a reader may be copying the last one out. */
static __always_inline void __ks_recorder_store(u64 *to, struct __ks_recorder_parts parts)
{
	size_t rest = parts.first_length % sizeof(u64), joined = 0;
	u64 word = 0;

	to = __ks_recorder_store_words(to, parts.first, parts.first_length);
	if (rest) {
		joined = min(parts.second_length, sizeof(word) - rest);
		memcpy(&word, parts.first + parts.first_length - rest, rest);
		if (joined)
			memcpy((void *)&word + rest, parts.second, joined);
		WRITE_ONCE(*to, word);
		to++;
	}
	if (parts.second_length == joined)
		return;
	to = __ks_recorder_store_words(to, parts.second + joined, parts.second_length - joined);
	rest = (parts.second_length - joined) % sizeof(word);
	if (rest) {
		word = 0;
		memcpy(&word, parts.second + parts.second_length - rest, rest);
		WRITE_ONCE(*to, word);
	}
}

/* Copies a record in, at a position that the caller has claimed. */
static __always_inline void
__ks_recorder_put(struct __ks_recorder_buffer *buffer, struct __ks_recorder_shape shape,
		  u64 position, u64 prefix, struct __ks_recorder_parts parts)
{
	u64 *start = __ks_recorder_start_of(buffer, shape, position);

	if (shape.overwrite) {
		WRITE_ONCE(*start, prefix);
		__ks_recorder_store(start + 1, parts);
		return;
	}
	*start = prefix;
	if (parts.first_length)
		memcpy(start + 1, parts.first, parts.first_length);
	if (parts.second_length)
		memcpy((void *)(start + 1) + parts.first_length, parts.second, parts.second_length);
}

/* The length in a prefix. One that is being overwritten has any. */
static __always_inline u32 __ks_recorder_length_in(struct __ks_recorder_shape shape, u64 prefix)
{
	if (__ks_recorder_is_fixed(shape))
		return shape.length;
	return min(__ks_recorder_prefix_length(prefix), shape.max_length);
}

/* Where the reader can look at a record and its prefix. When overwriting, they may be torn. */
static __always_inline const u64 *
__ks_recorder_fetch_at(struct __ks_recorder_buffer *buffer, struct __ks_recorder_shape shape,
		       u64 position)
{
	const u64 *start = __ks_recorder_start_of(buffer, shape, position);
	u64 *copy = buffer->copy;
	size_t index, length;

	if (!shape.overwrite)
		return start + 1;
	copy[0] = READ_ONCE(*start);
	length = __ks_recorder_length_in(shape, copy[0]);
	for (index = 0; index * sizeof(u64) < length; index++)
		copy[1 + index] = READ_ONCE(start[1 + index]);
	return copy + 1;
}

static __always_inline u64 __ks_recorder_head(struct __ks_recorder_buffer *buffer)
{
	/*
	 * ORDER commit: sees the records and the descriptors that are before the
	 * head.
	 * ENOUGH (rmb): only a reader is on another CPU, and its stores release.
	 */
	return smp_load_acquire(&buffer->head);
}

/* Runs on the buffer's CPU. It @publishes what the caller has written. */
static __always_inline bool
__ks_recorder_replace_head(struct __ks_recorder_buffer *buffer, u64 old, u64 new, bool publishes)
{
	if (publishes) {
		/* ORDER commit: a reader that sees the head past a record sees all of it. */
		smp_wmb();
	}
	return likely(cmpxchg_local(&buffer->head, old, new) == old);
}

#endif /* _KSLOTS_RECORDER_BUFFER_H */
