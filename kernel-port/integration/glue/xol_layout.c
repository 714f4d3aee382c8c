// SPDX-License-Identifier: GPL-2.0 OR MIT

/* Enough for a few hot instructions, and for threads that are preempted in mid-step. */
#define XOL_SLOTS_PER_CPU 8

/* A process's slots. The first holds the return trampoline. */
struct xol_area {
	struct ks_xol slots;
	/* Not the VMA itself, which the process may unmap. */
	unsigned long vaddr;
	/* Each is NULL until one of its slots is written. */
	struct page *pages[];
};

/* The bytes in every process's area. It never changes, so a child's fits where its parent's is. */
unsigned long uprobe_xol_size(void)
{
	return PAGE_ALIGN((1 + nr_cpu_ids * XOL_SLOTS_PER_CPU) * UPROBE_XOL_SLOT_BYTES);
}

static unsigned long xol_page_count(void)
{
	return uprobe_xol_size() >> PAGE_SHIFT;
}
