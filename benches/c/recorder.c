// SPDX-License-Identifier: MIT OR Apache-2.0
/* The recorder header, inlined in the loops. */
#include "kernel.h"

#include <kslots/recorder.h>

struct record {
	u64 words[2];
};

struct ring {
	struct ks_recorder recorder;
} PADDED;

static struct ring *create(unsigned int capacity)
{
	struct ring *ring = kmalloc(sizeof(*ring), GFP_KERNEL);

	BUG_ON(!ring);
	BUG_ON(ks_recorder_init(&ring->recorder, capacity, sizeof(struct record),
				KS_RECORDER_DROP_NEWEST, GFP_KERNEL));
	return ring;
}

static void destroy(struct ring *ring)
{
	ks_recorder_destroy(&ring->recorder);
	kfree(ring);
}

INLINE bool write_one(struct ring *ring, struct record *record)
{
	return !ks_recorder_write(&ring->recorder, record, sizeof(*record));
}

INLINE bool read_one(struct ring *ring, unsigned int cpu, struct record *record)
{
	u64 lost;

	return ks_recorder_read(&ring->recorder, cpu, record, sizeof(*record), &lost) == 1;
}

#define RING_HAS_DRAIN

INLINE int count_whole(unsigned int cpu, const void *copy, u64 lost, void *whole)
{
	const struct record *record = copy;

	if (record)
		*(unsigned long *)whole += record->words[0] == ~record->words[1];
	return 0;
}

/* The buffer is one writer's, so it holds no more than @most. */
static unsigned long drain(struct ring *ring, unsigned int cpu, unsigned long most)
{
	unsigned long whole = 0;
	struct record copy;

	BUG_ON(ks_recorder_drain(&ring->recorder, cpu, &copy, sizeof(copy), count_whole, &whole));
	return whole;
}

#include "ring_loops.h"

#ifndef RECORDER_CALLS
#define RECORDER_CALLS ks_bench_recorder
#endif

const struct ring_calls *const RECORDER_CALLS = &ring_calls;
