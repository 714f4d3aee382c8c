// SPDX-License-Identifier: GPL-2.0 OR MIT
/* /dev/ks_experiments: sets up one subject, and runs batches of its work for any thread. */

#include <linux/fs.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/mutex.h>
#include <linux/slab.h>
#include <linux/string.h>
#include <linux/uaccess.h>

#include "subjects.h"

static DEFINE_MUTEX(setup_lock);
/* The file that set @subject up, or NULL. */
static struct file *owner __read_mostly;
static enum ks_subject subject __read_mostly;

static bool is_about_calls(void)
{
	return subject < KS_UNRECORDED;
}

static int set_up(struct file *file, const struct ks_setup __user *from)
{
	unsigned long *addresses;
	struct ks_setup setup;
	int result = -EBUSY;

	if (copy_from_user(&setup, from, sizeof(setup)))
		return -EFAULT;
	if (setup.subject >= KS_SUBJECTS || setup.count > KS_MAX_FUNCTIONS ||
	    setup.hot >= KS_HOT_FUNCTIONS)
		return -EINVAL;
	addresses = vmemdup_user(u64_to_user_ptr(setup.addresses),
				 setup.count * sizeof(*addresses));
	if (IS_ERR(addresses))
		return PTR_ERR(addresses);

	mutex_lock(&setup_lock);
	if (!owner) {
		subject = setup.subject;
		if (is_about_calls())
			result = ks_calls_start(subject, setup.hot, addresses, setup.count);
		else
			result = ks_switches_start(subject);
	}
	if (result >= 0)
		/* ORDER owner: releases the subject's state to run(). */
		smp_store_release(&owner, file);
	mutex_unlock(&setup_lock);
	kvfree(addresses);
	return result;
}

static int run(struct file *file, struct ks_batch __user *request)
{
	struct ks_batch batch;

	if (copy_from_user(&batch, request, sizeof(batch)))
		return -EFAULT;
	/* ORDER owner: acquires the store in set_up(). */
	if (smp_load_acquire(&owner) != file || batch.count > KS_MAX_BATCH ||
	    !batch.depth || batch.depth > KS_MAX_DEPTH)
		return -EINVAL;
	if (is_about_calls())
		ks_calls_run(subject, &batch);
	else
		ks_switches_run(&batch);
	return copy_to_user(request, &batch, sizeof(batch)) ? -EFAULT : 0;
}

static long device_ioctl(struct file *file, unsigned int request, unsigned long argument)
{
	switch (request) {
	case KS_SET_UP:
		return set_up(file, (void __user *)argument);
	case KS_RUN:
		return run(file, (void __user *)argument);
	}
	return -ENOTTY;
}

static int device_release(struct inode *inode, struct file *file)
{
	mutex_lock(&setup_lock);
	if (owner == file) {
		if (is_about_calls())
			ks_calls_stop(subject);
		else
			ks_switches_stop(subject);
		WRITE_ONCE(owner, NULL);
	}
	mutex_unlock(&setup_lock);
	return 0;
}

static const struct file_operations device_file = {
	.owner = THIS_MODULE,
	.unlocked_ioctl = device_ioctl,
	.release = device_release,
};

static struct miscdevice device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "ks_experiments",
	.fops = &device_file,
	.mode = 0600,
};
module_misc_device(device);

MODULE_DESCRIPTION("The kernel's half of the kslots experiments");
MODULE_LICENSE("Dual MIT/GPL");
