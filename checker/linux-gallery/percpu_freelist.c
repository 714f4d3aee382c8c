// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Two CPUs and an NMI borrow from BPF's freelist. A node has one holder, and none is lost. */
#include "kernel/bpf/percpu_freelist.c"
#if __has_include("kernel/bpf/rqspinlock.c")
#include "kernel/bpf/rqspinlock.c"
#endif
#include <kslots/check.h>

static struct pcpu_freelist list;
static struct element {
	struct pcpu_freelist_node node;
	int is_held;
} elements[1];

KS_SETUP()
{
	pcpu_freelist_init(&list);
	pcpu_freelist_populate(&list, elements, sizeof(*elements), ARRAY_SIZE(elements));
}

static void borrow(void)
{
	struct element *element = (struct element *)pcpu_freelist_pop(&list);

	if (!element)
		return;
	ks_assert(!element->is_held++);
	element->is_held = 0;
	pcpu_freelist_push(&list, &element->node);
}

KS_THREAD(owner, 0) { borrow(); }
KS_THREAD(thief, 1) { borrow(); }
KS_NMI(program, owner) { borrow(); }

KS_FINALLY() { ks_assert(pcpu_freelist_pop(&list) && !pcpu_freelist_pop(&list)); }
