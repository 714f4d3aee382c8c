/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The size of a cache line. */
#ifndef _SHIM_ASM_CACHE_H
#define _SHIM_ASM_CACHE_H

#define L1_CACHE_SHIFT		6
#define L1_CACHE_BYTES		(1 << L1_CACHE_SHIFT)

#endif /* _SHIM_ASM_CACHE_H */
