/* SPDX-License-Identifier: MIT OR Apache-2.0 */
/* Concurrency Kit's ring of records. Whoever includes this has defined ENQUEUE and DEQUEUE. */
#include "peer.h"

#include <ck_ring.h>

struct record {
	unsigned long words[2];
};

CK_RING_PROTOTYPE(record, record)

struct ring {
	struct ck_ring places;
	struct record slots[] PADDED;
};

static struct ring *create(unsigned int capacity)
{
	unsigned int slots = power_of_two_above(capacity);
	struct ring *ring = allocate(sizeof(*ring) + slots * sizeof(*ring->slots));

	ck_ring_init(&ring->places, slots);
	return ring;
}

static void destroy(struct ring *ring)
{
	free(ring);
}

INLINE bool write_one(struct ring *ring, struct record *record)
{
	return ENQUEUE(record, &ring->places, ring->slots, record);
}

INLINE bool read_one(struct ring *ring, unsigned int cpu, struct record *record)
{
	return DEQUEUE(record, &ring->places, ring->slots, record);
}

#include "ring_loops.h"
