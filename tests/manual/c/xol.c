// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "driver.h"

#define PAGE_SIZE 4096

static int write_and_flush(void *page, unsigned long address, const void *insn, size_t len)
{
	memcpy((void *)address, insn, len);
	return 0;
}

static void example(void)
{
	static u8 page[PAGE_SIZE] __aligned(PAGE_SIZE);
	static const u8 insn[] = { 0x48, 0x89, 0xe5 };
	unsigned long address, vaddr = (unsigned long)page;
	size_t len = sizeof(insn);
	struct ks_xol xol;

#include "block1.h"

	BUG_ON(address < vaddr + area.slot_size || address >= vaddr + PAGE_SIZE);
	BUG_ON(memcmp((void *)address, insn, len));
	BUG_ON(ks_xol_free_estimate(&xol) != PAGE_SIZE / area.slot_size - area.reserved);
	ks_xol_destroy(&xol);
}
