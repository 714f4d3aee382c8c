/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The limits that all the kslots structures share. */
#ifndef _KSLOTS_LIMITS_H
#define _KSLOTS_LIMITS_H

#include <linux/types.h>

#if BITS_PER_LONG != 64
#error "kslots needs a 64-bit target: a 36-bit count and a 25-bit index share one atomic word"
#endif

/* The most objects that one structure holds: 2^24. */
#define KS_MAX_OBJECTS	16777216U
/* The most possible CPUs that one structure is laid out for. */
#define KS_MAX_CPUS	8192U

#endif /* _KSLOTS_LIMITS_H */
