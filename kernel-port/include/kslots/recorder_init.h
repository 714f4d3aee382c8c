/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Making and freeing a recorder. Include <kslots/recorder.h>. */
#ifndef _KSLOTS_RECORDER_INIT_H
#define _KSLOTS_RECORDER_INIT_H

#ifndef _KSLOTS_RECORDER_H
#error "include <kslots/recorder.h>"
#endif

#define __KS_RECORDER_MOST_SPARE	256U

/**
 * ks_recorder_destroy - free a recorder, with any records that it holds
 * @rec: the recorder. No call may be using it: unregister the writers first,
 *	and wait for them, as tracepoint_synchronize_unregister() does.
 *
 * Context: Any in which kvfree() may be called. If a reader has ever waited for
 * @rec, process context; it then sleeps for up to an RCU grace period.
 */
static inline void ks_recorder_destroy(struct ks_recorder *rec)
{
	unsigned int cpu;

	if (rec->sleepers)
		__ks_recorder_sleepers_destroy(rec->sleepers);
	for (cpu = 0; rec->buffers && cpu < nr_cpu_ids; cpu++) {
		if (rec->buffers[cpu])
			kvfree(rec->buffers[cpu]->allocation);
	}
	kvfree(rec->buffers);
	*rec = (struct ks_recorder){};
}

/* The words of a ring with its overhang. */
static inline size_t __ks_recorder_ring_words(struct __ks_recorder_shape shape)
{
	return (shape.ring + __ks_recorder_granules(shape, shape.max_length) - 1) *
	       __ks_recorder_granule(shape);
}

/* Makes @allocation, which is zeroed, an empty buffer. */
static inline struct __ks_recorder_buffer *
__ks_recorder_lay_out(void *allocation, struct __ks_recorder_shape shape, struct irq_work *wake)
{
	struct __ks_recorder_buffer *buffer = PTR_ALIGN(allocation, SMP_CACHE_BYTES);
	/* The last granule before positions wrap. */
	u64 first = (~(u64)shape.mask | (shape.ring - 1)) << __KS_RECORDER_POSITION_SHIFT;

	buffer->head = first;
	buffer->limit = __ks_recorder_advance(shape, first, shape.ring);
	buffer->drops = (local_t)LOCAL_INIT(__KS_RECORDER_FIRST_COUNT);
	buffer->descriptors = buffer->ring + __ks_recorder_ring_words(shape);
	buffer->wake = wake;
	buffer->allocation = allocation;
	buffer->tail = __ks_recorder_tail_word(first, __KS_RECORDER_FIRST_COUNT);
	buffer->overwritten = __KS_RECORDER_FIRST_COUNT;
	buffer->told = __KS_RECORDER_FIRST_COUNT;
	buffer->copy = buffer->descriptors + shape.ring;
	buffer->cursor = (struct __ks_recorder_cursor){
		.tail = buffer->tail,
		.head = first,
		.drops = __KS_RECORDER_FIRST_COUNT,
		.overwritten = __KS_RECORDER_FIRST_COUNT,
	};
	return buffer;
}

/* @shape has its capacity and its lengths. */
static inline int __ks_recorder_init(struct ks_recorder *rec, struct __ks_recorder_shape shape,
				     enum ks_recorder_mode mode, gfp_t gfp)
{
	/* The sleepers follow the table of buffers, off the lines that writers read. */
	size_t table = nr_cpu_ids * sizeof(*rec->buffers) + SMP_CACHE_BYTES, bytes;
	unsigned int cpu;
	void *allocation;

	shape.overwrite = mode == KS_RECORDER_OVERWRITE_OLDEST;
	if (!shape.overwrite && mode != KS_RECORDER_DROP_NEWEST)
		return -EINVAL;
	if (nr_cpu_ids > KS_MAX_CPUS)
		return -E2BIG;
	shape.ring = shape.capacity;
	if (shape.overwrite)
		shape.ring += min(shape.capacity / 8, __KS_RECORDER_MOST_SPARE);
	shape.mask = 2 * roundup_pow_of_two(shape.ring) - 1;
	bytes = (__ks_recorder_ring_words(shape) + shape.ring) * sizeof(u64);
	if (shape.overwrite)
		bytes += sizeof(u64) + shape.max_length;
	/* kmalloc() aligns only some sizes, so take enough to align by hand. */
	bytes = sizeof(**rec->buffers) + SMP_CACHE_BYTES - 1 + ALIGN(bytes, SMP_CACHE_BYTES);
	/* Past INT_MAX, kvmalloc() warns and refuses. */
	if (bytes > INT_MAX)
		return -EOVERFLOW;

	rec->buffers = kvzalloc_node(table + sizeof(*rec->sleepers), gfp, NUMA_NO_NODE);
	if (!rec->buffers)
		return -ENOMEM;
	rec->sleepers = (void *)rec->buffers + table;
	__ks_recorder_sleepers_init(rec->sleepers);
	for_each_possible_cpu(cpu) {
		allocation = kvzalloc_node(bytes, gfp, cpu_to_node(cpu));
		if (!allocation) {
			ks_recorder_destroy(rec);
			return -ENOMEM;
		}
		rec->buffers[cpu] = __ks_recorder_lay_out(allocation, shape, &rec->sleepers->wake);
		cond_resched();
	}
	rec->shape = shape;
	return 0;
}

/**
 * ks_recorder_init - make an empty buffer for each possible CPU, for records of one size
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
	struct __ks_recorder_shape shape = { .length = size, .max_length = size };

	*rec = (struct ks_recorder){};
	if (!capacity)
		return -EINVAL;
	if (capacity > KS_MAX_OBJECTS || size > KS_RECORDER_MAX_SIZE)
		return -E2BIG;
	shape.capacity = roundup_pow_of_two(capacity);
	return __ks_recorder_init(rec, shape, mode, gfp);
}

/**
 * ks_recorder_init_bytes - the same, for records of any length
 * @rec: the recorder
 * @bytes: how many bytes each CPU holds; rounded up to 32. A record takes 8 more
 *	than its length, rounded up to 32.
 * @mode: what a write to a full buffer does
 * @gfp: how to allocate, as for kvmalloc()
 *
 * Context: As for ks_recorder_init().
 * Return: likewise, with -E2BIG past 512 MiB.
 */
static inline __must_check int
ks_recorder_init_bytes(struct ks_recorder *rec, size_t bytes, enum ks_recorder_mode mode, gfp_t gfp)
{
	struct __ks_recorder_shape shape = { .length = __KS_RECORDER_ANY_LENGTH };

	*rec = (struct ks_recorder){};
	if (!bytes)
		return -EINVAL;
	if (bytes > (size_t)KS_MAX_OBJECTS * __KS_RECORDER_GRANULE)
		return -E2BIG;
	bytes = ALIGN(bytes, __KS_RECORDER_GRANULE);
	shape.capacity = bytes / __KS_RECORDER_GRANULE;
	shape.max_length = min_t(size_t, bytes - sizeof(u64), KS_RECORDER_MAX_SIZE);
	return __ks_recorder_init(rec, shape, mode, gfp);
}

#endif /* _KSLOTS_RECORDER_INIT_H */
