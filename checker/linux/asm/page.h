/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Pages, in a machine with no MMU. */
#ifndef _SHIM_ASM_PAGE_H
#define _SHIM_ASM_PAGE_H

#define PAGE_SHIFT		CONFIG_PAGE_SHIFT
#define PAGE_SIZE		(1UL << PAGE_SHIFT)
#define PAGE_MASK		(~(PAGE_SIZE - 1))
#define PAGE_OFFSET		0UL

typedef struct { unsigned long pte; } pte_t;
typedef struct { unsigned long pgd; } pgd_t;
typedef struct { unsigned long pgprot; } pgprot_t;
typedef struct page *pgtable_t;

#define pte_val(x)		((x).pte)
#define pgd_val(x)		((x).pgd)
#define pgprot_val(x)		((x).pgprot)
#define __pte(x)		((pte_t){ x })
#define __pgd(x)		((pgd_t){ x })
#define __pgprot(x)		((pgprot_t){ x })

#define __pa(p)			((unsigned long)(p))
#define __va(address)		((void *)(unsigned long)(address))
#define virt_to_pfn(p)		(__pa(p) >> PAGE_SHIFT)
#define virt_to_page(p)		pfn_to_page(virt_to_pfn(p))
#define virt_addr_valid(p)	true
#define clear_page(p)		memset(p, 0, PAGE_SIZE)
#define copy_page(to, from)	memcpy(to, from, PAGE_SIZE)
#define copy_user_page(to, from, address, page)	copy_page(to, from)

#include <asm-generic/getorder.h>
#include <asm-generic/memory_model.h>

#endif /* _SHIM_ASM_PAGE_H */
