// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Turns a recording into a capture's bytes, with each metric's records in the order of time. */

#include <linux/ktime.h>
#include <linux/string.h>
#include <linux/utsname.h>

#include "profiler.h"

/*
 * A wait's start is committed under a run-queue lock, before its end reads the
 * clock. So a drain that stops at a time already past never gives an end before
 * its start. The margin covers the clock, whose reads are not ordered with memory.
 */
#define MARGIN_NS	NSEC_PER_MSEC

/* Why a drain ends early. */
enum { FULL = 1, TOO_RECENT };

struct drain {
	struct ks_stream *stream;
	enum ks_metric metric;
	u64 until;
};

static bool has_room(const struct ks_stream *stream, size_t records)
{
	return stream->length + records * sizeof(struct ks_capture_record) <= sizeof(stream->bytes);
}

static void append(struct ks_stream *stream, unsigned int cpu, struct ks_capture_record record)
{
	u64 time = record.native_time;

	record.time = cpu_to_le64(time);
	record.cpu = cpu_to_le16(cpu);
	memcpy(stream->bytes + stream->length, &record, sizeof(record));
	stream->length += sizeof(record);
	stream->records++;
	stream->recording->drained = true;
}

static int visit(unsigned int cpu, const void *data, u64 lost, void *context)
{
	const struct ks_capture_record *record = data;
	struct drain *drain = context;

	if (record && record->native_time > drain->until)
		return TOO_RECENT;
	if (!has_room(drain->stream, 2))
		return FULL;
	if (lost) {
		struct ks_capture_record loss = {
			.kind = KS_LOST,
			.metric = drain->metric,
			.count = cpu_to_le64(lost),
		};

		append(drain->stream, cpu, loss);
	}
	if (record)
		append(drain->stream, cpu, *record);
	return 0;
}

void ks_stream_begin(struct ks_stream *stream, struct ks_recording *recording)
{
	struct ks_capture_header header = {
		.version = cpu_to_le32(KS_CAPTURE_VERSION),
		.cpus = cpu_to_le32(nr_cpu_ids),
		.started = cpu_to_le64(recording->started),
		.missing = cpu_to_le32(recording->missing),
		.resumed = cpu_to_le32(recording->drained),
	};

	memcpy(header.magic, KS_CAPTURE_MAGIC, sizeof(header.magic));
	strscpy_pad(header.release, init_utsname()->release, sizeof(header.release));
	memcpy(stream->bytes, &header, sizeof(header));
	stream->length = sizeof(header);
	stream->recording = recording;
}

static void finish(struct ks_stream *stream)
{
	struct ks_capture_record last = {
		.native_time = stream->recording->stopped,
		.kind = KS_FINISH,
		.count = cpu_to_le64(stream->records),
		.missed = cpu_to_le64(stream->recording->missed),
	};

	append(stream, 0, last);
	stream->finished = true;
}

int ks_stream_fill(struct ks_stream *stream, bool stopped)
{
	struct drain drain = {
		.stream = stream,
		.until = stopped ? U64_MAX : ktime_get_mono_fast_ns() - MARGIN_NS,
	};
	int tried, result;

	stream->length = 0;
	stream->caught_up = false;
	for (tried = 0; tried < KS_NR_METRICS; tried++) {
		/* They take turns, or a slow reader would never get past the first. */
		drain.metric = stream->next_metric;
		stream->next_metric = (drain.metric + 1) % KS_NR_METRICS;
		result = ks_recorder_drain_merged(&stream->recording->recorders[drain.metric],
						  offsetof(struct ks_capture_record, native_time),
						  visit, &drain, GFP_KERNEL);
		if (result == FULL)
			return 0;
		if (result < 0)
			return result;
	}
	if (!stopped)
		stream->caught_up = true;
	else if (has_room(stream, 1))
		finish(stream);
	return 0;
}
