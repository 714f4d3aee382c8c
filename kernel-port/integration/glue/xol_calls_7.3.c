// SPDX-License-Identifier: GPL-2.0 OR MIT

static bool xol_get_insn_slot(struct uprobe *probe, struct uprobe_task *holder)
{
	holder->xol_vaddr = xol_acquire_slot(probe);
	return holder->xol_vaddr;
}

static void xol_free_insn_slot(struct uprobe_task *holder)
{
	xol_release_slot(current->mm, holder);
}
