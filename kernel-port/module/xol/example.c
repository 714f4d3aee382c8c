// SPDX-License-Identifier: GPL-2.0 OR MIT
/* XOL slots in brief. This runs as a self-test. */

#include <kslots/xol.h>

#include "suite.h"

static int write_slot(void *context, unsigned long address, const void *insn, size_t len)
{
	/* For a page that user space runs, flush the instruction cache here too. */
	memcpy((void *)address, insn, len);
	return 0;
}

int ks_xol_example(void)
{
	static const u8 insn[] = { 0x48, 0x89, 0xe5 };
	struct ks_xol_area area = {
		.base = __get_free_page(GFP_KERNEL),
		.size = PAGE_SIZE,
		.slot_size = 128,
		.reserved = 1,	/* For the return trampoline. */
		.write = write_slot,
	};
	unsigned long address;
	struct ks_xol xol;
	int err;

	if (!area.base)
		return -ENOMEM;
	err = ks_xol_init(&xol, &area, GFP_KERNEL);
	if (!err)
		err = ks_xol_acquire(&xol, insn, sizeof(insn), &address);
	/* Single-step at address, and then, on any CPU: */
	if (!err)
		err = ks_xol_release(&xol, address);
	ks_xol_destroy(&xol);
	free_page(area.base);
	return err;
}
