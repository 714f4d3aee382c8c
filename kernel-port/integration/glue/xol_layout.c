// SPDX-License-Identifier: GPL-2.0 OR MIT

/* Enough for a few hot instructions, and for threads that are preempted in mid-step. */
#define XOL_SLOTS_PER_CPU 8

/* A process's slots. The first holds the return trampoline. */
struct xol_area {
	struct ks_xol slots;
	/* Not the VMA itself, which the process may unmap. */
	unsigned long vaddr;
	/* Each is NULL until it is written or faulted in. */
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

/* Made on first use, so a process pays only for the CPUs that it steps on, on their nodes. */
static struct page *xol_page(struct xol_area *area, unsigned long index)
{
	/* Acquires the exchange below, so the page is seen zeroed. */
	struct page *new, *old = smp_load_acquire(&area->pages[index]);

	if (old)
		return old;
	new = alloc_page(GFP_HIGHUSER | __GFP_ZERO);
	if (!new || try_cmpxchg(&area->pages[index], &old, new))
		return new;
	__free_page(new);
	/* A failed exchange orders nothing. */
	return smp_load_acquire(&area->pages[index]);
}
