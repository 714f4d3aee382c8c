// SPDX-License-Identifier: GPL-2.0 OR MIT

/*
 * Returns the address of a slot that holds the probe's instruction, and sleeps
 * while all are held. Returns 0 without memory, or on a fatal signal.
 */
static unsigned long xol_acquire_slot(struct uprobe *probe)
{
	const size_t len = sizeof(probe->arch.ixol);
	struct xol_area *own = get_xol_area();
	unsigned long offset;
	int err;

	if (!own)
		return 0;
	err = ks_xol_try_acquire(&own->slots, &probe->arch.ixol, len, &offset);
	if (unlikely(err == -EBUSY)) {
		ks_count(xol_waits, 1);
		err = ks_xol_acquire(&own->slots, &probe->arch.ixol, len, &offset);
	}
	if (err)
		return 0;
	ks_count(xol_acquires, 1);
	return own->vaddr + offset;
}

/* Releases the slot that @holder has, if any. */
static void xol_release_slot(struct mm_struct *mm, struct uprobe_task *holder)
{
	struct xol_area *own;

	if (!holder->xol_vaddr)
		return;
	own = mm->uprobes_state.xol_area;
	if (!WARN_ON_ONCE(ks_xol_release(&own->slots, holder->xol_vaddr - own->vaddr)))
		ks_count(xol_releases, 1);
	holder->xol_vaddr = 0;
}
