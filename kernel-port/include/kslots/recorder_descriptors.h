/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The records that were overtaken before they were finished, and the holes that
 * they leave. Internal: include <kslots/recorder.h>.
 */
#ifndef _KSLOTS_RECORDER_DESCRIPTORS_H
#define _KSLOTS_RECORDER_DESCRIPTORS_H

#include "recorder_buffer.h"

static __always_inline u64 __ks_descriptor_load(const u64 *word)
{
	/*
	 * ORDER describe: sees what its last writer had seen of the head and the
	 * tail, and what the writer of a committed record or of a former hole
	 * put in the ring.
	 * ENOUGH (rmb): only a reader is on another CPU, and its stores release.
	 */
	return smp_load_acquire(word);
}

static __always_inline bool __ks_descriptor_replace(u64 *word, u64 old, u64 new)
{
	/*
	 * ORDER describe: releases all that to __ks_descriptor_load().
	 * ENOUGH (wmb): a reader relies only on what its CPU stored.
	 */
	return cmpxchg64_release(word, old, new) == old;
}

static __always_inline bool __ks_descriptor_set(u64 *word, u64 old, u32 state)
{
	return __ks_descriptor_replace(word, old, __ks_recorder_with(old, state));
}

/* If not, no position up to the last head or tail that the caller loaded has a descriptor. */
static __always_inline bool __ks_recorder_has_descriptors(struct __ks_recorder_buffer *buffer)
{
	/*
	 * ORDER emptied: with no look at the descriptors, sees the tail that had
	 * passed them.
	 * ENOUGH (rmb, relaxed): only a reader is on another CPU, and it looks at
	 * the tail again after the barrier of torn.
	 */
	return unlikely(atomic64_read_acquire(&buffer->described));
}

static __always_inline void __ks_recorder_uncount(struct __ks_recorder_buffer *buffer)
{
	/*
	 * ORDER emptied: releases that to __ks_recorder_has_descriptors().
	 * ENOUGH (wmb): a tail that the reader has not seen was stored by this CPU.
	 */
	(void)atomic64_fetch_add_release(-1, &buffer->described);
}

/* Makes sure that what @head has begun has, or has had, its descriptor. */
static __always_inline void
__ks_recorder_describe(struct __ks_recorder_buffer *buffer, struct __ks_recorder_shape shape,
		       u64 head)
{
	u64 position = __ks_recorder_position(head), old;
	u64 *word = __ks_recorder_descriptor(buffer, shape, position, 0);
	bool is_new;
	u32 state;

	for (;;) {
		old = __ks_descriptor_load(word);
		if (__ks_recorder_describes(old, position) ||
		    __ks_recorder_position(READ_ONCE(buffer->head)) != position)
			return;
		if (__ks_recorder_state(head) != __KS_HEAD_SKIPPING)
			state = __KS_DESCRIPTOR_WRITING;
		else if (__ks_recorder_state(old) == __KS_DESCRIPTOR_HOLE)
			state = __KS_DESCRIPTOR_HOLE;
		else
			state = __KS_DESCRIPTOR_PADDING;
		is_new = __ks_recorder_state(old) == __KS_DESCRIPTOR_EMPTY;
		if (is_new)
			atomic64_add(1, &buffer->described);
		if (__ks_descriptor_replace(word, old, __ks_recorder_with(head, state)))
			return;
		if (is_new)
			__ks_recorder_uncount(buffer);
	}
}

/*
 * Ends the caller's write at @position, which has its descriptor. False if it has
 * been stepped over, and must be written again.
 */
static __always_inline bool
__ks_recorder_finish(struct __ks_recorder_buffer *buffer, struct __ks_recorder_shape shape,
		     u64 position)
{
	u64 *word = __ks_recorder_descriptor(buffer, shape, position, 0), old;
	bool in_time;

	do {
		old = __ks_descriptor_load(word);
		in_time = __ks_recorder_state(old) == __KS_DESCRIPTOR_WRITING;
	} while (!__ks_descriptor_set(word, old, in_time ? __KS_DESCRIPTOR_COMMITTED :
							   __KS_DESCRIPTOR_PADDING));
	return in_time;
}

/* For whoever moves the tail: the size to step over at @position, or 0 if a record is there. */
static __always_inline u64
__ks_recorder_step_over(struct __ks_recorder_buffer *buffer, struct __ks_recorder_shape shape,
			u64 position)
{
	u64 *word = __ks_recorder_descriptor(buffer, shape, position, 0), found;

	do {
		found = __ks_descriptor_load(word);
		if (!__ks_recorder_describes(found, position) ||
		    __ks_recorder_state(found) == __KS_DESCRIPTOR_COMMITTED)
			return 0;
	} while (__ks_recorder_state(found) == __KS_DESCRIPTOR_WRITING &&
		 !__ks_descriptor_set(word, found, __KS_DESCRIPTOR_HOLE));
	return __ks_recorder_size(found);
}

/* The size of the padding at @position, or 0. */
static __always_inline u64
__ks_recorder_padding_at(struct __ks_recorder_buffer *buffer, struct __ks_recorder_shape shape,
			 u64 position)
{
	u64 found = __ks_descriptor_load(__ks_recorder_descriptor(buffer, shape, position, 0));

	if (__ks_recorder_describes(found, position) &&
	    __ks_recorder_state(found) == __KS_DESCRIPTOR_PADDING)
		return __ks_recorder_size(found);
	return 0;
}

/*
 * The size of the first hole that starts from *@offset to @end past @from, or 0
 * with none. It leaves *@offset there, or at @end. On the way it empties the
 * descriptors that the position @tail has left behind.
 */
static __always_inline u64
__ks_recorder_next_hole(struct __ks_recorder_buffer *buffer, struct __ks_recorder_shape shape,
			u64 from, u64 *offset, u64 end, u64 tail)
{
	u64 *word, found;
	u32 state;

	for (; *offset < end; ++*offset) {
		word = __ks_recorder_descriptor(buffer, shape, from, *offset);
		found = __ks_descriptor_load(word);
		state = __ks_recorder_state(found);
		if (state == __KS_DESCRIPTOR_HOLE)
			return __ks_recorder_size(found);
		if ((state == __KS_DESCRIPTOR_COMMITTED || state == __KS_DESCRIPTOR_PADDING) &&
		    __ks_recorder_before(__ks_recorder_position(found), tail) &&
		    __ks_descriptor_set(word, found, __KS_DESCRIPTOR_EMPTY))
			__ks_recorder_uncount(buffer);
	}
	return 0;
}

#endif /* _KSLOTS_RECORDER_DESCRIPTORS_H */
