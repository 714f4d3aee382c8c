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

static int xol_write(void *page, unsigned long offset, const void *insn, size_t len)
{
	arch_uprobe_copy_ixol(page, offset, (void *)insn, len);
	return 0;
}

/* The page has no address until it is mapped and in use, so slots go by offset. */
static int xol_init_slots(struct xol_area *area)
{
	const struct ks_xol_area layout = {
		.size = PAGE_SIZE,
		.slot_size = UPROBE_XOL_SLOT_BYTES,
		.reserved = 1,	/* for the return trampoline */
		.write = xol_write,
		.context = area->page,
	};
	int err = ks_xol_init(&area->slots, &layout, GFP_KERNEL);

	if (!err)
		ks_count(xol_made, 1);
	return err;
}

static void xol_destroy_slots(struct xol_area *area)
{
	if (IS_ENABLED(CONFIG_KSLOTS_COUNTERS)) {
		struct ks_xol_counts counts = ks_xol_read_counts(&area->slots);

		ks_count(xol_reuses, counts.hits);
		ks_count(xol_writes, counts.writes);
		ks_count(xol_steals, counts.steals);
	}
	ks_xol_destroy(&area->slots);
	ks_count(xol_freed, 1);
}

/* Gives the current process its area, at @address or, for 0, anywhere. */
static struct xol_area *__create_xol_area(unsigned long address)
{
	struct xol_area *new = kzalloc(sizeof(*new), GFP_KERNEL);
	unsigned long len;
	void *trampoline = arch_uprobe_trampoline(&len);

	if (!new)
		return NULL;
	new->vaddr = address;
	new->page = alloc_page(GFP_HIGHUSER | __GFP_ZERO);
	if (!new->page)
		goto no_page;
	if (xol_init_slots(new))
		goto no_slots;
	xol_write(new->page, 0, trampoline, len);
	if (xol_add_vma(current->mm, new))
		goto not_mapped;
	return new;

not_mapped:
	xol_destroy_slots(new);
no_slots:
	__free_page(new->page);
no_page:
	kfree(new);
	return NULL;
}
