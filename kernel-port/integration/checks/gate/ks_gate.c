// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * /dev/ks_gate: memory whose faults sleep while the gate is shut. A thread that
 * single-steps a load from it stays in mid-step, and keeps its XOL slot.
 *
 * Write 1 to shut the gate and 0 to open it. A read gives the sleepers, as an int.
 */

#include <linux/fs.h>
#include <linux/miscdevice.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/uaccess.h>
#include <linux/wait.h>

static DECLARE_WAIT_QUEUE_HEAD(gate_queue);
static atomic_t gate_sleepers;
static bool gate_shut;

static vm_fault_t gate_fault(struct vm_fault *vmf)
{
	if (!READ_ONCE(gate_shut)) {
		vmf->page = alloc_page(GFP_USER | __GFP_ZERO);
		return vmf->page ? 0 : VM_FAULT_OOM;
	}
	/* Only a user's own access may wait, and only without the lock that others need. */
	if (!(vmf->flags & FAULT_FLAG_USER) || !(vmf->flags & FAULT_FLAG_ALLOW_RETRY))
		return VM_FAULT_SIGBUS;
	release_fault_lock(vmf);
	atomic_inc(&gate_sleepers);
	wait_event_killable(gate_queue, !READ_ONCE(gate_shut));
	atomic_dec(&gate_sleepers);
	return VM_FAULT_RETRY;
}

static const struct vm_operations_struct gate_memory = { .fault = gate_fault };

static int gate_mmap(struct file *file, struct vm_area_struct *vma)
{
	vma->vm_ops = &gate_memory;
	return 0;
}

static ssize_t gate_read(struct file *file, char __user *to, size_t size, loff_t *at)
{
	if (size != sizeof(int))
		return -EINVAL;
	return put_user(atomic_read(&gate_sleepers), (int __user *)to) ?: size;
}

static ssize_t gate_write(struct file *file, const char __user *from, size_t size, loff_t *at)
{
	bool shut;
	int err = kstrtobool_from_user(from, size, &shut);

	if (err)
		return err;
	WRITE_ONCE(gate_shut, shut);
	wake_up_all(&gate_queue);
	return size;
}

static const struct file_operations gate_file = {
	.owner = THIS_MODULE,
	.mmap = gate_mmap,
	.read = gate_read,
	.write = gate_write,
};

static struct miscdevice gate_device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "ks_gate",
	.fops = &gate_file,
	.mode = 0600,
};
module_misc_device(gate_device);

MODULE_DESCRIPTION("Holds threads in a page fault, for the kslots integration checks");
MODULE_LICENSE("Dual MIT/GPL");
