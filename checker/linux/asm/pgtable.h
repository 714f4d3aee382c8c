/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Page tables, of which there are none. */
#ifndef _SHIM_ASM_PGTABLE_H
#define _SHIM_ASM_PGTABLE_H

#include <asm-generic/pgtable-nopmd.h>

#define PGDIR_SHIFT		PAGE_SHIFT
#define PTRS_PER_PTE		1
#define PAGE_KERNEL		__pgprot(0)
#define VMALLOC_START		0UL
#define VMALLOC_END		(~0UL)

#endif /* _SHIM_ASM_PGTABLE_H */
