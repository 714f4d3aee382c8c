/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The tail, which the reader moves; and so do writers, when they overwrite.
 * Internal: include <kslots/recorder.h>.
 */
#ifndef _KSLOTS_RECORDER_TAIL_H
#define _KSLOTS_RECORDER_TAIL_H

#include "recorder_descriptors.h"

static __always_inline u64 __ks_recorder_tail(struct __ks_recorder_buffer *buffer)
{
	/*
	 * ORDER reuse: the records before the tail are done with, and its holes
	 * are marked.
	 * ENOUGH (rmb): a writer acquires the head again before it stores.
	 */
	return smp_load_acquire(&buffer->tail);
}

/* False if a writer has moved it from @old. */
static __always_inline bool
__ks_recorder_move_tail(struct __ks_recorder_buffer *buffer, struct __ks_recorder_shape shape,
			u64 old, u64 new)
{
	/*
	 * ORDER reuse: releases the marks on holes, the head that was seen, and
	 * the count.
	 * ENOUGH (wmb): a CPU that did not store one of those has no need of it.
	 */
	if (shape.overwrite)
		return cmpxchg64_release(&buffer->tail, old, new) == old;
	/* ORDER reuse: the record is read before the next lap writes over it. */
	smp_store_release(&buffer->tail, new);
	return true;
}

/* The count of overwritten records as it is @stored, and as of @tail. False if that has moved. */
static __always_inline bool
__ks_recorder_overwritten(struct __ks_recorder_buffer *buffer, u64 tail, u64 *stored, u64 *count)
{
	/*
	 * ORDER count: if the count is of a later tail, the next load shows that.
	 * ENOUGH (rmb): that load is all that it orders.
	 */
	*stored = smp_load_acquire(&buffer->overwritten);
	*count = *stored + (u16)(tail - *stored);
	return READ_ONCE(buffer->tail) == tail;
}

static __always_inline u64
__ks_recorder_size_at(struct __ks_recorder_buffer *buffer, struct __ks_recorder_shape shape,
		      u64 position)
{
	u64 prefix;

	if (__ks_recorder_is_fixed(shape))
		return 1;
	prefix = READ_ONCE(*__ks_recorder_start_of(buffer, shape, position));
	return __ks_recorder_granules(shape, __ks_recorder_length_in(shape, prefix));
}

/*
 * Tries to move @tail on by @size or more, and counts the records there as
 * overwritten. That is not past the last head that the caller loaded, after @tail.
 *
 * The count moves in the same step, so a caller that stalls loses track of nothing.
 */
static noinline notrace __maybe_unused void
__ks_recorder_retire(struct __ks_recorder_buffer *buffer, struct __ks_recorder_shape shape,
		     u64 tail, u64 size)
{
	u64 position = __ks_recorder_position(tail), stored, count, goal;
	bool has_descriptors;

	if (!__ks_recorder_overwritten(buffer, tail, &stored, &count))
		return;
	/*
	 * ORDER count: releases the tail that it is of. Whoever got here first
	 * stored no less.
	 * ENOUGH (wmb): of the two CPUs, the other has seen a tail that it stored.
	 */
	if (stored != count)
		(void)cmpxchg64_release(&buffer->overwritten, stored, count);
	has_descriptors = __ks_recorder_has_descriptors(buffer);
	size = min_t(u64, size, shape.ring);
	goal = __ks_recorder_advance(shape, position, size);
	if (__ks_recorder_is_fixed(shape) && !has_descriptors) {
		position = goal;
		count += size;
	}
	while (__ks_recorder_before(position, goal)) {
		size = has_descriptors ? __ks_recorder_step_over(buffer, shape, position) : 0;
		if (!size) {
			size = __ks_recorder_size_at(buffer, shape, position);
			count++;
		}
		position = __ks_recorder_advance(shape, position, size);
	}
	__ks_recorder_move_tail(buffer, shape, tail, __ks_recorder_tail_word(position, count));
}

#endif /* _KSLOTS_RECORDER_TAIL_H */
