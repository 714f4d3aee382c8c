// SPDX-License-Identifier: MIT OR Apache-2.0
/*
 * A stack of the indices 1 to 3, chained through next[]; 0 ends it.
 * Fix: each pop bumps a tag above the index, so the head never looks unchanged.
 */
#include <kslots/check.h>

#define INDEX	0xffUL

static unsigned long head = 1;
static unsigned long next[4] = { 0, 2, 3, 0 };
static atomic_t holders[4];

static unsigned long pop(void)
{
	unsigned long old, new;

	do {
		old = smp_load_acquire(&head);
		new = (old | INDEX) + 1 + READ_ONCE(next[old & INDEX]);
	} while (cmpxchg(&head, old, new) != old);
	ks_assert(atomic_inc_return(&holders[old & INDEX]) == 1);
	return old & INDEX;
}

static void push(unsigned long index)
{
	unsigned long old;

	atomic_dec(&holders[index]);
	do {
		old = READ_ONCE(head);
		WRITE_ONCE(next[index], old & INDEX);
	} while (cmpxchg_release(&head, old, (old & ~INDEX) | index) != old);
}

KS_THREAD(staller, 0) { pop(); }

KS_THREAD(shuffler, 1)
{
	unsigned long first = pop();

	pop();
	push(first);
}

KS_FINALLY() { pop(); }
