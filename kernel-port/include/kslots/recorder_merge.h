/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Draining all of a recorder's buffers in the order of time. Include <kslots/recorder.h>. */
#ifndef _KSLOTS_RECORDER_MERGE_H
#define _KSLOTS_RECORDER_MERGE_H

#ifndef _KSLOTS_RECORDER_H
#error "include <kslots/recorder.h>"
#endif

/* One CPU's next record, in a binary heap with the earliest on top. */
struct __ks_recorder_front {
	u64 time;
	u32 cpu;
	/* How many more records this CPU may give. */
	u32 budget;
};

struct __ks_recorder_merge {
	struct ks_recorder *rec;
	size_t time_offset;
	ks_recorder_visit_fn visit;
	void *context;
	struct __ks_recorder_front *heap;
	u32 len;
};

static inline bool
__ks_recorder_earlier(const struct __ks_recorder_front *a, const struct __ks_recorder_front *b)
{
	return a->time != b->time ? a->time < b->time : a->cpu < b->cpu;
}

/* Sinks the heap's entry @at to its place. */
static inline void __ks_recorder_sink(struct __ks_recorder_merge *merge, u32 at)
{
	struct __ks_recorder_front *heap = merge->heap, sinking = heap[at];
	u32 child;

	for (; (child = 2 * at + 1) < merge->len; at = child) {
		if (child + 1 < merge->len && __ks_recorder_earlier(&heap[child + 1], &heap[child]))
			child++;
		if (!__ks_recorder_earlier(&heap[child], &sinking))
			break;
		heap[at] = heap[child];
	}
	heap[at] = sinking;
}

static inline struct __ks_recorder_reader
__ks_recorder_reader_of(struct __ks_recorder_merge *merge, u32 cpu)
{
	return __ks_recorder_reader(merge->rec, cpu, merge->rec->shape.length);
}

/* Finds the next record of @front's CPU, if it has one. One that is too short has the time 0. */
static inline bool
__ks_recorder_refill(struct __ks_recorder_merge *merge, struct __ks_recorder_front *front)
{
	const void *record;

	if (!front->budget)
		return false;
	record = __ks_recorder_peek(__ks_recorder_reader_of(merge, front->cpu));
	if (!record)
		return false;
	front->budget--;
	front->time = 0;
	if (merge->time_offset + sizeof(front->time) <= ks_recorder_length(record))
		memcpy(&front->time, record + merge->time_offset, sizeof(front->time));
	return true;
}

/* Offers the losses of @cpu, and the record if it has one. */
static inline int __ks_recorder_pass_on(struct __ks_recorder_merge *merge, u32 cpu)
{
	struct __ks_recorder_reader reader = __ks_recorder_reader_of(merge, cpu);

	return __ks_recorder_offer(reader, cpu, reader.cursor->front, merge->visit, merge->context);
}

static inline int __ks_recorder_run_merge(struct __ks_recorder_merge *merge)
{
	struct __ks_recorder_front *front;
	unsigned int cpu, at;
	int stop = 0;

	for_each_possible_cpu(cpu) {
		front = &merge->heap[merge->len];
		front->cpu = cpu;
		front->budget = merge->rec->shape.capacity + 1;
		__ks_recorder_begin(__ks_recorder_reader_of(merge, cpu));
		if (__ks_recorder_refill(merge, front))
			merge->len++;
		else
			stop = __ks_recorder_pass_on(merge, cpu);
		if (stop)
			return stop;
	}
	for (at = merge->len / 2; at > 0; at--)
		__ks_recorder_sink(merge, at - 1);

	front = merge->heap;
	while (merge->len && !stop) {
		cpu = front->cpu;
		stop = __ks_recorder_pass_on(merge, cpu);
		if (!stop && !__ks_recorder_refill(merge, front)) {
			stop = __ks_recorder_pass_on(merge, cpu);
			*front = merge->heap[--merge->len];
		}
		__ks_recorder_sink(merge, 0);
		cond_resched();
	}
	return stop;
}

/**
 * ks_recorder_drain_merged - take the records of all CPUs, earliest first
 * @rec: the recorder, of either kind. Nobody else may be reading any of its buffers.
 * @time_offset: where in a record its time is, as a u64. A record that is too
 *	short for that comes as soon as it is its buffer's oldest.
 * @visit: called for each record, which is aligned to 8, and for losses that no
 *	record follows
 * @context: passed to @visit
 * @gfp: how to allocate 16 bytes a CPU, as for kvmalloc()
 *
 * Each CPU's order is kept, so the result is sorted if each buffer is: see
 * ks_recorder_write_timed(). Equal times go by CPU number. A CPU leaves the
 * merge when it runs dry, or has given one record more than it can hold. A
 * record costs O(log CPUs).
 *
 * While writers run, the next drain may begin earlier than this one ended. To
 * avoid that, have @visit stop at a time by which all writes had finished.
 *
 * Context: Process context. It may sleep, whatever @gfp says, and so may @visit.
 * Return: 0; what @visit returned, if it ended the drain; -EINVAL if the time
 * is inside no record; -ENOMEM.
 */
static inline __must_check int
ks_recorder_drain_merged(struct ks_recorder *rec, size_t time_offset, ks_recorder_visit_fn visit,
			 void *context, gfp_t gfp)
{
	struct __ks_recorder_merge merge = {
		.rec = rec,
		.time_offset = time_offset,
		.visit = visit,
		.context = context,
	};
	size_t size = rec->shape.max_length;
	int stop;

	if (size < sizeof(u64) || time_offset > size - sizeof(u64))
		return -EINVAL;
	merge.heap = kvzalloc_node(nr_cpu_ids * sizeof(*merge.heap), gfp, NUMA_NO_NODE);
	if (!merge.heap)
		return -ENOMEM;
	stop = __ks_recorder_run_merge(&merge);
	kvfree(merge.heap);
	return stop;
}

#endif /* _KSLOTS_RECORDER_MERGE_H */
