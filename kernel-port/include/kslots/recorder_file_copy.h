/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* One read of a recorder's file, under its lock. Include <kslots/recorder_file.h>. */
#ifndef _KSLOTS_RECORDER_FILE_COPY_H
#define _KSLOTS_RECORDER_FILE_COPY_H

#ifndef _KSLOTS_RECORDER_FILE_H
#error "include <kslots/recorder_file.h>"
#endif

struct __ks_recorder_copy {
	struct ks_recorder_file *stream;
	char __user *to;
	size_t room, copied;
	/* Which recorder is being drained, and up to what time. */
	unsigned int recorder;
	u64 until;
	/* A record was held back for its time. */
	bool was_early;
};

/* Why a drain stops, besides an error. */
enum { __KS_RECORDER_COPY_FULL = 1, __KS_RECORDER_COPY_EARLY };

/* Copies out what it can of the stream's bytes. Returns 0 if that was all of them. */
static inline int __ks_recorder_flush(struct __ks_recorder_copy *copy)
{
	struct ks_recorder_file *stream = copy->stream;
	size_t wanted = min(stream->length - stream->sent, copy->room - copy->copied);
	size_t left = copy_to_user(copy->to + copy->copied, stream->bytes + stream->sent, wanted);

	copy->copied += wanted - left;
	stream->sent += wanted - left;
	if (left)
		return -EFAULT;
	return stream->sent < stream->length ? __KS_RECORDER_COPY_FULL : 0;
}

/* A ks_recorder_visit_fn. */
static inline int __ks_recorder_send(unsigned int cpu, const void *record, u64 lost, void *context)
{
	struct __ks_recorder_copy *copy = context;
	struct ks_recorder_file *stream = copy->stream;
	const struct ks_recorder_file_options *options = &stream->options;
	struct ks_recorder_item item = {
		.recorder = copy->recorder,
		.cpu = cpu,
		.lost = lost,
		.record = record,
		.length = record ? ks_recorder_length(record) : 0,
	};
	u64 time;
	int stop;

	if (options->until && options->time_offset + sizeof(time) <= item.length) {
		memcpy(&time, record + options->time_offset, sizeof(time));
		if (time > copy->until)
			return __KS_RECORDER_COPY_EARLY;
	}
	stream->length = options->format->item(stream->bytes, &item, options->context);
	stream->sent = 0;
	stop = __ks_recorder_flush(copy);
	if (stop) {
		stream->held = &stream->recorders[copy->recorder];
		stream->held_cpu = cpu;
	}
	return stop;
}

/* Sends each CPU's records in turn. */
static inline int
__ks_recorder_send_by_cpu(struct __ks_recorder_copy *copy, struct ks_recorder *rec)
{
	unsigned int *next = &copy->stream->sources[copy->recorder].next_cpu;
	unsigned int turn, cpu, budget;
	const void *record;
	u64 lost;
	int stop;

	for (turn = 0; turn < nr_cpu_ids; turn++) {
		cpu = *next;
		*next = (cpu + 1) % nr_cpu_ids;
		budget = rec->shape.capacity + 1;
		do {
			record = ks_recorder_peek(rec, cpu, &lost);
			stop = record || lost ? __ks_recorder_send(cpu, record, lost, copy) : 0;
			if (stop)
				return stop;
			ks_recorder_consume(rec, cpu);
			cond_resched();
		} while (record && budget--);
	}
	return 0;
}

/* Returns 0 once every recorder has been drained, but for records that are too recent. */
static inline int __ks_recorder_send_all(struct __ks_recorder_copy *copy)
{
	struct ks_recorder_file *stream = copy->stream;
	struct ks_recorder *rec;
	unsigned int turn;
	int stop;

	for (turn = 0; turn < stream->count; turn++) {
		copy->recorder = stream->next_recorder;
		rec = &stream->recorders[copy->recorder];
		if (stream->options.until)
			stop = ks_recorder_drain_merged(rec, stream->options.time_offset,
							__ks_recorder_send, copy, GFP_KERNEL);
		else
			stop = __ks_recorder_send_by_cpu(copy, rec);
		stream->next_recorder = (copy->recorder + 1) % stream->count;
		if (stop == __KS_RECORDER_COPY_EARLY)
			copy->was_early = true;
		else if (stop)
			return stop;
	}
	return 0;
}

/* Goes on until the user's buffer is full, or nothing is ready. */
static inline int __ks_recorder_advance_file(struct __ks_recorder_copy *copy)
{
	struct ks_recorder_file *stream = copy->stream;
	const struct ks_recorder_file_options *options = &stream->options;
	/* Asked first, so that the drain below misses nothing from before the end. */
	bool has_ended = try_wait_for_completion(&stream->ended);
	int stop = __ks_recorder_flush(copy);

	if (stop || stream->is_finished)
		return stop;
	if (stream->held)
		ks_recorder_consume(stream->held, stream->held_cpu);
	stream->held = NULL;

	copy->until = options->until && !has_ended ? options->until() : U64_MAX;
	stop = __ks_recorder_send_all(copy);
	if (stop || !has_ended)
		return stop;

	stream->is_finished = true;
	if (options->format->trailer) {
		stream->length = options->format->trailer(stream->bytes, options->context);
		stream->sent = 0;
	}
	return __ks_recorder_flush(copy);
}

/* Returns what a read with O_NONBLOCK does. */
static inline ssize_t __ks_recorder_copy_out(struct __ks_recorder_copy *copy)
{
	struct ks_recorder_file *stream = copy->stream;
	int stop;

	copy->was_early = false;
	stop = __ks_recorder_advance_file(copy);
	WRITE_ONCE(stream->has_bytes, stream->sent < stream->length);
	if (copy->copied)
		return copy->copied;
	if (stop < 0)
		return stop;
	return stream->is_finished ? 0 : -EAGAIN;
}

#endif /* _KSLOTS_RECORDER_FILE_COPY_H */
