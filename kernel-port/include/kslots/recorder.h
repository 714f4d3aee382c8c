/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef _KSLOTS_RECORDER_H
#define _KSLOTS_RECORDER_H

#include <linux/cpumask.h>
#include <linux/errno.h>
#include <linux/gfp.h>
#include <linux/limits.h>
#include <linux/log2.h>
#include <linux/preempt.h>
#include <linux/sched.h>
#include <linux/slab.h>
#include <linux/smp.h>
#include <linux/topology.h>

#include "recorder_buffer.h"

/**
 * DOC: Recorder
 *
 * A buffer of fixed-size records for each CPU, written from inside the code
 * that is being measured.
 *
 * Contexts: a write works in any context, NMI and PREEMPT_RT included, nested
 * to any depth. It is inlined, and masks only preemption, for as long as the copy
 * takes. On x86-64 it takes no locked instruction.
 *
 * Readers: one at a time for each CPU's buffer, on any CPU. The caller sees to
 * that, with a mutex for instance.
 *
 * kslots' docs/recorder.md has the contract: whole records, their order, exact
 * losses, and what each call costs.
 */

/* The largest record, in bytes. */
#define KS_RECORDER_MAX_SIZE	65536U

/**
 * enum ks_recorder_mode - what a write to a full buffer does
 * @KS_RECORDER_DROP_NEWEST: it is dropped
 * @KS_RECORDER_OVERWRITE_OLDEST: it replaces the oldest record; but if that is
 *	still being written, it is dropped
 */
enum ks_recorder_mode {
	KS_RECORDER_DROP_NEWEST,
	KS_RECORDER_OVERWRITE_OLDEST,
};

/**
 * struct ks_recorder - per-CPU buffers of fixed-size records
 *
 * Every field is private, and none changes between init and destroy.
 */
struct ks_recorder {
	/* private: */
	struct __ks_recorder_buffer **buffers;
	struct __ks_recorder_shape shape;
};

/**
 * ks_recorder_destroy - free a recorder, with any records that it holds
 * @rec: the recorder. No call may be using it: unregister the writers first,
 *	and wait for them, as tracepoint_synchronize_unregister() does.
 *
 * Context: Any in which kvfree() may be called.
 */
static inline void ks_recorder_destroy(struct ks_recorder *rec)
{
	unsigned int cpu;

	for (cpu = 0; rec->buffers && cpu < nr_cpu_ids; cpu++) {
		if (rec->buffers[cpu])
			kvfree(rec->buffers[cpu]->allocation);
	}
	kvfree(rec->buffers);
	*rec = (struct ks_recorder){};
}

/* Makes @allocation, which is zeroed, an empty buffer. */
static inline struct __ks_recorder_buffer *
__ks_recorder_lay_out(void *allocation, struct __ks_recorder_shape shape)
{
	struct __ks_recorder_buffer *buffer = PTR_ALIGN(allocation, SMP_CACHE_BYTES);
	u64 first = __KS_RECORDER_FIRST_POSITION, position;

	*buffer = (struct __ks_recorder_buffer){
		.head = first,
		.drops = LOCAL_INIT(__KS_RECORDER_FIRST_DROPS),
		.cursor = { .next = first, .counted = __KS_RECORDER_FIRST_DROPS },
		.allocation = allocation,
	};
	for (position = first; position != first + shape.lap; position += __KS_RECORDER_STEP) {
		__ks_recorder_slot(buffer, shape, position)->stamp = position;
		/* There may be 2^24 slots, for each of thousands of CPUs. */
		if (position % (1024 * __KS_RECORDER_STEP) == 0)
			cond_resched();
	}
	return buffer;
}

/**
 * ks_recorder_init - make an empty buffer for each possible CPU
 * @rec: the recorder
 * @capacity: how many records each CPU holds; rounded up to a power of two
 * @size: a record's size in bytes
 * @mode: what a write to a full buffer does
 * @gfp: how to allocate, as for kvmalloc()
 *
 * Context: Process context. It may sleep, whatever @gfp says.
 * Return: 0; -EINVAL for a capacity of 0 or an unknown mode; -E2BIG past
 * KS_MAX_OBJECTS, KS_RECORDER_MAX_SIZE or KS_MAX_CPUS; -EOVERFLOW if one CPU's
 * buffer would reach 2 GiB; -ENOMEM. After an error nothing is allocated, and
 * destroying @rec is harmless.
 */
static inline __must_check int
ks_recorder_init(struct ks_recorder *rec, u32 capacity, size_t size, enum ks_recorder_mode mode,
		 gfp_t gfp)
{
	struct __ks_recorder_shape shape = {
		.size = size,
		.overwrite = mode == KS_RECORDER_OVERWRITE_OLDEST,
	};
	unsigned int cpu;
	void *allocation;
	size_t bytes;

	*rec = (struct ks_recorder){};
	if (!capacity || (!shape.overwrite && mode != KS_RECORDER_DROP_NEWEST))
		return -EINVAL;
	if (capacity > KS_MAX_OBJECTS || size > KS_RECORDER_MAX_SIZE || nr_cpu_ids > KS_MAX_CPUS)
		return -E2BIG;
	capacity = roundup_pow_of_two(capacity);
	shape.lap = capacity * __KS_RECORDER_STEP;
	/* kmalloc() aligns only some sizes, so take enough to align by hand. */
	bytes = sizeof(**rec->buffers) + SMP_CACHE_BYTES - 1 +
		ALIGN(capacity * __ks_recorder_pitch(size), SMP_CACHE_BYTES);
	/* Past INT_MAX, kvmalloc() warns and refuses. */
	if (bytes > INT_MAX)
		return -EOVERFLOW;

	rec->buffers = kvzalloc_node(nr_cpu_ids * sizeof(*rec->buffers), gfp, NUMA_NO_NODE);
	if (!rec->buffers)
		return -ENOMEM;
	for_each_possible_cpu(cpu) {
		allocation = kvzalloc_node(bytes, gfp, cpu_to_node(cpu));
		if (!allocation) {
			ks_recorder_destroy(rec);
			return -ENOMEM;
		}
		rec->buffers[cpu] = __ks_recorder_lay_out(allocation, shape);
	}
	rec->shape = shape;
	return 0;
}

/**
 * ks_recorder_capacity - how many records each CPU holds
 * @rec: the recorder
 *
 * Context: Any.
 * Return: the capacity, after rounding.
 */
static __always_inline u32 ks_recorder_capacity(const struct ks_recorder *rec)
{
	return rec->shape.lap / __KS_RECORDER_STEP;
}

/* The shape, with the caller's @size, which the compiler may know. */
static __always_inline struct __ks_recorder_shape
__ks_recorder_sized(const struct ks_recorder *rec, size_t size)
{
	struct __ks_recorder_shape shape = rec->shape;

	shape.size = size;
	return shape;
}

static __always_inline int
__ks_recorder_write(struct ks_recorder *rec, const void *record, size_t size, u64 *timestamp,
		    u64 (*clock)(void))
{
	struct __ks_recorder_shape shape = __ks_recorder_sized(rec, size);
	bool written;

	if (unlikely(size != rec->shape.size))
		return -EINVAL;
	preempt_disable_notrace();
	written = __ks_recorder_append(rec->buffers[raw_smp_processor_id()], shape, record,
				       timestamp, clock);
	preempt_enable_notrace();
	return written ? 0 : -ENOSPC;
}

/**
 * ks_recorder_write - copy a record into this CPU's buffer
 * @rec: the recorder
 * @record: the record. Its padding is copied too, so clear that if the record
 *	will reach user space.
 * @size: its size, as given to ks_recorder_init(). A constant is fastest.
 *
 * Context: Any.
 * Return: 0; -ENOSPC if the record was dropped, which the reader will be told;
 * -EINVAL for a wrong size, which is not counted.
 */
static __always_inline int
ks_recorder_write(struct ks_recorder *rec, const void *record, size_t size)
{
	return __ks_recorder_write(rec, record, size, NULL, NULL);
}

/**
 * ks_recorder_write_timed - write a record, with a time that is in order
 * @rec: the recorder
 * @record: as for ks_recorder_write()
 * @size: likewise
 * @timestamp: the member of @record that takes the time
 * @clock: a clock that works in the caller's context, such as local_clock. It is
 *	called with preemption off, and must not write to @rec. It takes no
 *	context, so that the kernel's own clocks fit.
 *
 * A time that is read before a write can be overtaken by an interrupt's record.
 * This reads it as the slot is claimed, and again if it was overtaken, so each
 * CPU's records are in the order of their times. A drop may leave it unread.
 *
 * Context: Any.
 * Return: as for ks_recorder_write().
 */
static __always_inline int
ks_recorder_write_timed(struct ks_recorder *rec, void *record, size_t size, u64 *timestamp,
			u64 (*clock)(void))
{
	return __ks_recorder_write(rec, record, size, timestamp, clock);
}

static __always_inline bool
__ks_recorder_is_readable(const struct ks_recorder *rec, unsigned int cpu, size_t size)
{
	return likely(size == rec->shape.size && cpu < nr_cpu_ids && rec->buffers[cpu]);
}

/**
 * ks_recorder_read - take the oldest record from one CPU's buffer
 * @rec: the recorder
 * @cpu: a possible CPU, online or not, whose buffer nobody else is reading
 * @record: where to copy the record. Unless 1 is returned, it holds rubbish.
 * @size: its size, as given to ks_recorder_init()
 * @lost: set to how many records were lost since the last read and before this
 *	record. It can be above 0 when there is no record, too.
 *
 * Writers may keep a buffer from ever being empty. A loop that stops at 0, or
 * after ks_recorder_capacity() + 1 reads, gets all that the buffer held.
 *
 * Context: Any.
 * Return: 1 for a record; 0 if there is none, or the oldest is still being
 * written, or writers overwrote it 32 times running; -EINVAL for a wrong CPU or size.
 */
static __always_inline __must_check int
ks_recorder_read(struct ks_recorder *rec, unsigned int cpu, void *record, size_t size, u64 *lost)
{
	struct __ks_recorder_shape shape = __ks_recorder_sized(rec, size);
	struct __ks_recorder_buffer *buffer;
	bool found;

	*lost = 0;
	if (!__ks_recorder_is_readable(rec, cpu, size))
		return -EINVAL;
	buffer = rec->buffers[cpu];
	found = __ks_recorder_peek(buffer, shape, &buffer->cursor, record);
	if (found)
		__ks_recorder_consume(buffer, shape, &buffer->cursor);
	*lost = buffer->cursor.lost;
	buffer->cursor.lost = 0;
	return found;
}

#include "recorder_drain.h"
#include "recorder_merge.h"

#endif /* _KSLOTS_RECORDER_H */
