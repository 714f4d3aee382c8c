/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What Kbuild would work out from the configuration. */
#ifndef _SHIM_GENERATED_BOUNDS_H
#define _SHIM_GENERATED_BOUNDS_H

#define NR_PAGEFLAGS		32
#define MAX_NR_ZONES		2
#define NR_CPUS_BITS		6
#define SPINLOCK_SIZE		4
#define LRU_GEN_WIDTH		0
#define __LRU_REFS_WIDTH	0

#endif /* _SHIM_GENERATED_BOUNDS_H */
