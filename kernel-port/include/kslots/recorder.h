/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef _KSLOTS_RECORDER_H
#define _KSLOTS_RECORDER_H

#include <linux/align.h>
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

#include "limits.h"
#include "recorder_reader.h"
#include "recorder_writer.h"

/**
 * DOC: Recorder
 *
 * A buffer of records for each CPU, written from inside the code that is being
 * measured. They have one size, or any length.
 *
 * Contexts: a write works in any context, NMI and PREEMPT_RT included, nested
 * to any depth. It is inlined, and masks only preemption, for as long as the copy
 * takes. On x86-64 it takes no locked instruction, unless it is interrupted by
 * another write, wakes a reader, or overwrites a batch of records.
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
 * @KS_RECORDER_OVERWRITE_OLDEST: it replaces the oldest finished records
 */
enum ks_recorder_mode {
	KS_RECORDER_DROP_NEWEST,
	KS_RECORDER_OVERWRITE_OLDEST,
};

/**
 * struct ks_recorder - per-CPU buffers of records
 *
 * Every field is private, and none changes between init and destroy.
 */
struct ks_recorder {
	/* private: */
	struct __ks_recorder_buffer **buffers;
	struct __ks_recorder_shape shape;
	struct __ks_recorder_sleepers *sleepers;
};

/* What the capacity and a watermark count in, for each granule. */
static __always_inline u32 __ks_recorder_unit(const struct ks_recorder *rec)
{
	return __ks_recorder_is_fixed(rec->shape) ? 1 : __KS_RECORDER_GRANULE;
}

/**
 * ks_recorder_capacity - how much each CPU holds
 * @rec: the recorder
 *
 * Context: Any.
 * Return: the capacity after rounding, in records; or after
 * ks_recorder_init_bytes(), in bytes.
 */
static __always_inline u32 ks_recorder_capacity(const struct ks_recorder *rec)
{
	return rec->shape.capacity * __ks_recorder_unit(rec);
}

/**
 * ks_recorder_max_length - the length of the longest record
 * @rec: the recorder
 *
 * Context: Any.
 * Return: the size of each record; or after ks_recorder_init_bytes(),
 * KS_RECORDER_MAX_SIZE or what fills a buffer.
 */
static __always_inline u32 ks_recorder_max_length(const struct ks_recorder *rec)
{
	return rec->shape.max_length;
}

/* The shape, with the caller's @length, which the compiler may know. */
static __always_inline struct __ks_recorder_shape
__ks_recorder_sized(const struct ks_recorder *rec, u32 length)
{
	struct __ks_recorder_shape shape = rec->shape;

	shape.length = length;
	return shape;
}

static __always_inline int
__ks_recorder_write(struct ks_recorder *rec, bool is_fixed, struct __ks_recorder_parts parts,
		    u64 *timestamp, u64 (*clock)(void))
{
	struct __ks_recorder_shape shape =
		__ks_recorder_sized(rec, is_fixed ? parts.first_length : __KS_RECORDER_ANY_LENGTH);
	struct __ks_recorder_buffer *buffer;
	int err = 0;

	preempt_disable_notrace();
	buffer = rec->buffers[raw_smp_processor_id()];
	if (unlikely(shape.length != rec->shape.length ||
		     (is_fixed && parts.first_length > KS_RECORDER_MAX_SIZE)))
		err = -EINVAL;
	else if (unlikely(!is_fixed &&
			  (parts.first_length > shape.max_length ||
			   parts.second_length > shape.max_length - parts.first_length)))
		err = -EMSGSIZE;
	if (err)
		__ks_recorder_count_drop(buffer);
	else if (!__ks_recorder_append(buffer, shape, &rec->shape, parts, timestamp, clock))
		err = -ENOSPC;
	preempt_enable_notrace();
	return err;
}

/**
 * ks_recorder_write - copy a record into this CPU's buffer
 * @rec: the recorder
 * @record: the record. Its padding is copied too, so clear that if the record
 *	will reach user space.
 * @size: its size, as given to ks_recorder_init(). A constant is fastest.
 *
 * Context: Any.
 * Return: 0; -ENOSPC if there was no room; -EINVAL for a wrong size, or a recorder
 * of any length. Either way the record is counted as lost.
 */
static __always_inline int
ks_recorder_write(struct ks_recorder *rec, const void *record, size_t size)
{
	struct __ks_recorder_parts parts = { record, size, NULL, 0 };

	return __ks_recorder_write(rec, true, parts, NULL, NULL);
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
	struct __ks_recorder_parts parts = { record, size, NULL, 0 };

	return __ks_recorder_write(rec, true, parts, timestamp, clock);
}

/**
 * ks_recorder_write_parts - copy a header and a payload in, as one record
 * @rec: a recorder from ks_recorder_init_bytes()
 * @header: the first part, or NULL if that is empty
 * @header_length: its length. A constant is fastest.
 * @payload: the second part, or NULL if that is empty
 * @payload_length: its length
 *
 * Context: Any.
 * Return: 0; -ENOSPC if there was no room; -EMSGSIZE past ks_recorder_max_length();
 * -EINVAL for a recorder of one size. In each case the record is counted as lost.
 */
static __always_inline int
ks_recorder_write_parts(struct ks_recorder *rec, const void *header, size_t header_length,
			const void *payload, size_t payload_length)
{
	struct __ks_recorder_parts parts = { header, header_length, payload, payload_length };

	return __ks_recorder_write(rec, false, parts, NULL, NULL);
}

/**
 * ks_recorder_write_parts_timed - the same, with a time that is in order
 * @rec: as for ks_recorder_write_parts()
 * @header: likewise
 * @header_length: likewise
 * @payload: likewise
 * @payload_length: likewise
 * @timestamp: the member of @header that takes the time
 * @clock: as for ks_recorder_write_timed()
 *
 * Context: Any.
 * Return: as for ks_recorder_write_parts().
 */
static __always_inline int
ks_recorder_write_parts_timed(struct ks_recorder *rec, void *header, size_t header_length,
			      const void *payload, size_t payload_length, u64 *timestamp,
			      u64 (*clock)(void))
{
	struct __ks_recorder_parts parts = { header, header_length, payload, payload_length };

	return __ks_recorder_write(rec, false, parts, timestamp, clock);
}

#include "recorder_init.h"
#include "recorder_drain.h"
#include "recorder_merge.h"
#include "recorder_wait.h"

#endif /* _KSLOTS_RECORDER_H */
