// SPDX-License-Identifier: MIT OR Apache-2.0
/* The XOL header, inlined in the loops that src/xol/c.rs calls. A write costs only its call. */
#include "kernel.h"

#include <kslots/xol.h>

#define SLOT_SIZE	128
#define TRACE		65536

struct allocator {
	struct ks_xol xol;
} PADDED;

static int write_nothing(void *context, unsigned long address, const void *insn, size_t len)
{
	return 0;
}

struct allocator *ks_bench_xol_create(size_t slots)
{
	struct allocator *a = kmalloc(sizeof(*a), GFP_KERNEL);
	struct ks_xol_area area = {
		.base = SLOT_SIZE,
		.size = slots * SLOT_SIZE,
		.slot_size = SLOT_SIZE,
		.write = write_nothing,
	};

	BUG_ON(!a || ks_xol_init(&a->xol, &area, GFP_KERNEL));
	return a;
}

void ks_bench_xol_destroy(struct allocator *a)
{
	ks_xol_destroy(&a->xol);
	kfree(a);
}

INLINE void step(struct allocator *a, const u64 *instruction)
{
	unsigned long address;

	BUG_ON(ks_xol_acquire(&a->xol, instruction, 2 * sizeof(u64), &address));
	(void)opaque(address);
	ks_xol_release(&a->xol, address);
}

INLINE void step_numbered(struct allocator *a, u64 number)
{
	u64 instruction[2] = { number };

	step(a, instruction);
}

void ks_bench_xol_repeat(struct allocator *a, u64 count)
{
	static const u64 nops[2] = { 0x9090909090909090, 0x9090909090909090 };

	while (count--)
		step(a, opaque(&nops[0]));
}

void ks_bench_xol_follow(struct allocator *a, const u16 *trace, u64 first, u64 count)
{
	for (u64 turn = first; turn < first + count; turn++)
		step_numbered(a, trace[turn % TRACE]);
}

void ks_bench_xol_miss(struct allocator *a, u64 first, u64 count)
{
	for (u64 turn = first; turn < first + count; turn++)
		step_numbered(a, turn);
}
