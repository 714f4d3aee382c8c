// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The scheduler latency profiler's two files, and the life of a recording. */
#define pr_fmt(format) KBUILD_MODNAME ": " format

#include <linux/debugfs.h>
#include <linux/fs.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/mutex.h>
#include <linux/seq_file.h>
#include <linux/uaccess.h>

#include "profiler.h"

#define MIN_RECORDS	16
#define MAX_RECORDS	KS_MAX_OBJECTS
/* Each kind of balancing gets this many times less room than waits. */
#define BALANCE_SHARE	4

static unsigned int records = 32768;

static int set_records(const char *text, const struct kernel_param *param)
{
	return param_set_uint_minmax(text, param, MIN_RECORDS, MAX_RECORDS);
}

static const struct kernel_param_ops records_ops = { .set = set_records, .get = param_get_uint };
module_param_cb(records, &records_ops, &records, 0644);
MODULE_PARM_DESC(records, "Records of waits that each CPU buffers, 16 to 16777216 (default: 32768)");

/* Guards the three below. While there is a reader, the recording stays. */
static DEFINE_MUTEX(lock);
static enum { EMPTY, RECORDING, STOPPED } state;
static struct ks_recording recording;
static bool has_reader;

static struct dentry *directory;

static void discard(void)
{
	enum ks_metric metric;

	ks_recorder_file_destroy(&recording.stream);
	for (metric = 0; metric < KS_NR_METRICS; metric++)
		ks_recorder_destroy(&recording.recorders[metric]);
	memset(&recording, 0, sizeof(recording));
	state = EMPTY;
}

static int allocate(void)
{
	u32 capacity = roundup_pow_of_two(READ_ONCE(records));
	/* The recorder adds 16 bytes to a record. */
	u64 bytes = (u64)(capacity + 2 * capacity / BALANCE_SHARE) * num_possible_cpus() *
		    (sizeof(struct ks_capture_record) + 16);
	enum ks_metric metric;
	int error = 0;

	/* Refuse, and do not leave it to the OOM killer. */
	if (bytes >> PAGE_SHIFT > si_mem_available() / 2) {
		pr_err("the buffers need %llu MiB, over half of the available memory: lower records=\n",
		       bytes >> 20);
		return -ENOMEM;
	}
	for (metric = 0; metric < KS_NR_METRICS && !error; metric++)
		error = ks_recorder_init(&recording.recorders[metric],
					 metric == KS_WAIT ? capacity : capacity / BALANCE_SHARE,
					 sizeof(struct ks_capture_record), KS_RECORDER_DROP_NEWEST,
					 GFP_KERNEL);
	return error;
}

static int start(void)
{
	int error;

	if (state == RECORDING || has_reader)
		return -EBUSY;
	discard();
	error = allocate() ?: ks_stream_init(&recording) ?: ks_hooks_attach(&recording);
	if (error)
		discard();
	else
		state = RECORDING;
	return error;
}

static void stop(void)
{
	if (state == RECORDING) {
		ks_hooks_detach(&recording);
		ks_recorder_file_end(&recording.stream);
		state = STOPPED;
	}
}

static ssize_t control_write(struct file *file, const char __user *from, size_t length, loff_t *pos)
{
	char command[8] = {};
	int error = 0;

	if (length >= sizeof(command))
		return -EINVAL;
	if (copy_from_user(command, from, length))
		return -EFAULT;
	mutex_lock(&lock);
	if (sysfs_streq(command, "start"))
		error = start();
	else if (sysfs_streq(command, "stop"))
		stop();
	else
		error = -EINVAL;
	mutex_unlock(&lock);
	return error ?: length;
}

static int control_show(struct seq_file *out, void *unused)
{
	static const char * const names[] = {
		[EMPTY] = "empty", [RECORDING] = "recording", [STOPPED] = "stopped",
	};
	unsigned int point;

	mutex_lock(&lock);
	seq_printf(out, "%s\n", names[state]);
	for_each_set_bit(point, &recording.missing, KS_NR_PROBES)
		seq_printf(out, "missing: %s\n", ks_probe_name(point));
	mutex_unlock(&lock);
	return 0;
}

static int control_open(struct inode *inode, struct file *file)
{
	return capable(CAP_SYS_ADMIN) ? single_open(file, control_show, NULL) : -EPERM;
}

static const struct file_operations control_fops = {
	.owner = THIS_MODULE,
	.open = control_open,
	.read = seq_read,
	.write = control_write,
	.llseek = seq_lseek,
	.release = single_release,
};

static int capture_open(struct inode *inode, struct file *file)
{
	int error;

	if (!capable(CAP_SYS_ADMIN))
		return -EPERM;
	mutex_lock(&lock);
	error = state == EMPTY ? -ENODATA : ks_recorder_file_open(&recording.stream, inode, file);
	if (!error)
		has_reader = true;
	mutex_unlock(&lock);
	return error;
}

static int capture_release(struct inode *inode, struct file *file)
{
	mutex_lock(&lock);
	ks_recorder_file_release(inode, file);
	has_reader = false;
	if (recording.finished)
		discard();
	mutex_unlock(&lock);
	return 0;
}

static const struct file_operations capture_fops = {
	.owner = THIS_MODULE,
	.open = capture_open,
	.read = ks_recorder_file_read,
	.poll = ks_recorder_file_poll,
	.release = capture_release,
};

static int __init profiler_init(void)
{
	directory = debugfs_create_dir(KBUILD_MODNAME, NULL);
	if (IS_ERR(directory)) {
		pr_err("needs debugfs: %pe\n", directory);
		return PTR_ERR(directory);
	}
	debugfs_create_file("control", 0600, directory, NULL, &control_fops);
	debugfs_create_file("capture", 0400, directory, NULL, &capture_fops);
	return 0;
}

/* An open file holds the module, so there is no reader now, and the files go first. */
static void __exit profiler_exit(void)
{
	debugfs_remove(directory);
	stop();
	discard();
}

module_init(profiler_init);
module_exit(profiler_exit);

MODULE_DESCRIPTION("Records run-queue waits and load balancing");
MODULE_LICENSE("Dual MIT/GPL");
