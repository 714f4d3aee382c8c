// SPDX-License-Identifier: GPL-2.0 OR MIT

static unsigned long xol_get_insn_slot(struct uprobe *probe)
{
	return xol_acquire_slot(probe);
}

static void xol_free_insn_slot(struct task_struct *task)
{
	xol_release_slot(task->mm, task->utask);
}
