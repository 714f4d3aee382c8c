/* SPDX-License-Identifier: MIT OR Apache-2.0 */
/* Comes before a peer's header. */
#ifndef _BENCH_PEER_H
#define _BENCH_PEER_H

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "loops.h"

/* Zeroed, and on lines of its own. */
static inline void *allocate(size_t size)
{
	void *memory;

	size = (size + PADDING - 1) / PADDING * PADDING;
	memory = aligned_alloc(PADDING, size);
	if (!memory)
		abort();
	return memset(memory, 0, size);
}

/* Concurrency Kit's rings are sized in powers of two, and keep one slot vacant. */
static inline unsigned int power_of_two_above(unsigned int count)
{
	return 2U << (31 - __builtin_clz(count));
}

#endif /* _BENCH_PEER_H */
