/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The bytes of a recorder's file. Include <kslots/recorder_file.h>. */
#ifndef _KSLOTS_RECORDER_FORMAT_H
#define _KSLOTS_RECORDER_FORMAT_H

#include <linux/align.h>
#include <linux/cpumask.h>
#include <linux/string.h>
#include <linux/types.h>

#define KS_RECORDER_FILE_MAGIC		"ksrecord"
#define KS_RECORDER_FILE_VERSION	1

/**
 * struct ks_recorder_file_header - the start of a file in the default format
 * @magic: KS_RECORDER_FILE_MAGIC, with no NUL
 * @version: KS_RECORDER_FILE_VERSION. Like all numbers here, it has the CPU's byte order.
 * @cpus: the highest possible CPU number, plus one
 */
struct ks_recorder_file_header {
	char magic[8];
	u32 version;
	u32 cpus;
};

/**
 * struct ks_recorder_frame - what comes before each record in the default format
 * @lost: how many records this buffer lost just before
 * @length: the record's length. Zeroes pad the record to a multiple of 8.
 * @cpu: whose buffer it was in
 * @recorder: the index of its recorder
 * @has_record: 1, or 0 if no record follows the losses
 */
struct ks_recorder_frame {
	u64 lost;
	u32 length;
	u16 cpu;
	u8 recorder;
	u8 has_record;
};

/**
 * struct ks_recorder_item - a record, losses, or both
 * @recorder: the index of the recorder
 * @cpu: whose buffer this is from
 * @lost: how many records that buffer lost just before
 * @record: aligned to 8; or NULL if no record follows the losses
 * @length: the record's length
 */
struct ks_recorder_item {
	unsigned int recorder;
	unsigned int cpu;
	u64 lost;
	const void *record;
	size_t length;
};

/* What a format may write at once, beyond the length of the longest record. */
#define KS_RECORDER_FORMAT_ROOM	512U

/**
 * struct ks_recorder_format - a format of your own
 * @header: if not NULL, what comes first each time that the file is opened
 * @item: what stands for one item. If the file is closed before that has been read,
 *	the item comes again after the next header.
 * @trailer: if not NULL, what comes last, after ks_recorder_file_end()
 *
 * Each writes bytes at its first argument, which is aligned to 8, and returns how
 * many: up to KS_RECORDER_FORMAT_ROOM more than the longest record. They are
 * called one at a time, and may sleep.
 */
struct ks_recorder_format {
	size_t (*header)(void *to, void *context);
	size_t (*item)(void *to, const struct ks_recorder_item *item, void *context);
	size_t (*trailer)(void *to, void *context);
};

static inline size_t __ks_recorder_write_header(void *to, void *context)
{
	struct ks_recorder_file_header *header = to;

	memcpy(header->magic, KS_RECORDER_FILE_MAGIC, sizeof(header->magic));
	header->version = KS_RECORDER_FILE_VERSION;
	header->cpus = nr_cpu_ids;
	return sizeof(*header);
}

static inline size_t
__ks_recorder_write_frame(void *to, const struct ks_recorder_item *item, void *context)
{
	size_t padded = ALIGN(item->length, sizeof(u64));
	struct ks_recorder_frame *frame = to;

	*frame = (struct ks_recorder_frame){
		.lost = item->lost,
		.length = item->length,
		.cpu = item->cpu,
		.recorder = item->recorder,
		.has_record = !!item->record,
	};
	if (item->record)
		memcpy_and_pad(to + sizeof(*frame), padded, item->record, item->length, 0);
	return sizeof(*frame) + padded;
}

static inline const struct ks_recorder_format *__ks_recorder_frames(void)
{
	static const struct ks_recorder_format frames = {
		.header = __ks_recorder_write_header,
		.item = __ks_recorder_write_frame,
	};

	return &frames;
}

#endif /* _KSLOTS_RECORDER_FORMAT_H */
