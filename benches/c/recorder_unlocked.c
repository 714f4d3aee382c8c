// SPDX-License-Identifier: MIT OR Apache-2.0
/* The recorder header again, with the unlocked cmpxchg_local() of an x86-64 kernel. */
#include "kernel.h"

#ifdef __x86_64__
#include <linux/atomic.h>

INLINE u64 compare_unlocked(u64 *word, u64 found, u64 new)
{
	asm volatile("cmpxchgq %2, %1" : "+a"(found), "+m"(*word) : "r"(new) : "memory", "cc");
	return found;
}

#undef cmpxchg_local
#define cmpxchg_local	compare_unlocked
#define RECORDER_CALLS	ks_bench_recorder_unlocked

#include "recorder.c"
#else
const void *const ks_bench_recorder_unlocked;
#endif
