// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A recording as a capture's bytes, with each metric's records in the order of time. */

#include <linux/ktime.h>
#include <linux/string.h>
#include <linux/utsname.h>

#include "profiler.h"

/*
 * A wait's start is committed under a run-queue lock, before its end reads the
 * clock. So a drain that stops at a time already past never gives an end before
 * its start. The margin covers the clock, whose reads are not ordered with memory.
 */
static u64 a_moment_ago(void)
{
	return ktime_get_mono_fast_ns() - NSEC_PER_MSEC;
}

static size_t write_header(void *to, void *context)
{
	struct ks_recording *recording = context;
	struct ks_capture_header *header = to;

	*header = (struct ks_capture_header){
		.version = cpu_to_le32(KS_CAPTURE_VERSION),
		.cpus = cpu_to_le32(nr_cpu_ids),
		.started = cpu_to_le64(recording->started),
		.missing = cpu_to_le32(recording->missing),
		.resumed = cpu_to_le32(recording->drained),
	};
	memcpy(header->magic, KS_CAPTURE_MAGIC, sizeof(header->magic));
	strscpy_pad(header->release, init_utsname()->release, sizeof(header->release));
	recording->sent = 0;
	recording->finished = false;
	return sizeof(*header);
}

static size_t write_item(void *to, const struct ks_recorder_item *item, void *context)
{
	struct ks_recording *recording = context;
	struct ks_capture_record *records = to;
	size_t count = 0, i;

	if (item->lost)
		records[count++] = (struct ks_capture_record){
			.kind = KS_LOST,
			.metric = item->recorder,
			.count = cpu_to_le64(item->lost),
		};
	if (item->record)
		records[count++] = *(const struct ks_capture_record *)item->record;
	for (i = 0; i < count; i++) {
		cpu_to_le64s(&records[i].native_time);
		records[i].cpu = cpu_to_le16(item->cpu);
	}
	recording->sent += count;
	recording->drained = true;
	return count * sizeof(*records);
}

static size_t write_trailer(void *to, void *context)
{
	struct ks_recording *recording = context;
	struct ks_capture_record *last = to;

	*last = (struct ks_capture_record){
		.time = cpu_to_le64(recording->stopped),
		.kind = KS_FINISH,
		.flags = cpu_to_le32(recording->saw_sched_ext ? KS_SAW_SCHED_EXT : 0),
		.count = cpu_to_le64(recording->sent),
		.missed = cpu_to_le64(recording->missed),
	};
	recording->finished = true;
	return sizeof(*last);
}

int ks_stream_init(struct ks_recording *recording)
{
	static const struct ks_recorder_format format = {
		.header = write_header,
		.item = write_item,
		.trailer = write_trailer,
	};
	/* The reader wakes seldom, since one that chased the records would cause more. */
	struct ks_recorder_file_options options = {
		.watermark = ks_recorder_capacity(&recording->recorders[KS_IDLE_BALANCE]) / 2,
		.timeout = HZ,
		.until = a_moment_ago,
		.time_offset = offsetof(struct ks_capture_record, native_time),
		.format = &format,
		.context = recording,
	};

	return ks_recorder_file_init(&recording->stream, recording->recorders, KS_NR_METRICS,
				     &options, GFP_KERNEL);
}
