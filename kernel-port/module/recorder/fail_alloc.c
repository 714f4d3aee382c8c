// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The recorder, short of memory. */

#include "harness/fail_alloc.h"

#include <kslots/recorder_file.h>

#include "suite.h"

static int count_record(unsigned int cpu, const void *record, u64 lost, void *context)
{
	*(int *)context += !!record;
	return 0;
}

static int merge(struct ks_test *t)
{
	struct ks_recorder rec;
	int err, records = 0;
	u64 time = 1;

	err = ks_recorder_init(&rec, 4, sizeof(time), KS_RECORDER_DROP_NEWEST, GFP_KERNEL);
	if (!err) {
		KS_EXPECT_EQ(t, ks_recorder_write(&rec, &time, sizeof(time)), 0);
		err = ks_recorder_drain_merged(&rec, 0, count_record, &records, GFP_KERNEL);
		/* A drain that failed has left the record for the next. */
		KS_EXPECT_EQ(t, records, !err);
		if (err)
			KS_EXPECT(t, !ks_recorder_drain_merged(&rec, 0, count_record, &records,
							       GFP_KERNEL));
		KS_EXPECT_EQ(t, records, 1);
	}
	ks_recorder_destroy(&rec);
	return err;
}

static int make_file(void)
{
	struct ks_recorder_file stream = {};
	struct ks_recorder rec;
	int err;

	err = ks_recorder_init_bytes(&rec, 256, KS_RECORDER_OVERWRITE_OLDEST, GFP_KERNEL) ?:
	      ks_recorder_file_init(&stream, &rec, 1, NULL, GFP_KERNEL);
	ks_recorder_file_destroy(&stream);
	ks_recorder_destroy(&rec);
	return err;
}

static int scenario(struct ks_test *t)
{
	return merge(t) ?: make_file();
}

void ks_recorder_fail_alloc(struct ks_test *t)
{
	ks_fail_alloc(t, scenario);
}
