// SPDX-License-Identifier: GPL-2.0 OR MIT

DEFINE_KS_COUNTER(xol_made);
DEFINE_KS_COUNTER(xol_freed);
DEFINE_KS_COUNTER(xol_acquires);
DEFINE_KS_COUNTER(xol_releases);
DEFINE_KS_COUNTER(xol_waits);
/* These are added when an area is freed. */
DEFINE_KS_COUNTER(xol_reuses);
DEFINE_KS_COUNTER(xol_writes);
DEFINE_KS_COUNTER(xol_steals);

static int xol_write(void *area, unsigned long offset, const void *insn, size_t len)
{
	struct page *page = xol_page(area, offset >> PAGE_SHIFT);

	if (!page)
		return -ENOMEM;
	arch_uprobe_copy_ixol(page, offset, (void *)insn, len);
	return 0;
}

/* The area has no address until it is mapped and in use, so slots go by offset. */
static int xol_init_slots(struct xol_area *area)
{
	const struct ks_xol_area layout = {
		.size = uprobe_xol_size(),
		.slot_size = UPROBE_XOL_SLOT_BYTES,
		.max_len = sizeof_field(struct arch_uprobe, ixol),
		.reserved = 1,	/* for the return trampoline */
		.write = xol_write,
		.context = area,
	};
	int err = ks_xol_init(&area->slots, &layout, GFP_KERNEL_ACCOUNT);

	if (!err)
		ks_count(xol_made, 1);
	return err;
}

static void xol_destroy_slots(struct xol_area *area)
{
	unsigned long index;

	if (IS_ENABLED(CONFIG_KSLOTS_COUNTERS)) {
		struct ks_xol_counts counts = ks_xol_read_counts(&area->slots);

		ks_count(xol_reuses, counts.hits);
		ks_count(xol_writes, counts.writes);
		ks_count(xol_steals, counts.steals);
	}
	ks_xol_destroy(&area->slots);
	for (index = 0; index < xol_page_count(); index++) {
		if (area->pages[index])
			put_page(area->pages[index]);
	}
	ks_count(xol_freed, 1);
}

/* Gives the current process its area, at @address or, for 0, anywhere. */
static struct xol_area *__create_xol_area(unsigned long address)
{
	struct xol_area *new = kzalloc_flex(*new, pages, xol_page_count());
	unsigned long len;
	void *trampoline = arch_uretprobe_trampoline(&len);

	if (!new)
		return NULL;
	new->vaddr = address;
	if (!xol_init_slots(new)) {
		if (!xol_write(new, 0, trampoline, len) && !xol_add_vma(current->mm, new))
			return new;
		xol_destroy_slots(new);
	}
	kfree(new);
	return NULL;
}
