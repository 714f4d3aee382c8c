// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A log that user space can read and poll. This runs as a self-test. */

#include <linux/debugfs.h>

#include <kslots/recorder_file.h>

#include "suite.h"

static struct ks_recorder messages;
static struct ks_recorder_file stream;
static struct dentry *entry;

KS_DEFINE_RECORDER_FOPS(log_fops);

int ks_recorder_example_file_init(void)
{
	int err = ks_recorder_init_bytes(&messages, 16384, KS_RECORDER_DROP_NEWEST, GFP_KERNEL) ?:
		  ks_recorder_file_init(&stream, &messages, 1, NULL, GFP_KERNEL);

	if (err)
		ks_recorder_destroy(&messages);
	else
		entry = debugfs_create_file("kslots-recorder-log", 0400, NULL, &stream, &log_fops);
	return err;
}

/* This works in any context. The file's reader is told of each message that is dropped. */
void ks_recorder_example_file_log(u64 level, const char *text)
{
	ks_recorder_write_parts(&messages, &level, sizeof(level), text, strlen(text));
}

/* Without this, a reader waits for more, as with a pipe. */
void ks_recorder_example_file_end(void)
{
	ks_recorder_file_end(&stream);
}

/* An open file holds the module, so by its exit there is none. */
void ks_recorder_example_file_exit(void)
{
	debugfs_remove(entry);
	ks_recorder_file_destroy(&stream);
	ks_recorder_destroy(&messages);
}
