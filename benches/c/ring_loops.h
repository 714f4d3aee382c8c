/* SPDX-License-Identifier: MIT OR Apache-2.0 */
/*
 * The recorder's workloads, which src/recorder/c.rs calls. Whoever includes this has defined
 * struct ring, struct record with two words, create(), destroy(), write_one() and read_one().
 * With RING_HAS_DRAIN it has also defined drain().
 */
static void fill(struct ring *ring, unsigned long batch)
{
	for (unsigned long serial = 0; serial < batch; serial++)
		write_one(ring, &(struct record){ { serial, ~serial } });
}

#ifndef RING_HAS_DRAIN
/* Returns how many records it got, having looked at both words of each. */
static unsigned long drain(struct ring *ring, unsigned int cpu, unsigned long most)
{
	unsigned long whole = 0;
	struct record record;

	while (most-- && read_one(ring, cpu, &record))
		whole += record.words[0] == ~record.words[1];
	return whole;
}
#endif

static const struct ring_calls {
	typeof(create) *create;
	typeof(destroy) *destroy;
	typeof(write_one) *write_one;
	typeof(read_one) *read_one;
	typeof(fill) *fill;
	typeof(drain) *drain;
} ring_calls = { create, destroy, write_one, read_one, fill, drain };
