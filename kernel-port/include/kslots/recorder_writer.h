/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The writer's side of one buffer. It all runs on the buffer's CPU, with
 * preemption off. Internal: include <kslots/recorder.h>.
 */
#ifndef _KSLOTS_RECORDER_WRITER_H
#define _KSLOTS_RECORDER_WRITER_H

#include "recorder_limit.h"
#include "recorder_tail.h"
#include "recorder_wake.h"

/* How often a record may be stepped over, and written again. */
#define __KS_RECORDER_REWRITES	32
/* How far ahead a writer looks for holes, unless its record is longer. */
#define __KS_RECORDER_LOOKAHEAD	64

/* Takes a head that is not idle one step on. */
static noinline notrace __maybe_unused void
__ks_recorder_settle(struct __ks_recorder_buffer *buffer, struct __ks_recorder_shape shape,
		     u64 head)
{
	u64 end;

	if (__ks_recorder_state(head) == __KS_HEAD_CLAIMED) {
		__ks_recorder_replace_head(buffer, head,
					   __ks_recorder_with(head, __KS_HEAD_OVERTAKEN), false);
		return;
	}
	__ks_recorder_describe(buffer, shape, head);
	end = __ks_recorder_advance(shape, __ks_recorder_position(head), __ks_recorder_size(head));
	__ks_recorder_replace_head(buffer, head, end, true);
}

/* Commits a record that the head can no longer. False if it has been stepped over. */
static noinline notrace __maybe_unused bool
__ks_recorder_commit_late(struct __ks_recorder_buffer *buffer,
			  const struct __ks_recorder_shape *shape, u64 position)
{
	u64 head;

	while (__ks_recorder_position(head = __ks_recorder_head(buffer)) == position)
		__ks_recorder_settle(buffer, *shape, head);
	return __ks_recorder_finish(buffer, *shape, position);
}

/* Whether @size granules with no hole lie from @offset to @end past @from. */
static __always_inline bool
__ks_recorder_has_gap(struct __ks_recorder_buffer *buffer, struct __ks_recorder_shape shape,
		      u64 from, u64 offset, u64 end, u64 size, u64 tail)
{
	u64 hole;

	while (offset + size <= end) {
		hole = __ks_recorder_next_hole(buffer, shape, from, &offset, offset + size, tail);
		if (!hole)
			return true;
		offset += hole;
	}
	return false;
}

enum __ks_recorder_room {
	__KS_ROOM_LATER,	/* look again */
	__KS_ROOM_ONCE,		/* for this claim at this head, though it is past the limit */
	__KS_ROOM_NONE,
};

/* Takes a step towards room for @size granules at the head. */
static noinline notrace __maybe_unused enum __ks_recorder_room
__ks_recorder_make_room(struct __ks_recorder_buffer *buffer,
			const struct __ks_recorder_shape *shared, u64 head, u64 size)
{
	struct __ks_recorder_shape shape = *shared;
	u64 tail, oldest, free, reach = 0, offset = 0, hole, end;
	s64 used;

	if (__ks_recorder_state(head) != __KS_HEAD_IDLE) {
		__ks_recorder_settle(buffer, shape, head);
		return __KS_ROOM_LATER;
	}
	tail = __ks_recorder_tail(buffer);
	oldest = __ks_recorder_position(tail);
	used = __ks_recorder_distance(shape, oldest, head);
	if (used < 0)
		return __KS_ROOM_LATER;
	free = shape.ring - min_t(u64, used, shape.ring);
	if (__ks_recorder_has_descriptors(buffer)) {
		/* Records that cannot be overwritten end a search; so does a whole lap. */
		if (shape.overwrite || !used) {
			reach = shape.ring + size;
		} else {
			reach = shape.ring + __ks_recorder_padding_at(buffer, shape, oldest);
			reach -= min_t(u64, used, reach);
		}
		end = min(free, max_t(u64, size, __KS_RECORDER_LOOKAHEAD));
		hole = __ks_recorder_next_hole(buffer, shape, head, &offset, end, oldest);
		if (hole && offset < size) {
			if (!__ks_recorder_has_gap(buffer, shape, head, offset + hole, reach, size,
						   oldest))
				return __KS_ROOM_NONE;
			end = __ks_recorder_word(head, offset ?: hole, __KS_HEAD_SKIPPING);
			__ks_recorder_replace_head(buffer, head, end, false);
			return __KS_ROOM_LATER;
		}
		free = offset;
	}
	if (free >= size) {
		__ks_recorder_set_limit(buffer, __ks_recorder_advance(shape, head, free));
	} else if (shape.overwrite) {
		__ks_recorder_retire(buffer, shape, tail, used + size - shape.capacity);
	} else {
		/*
		 * Padding at the tail is free too, but no record may start there:
		 * the reader still needs its descriptor.
		 */
		return reach >= size && used != shape.ring ? __KS_ROOM_ONCE : __KS_ROOM_NONE;
	}
	return __KS_ROOM_LATER;
}

static noinline notrace __maybe_unused void
__ks_recorder_count_drop(struct __ks_recorder_buffer *buffer)
{
	/* ORDER drop: a reader that sees this drop sees the records before it. */
	smp_wmb();
	local_inc(&buffer->drops);
	__ks_recorder_notify(buffer, NULL);
}

/*
 * @shape is *@shared, with what the compiler knows of it. The parts have a length
 * that the buffer's records may have. @clock is optional.
 */
static __always_inline bool
__ks_recorder_append(struct __ks_recorder_buffer *buffer, struct __ks_recorder_shape shape,
		     const struct __ks_recorder_shape *shared, struct __ks_recorder_parts parts,
		     u64 *timestamp, u64 (*clock)(void))
{
	size_t length = parts.first_length + parts.second_length;
	u64 size = __ks_recorder_granules(shape, length), head, claimed, end, prefix;
	enum __ks_recorder_room room;
	u32 rewrites = 0;

	do {
		head = __ks_recorder_head(buffer);
		end = __ks_recorder_advance(shape, __ks_recorder_position(head), size);
		if (unlikely(__ks_recorder_state(head) != __KS_HEAD_IDLE ||
			     __ks_recorder_before(__ks_recorder_limit(buffer), end))) {
			room = __ks_recorder_make_room(buffer, shared, head, size);
			if (room == __KS_ROOM_LATER)
				continue;
			if (room == __KS_ROOM_NONE)
				break;
		}
		/* Read between the head and its claim, both rise with the position. */
		prefix = __ks_recorder_prefix(local_read(&buffer->drops), length);
		if (clock)
			*timestamp = clock();
		claimed = __ks_recorder_word(head, size, __KS_HEAD_CLAIMED);
		if (!__ks_recorder_replace_head(buffer, head, claimed, false))
			continue;
		if (shape.overwrite) {
			/* ORDER torn: a reader that copies any of this sees the tail's move. */
			smp_wmb();
		}
		__ks_recorder_put(buffer, shape, head, prefix, parts);
		if (__ks_recorder_replace_head(buffer, claimed, end, true) ||
		    __ks_recorder_commit_late(buffer, shared, head)) {
			__ks_recorder_notify(buffer, &end);
			return true;
		}
		rewrites++;
	} while (rewrites < __KS_RECORDER_REWRITES);
	__ks_recorder_count_drop(buffer);
	return false;
}

#endif /* _KSLOTS_RECORDER_WRITER_H */
