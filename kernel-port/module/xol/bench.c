// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * XOL slots beside one shared bitmap, with and without a count of the slots held.
 * An operation is an acquire and its release. Nothing is written or flushed.
 */

#include <linux/bitmap.h>

#include "harness/bench.h"
#include "suite.h"

#define SLOT_SIZE 128
#define BURST 4096

/* x86-64's 31, or on a larger machine 8 for each CPU, and always one a thread. */
static u32 slots_for(unsigned int threads)
{
	return max3(31U, 8 * nr_cpu_ids, threads);
}

static int write_nothing(void *context, unsigned long address, const void *insn, size_t len)
{
	return 0;
}

static void *ours_create(const void *workload, unsigned int threads)
{
	struct ks_xol_area area = {
		.size = slots_for(threads) * SLOT_SIZE,
		.slot_size = SLOT_SIZE,
		.write = write_nothing,
	};
	struct ks_xol *xol = kmalloc(sizeof(*xol), GFP_KERNEL);

	if (xol && !ks_xol_init(xol, &area, GFP_KERNEL))
		return xol;
	kfree(xol);
	return NULL;
}

static unsigned long ours_burst(void *xol, unsigned int thread)
{
	unsigned long address, tried, done = 0;
	u8 insn[16] = { 0x90 };

	for (tried = 0; tried < BURST; tried++) {
		barrier_data(insn);
		if (!ks_xol_try_acquire(xol, insn, sizeof(insn), &address))
			done += !ks_xol_release(xol, address);
	}
	return done;
}

static void ours_destroy(void *xol)
{
	ks_xol_destroy(xol);
	kfree(xol);
}

static const struct ks_contender ours = { "xol", ours_create, ours_burst, ours_destroy };

struct shared_bitmap {
	atomic_t held;
	bool counted;
	u32 slots;
	unsigned long bits[];
};

static void *shared_create(const void *counted, unsigned int threads)
{
	struct shared_bitmap *shared;

	shared = kzalloc(struct_size(shared, bits, BITS_TO_LONGS(slots_for(threads))), GFP_KERNEL);
	if (shared) {
		shared->counted = *(const bool *)counted;
		shared->slots = slots_for(threads);
	}
	return shared;
}

static unsigned long shared_burst(void *instance, unsigned int thread)
{
	struct shared_bitmap *shared = instance;
	const bool counted = shared->counted;
	const u32 slots = shared->slots;
	unsigned long slot, done = 0;

	while (done < BURST) {
		/* Only a guess, which the test-and-set confirms. */
		slot = data_race(find_first_zero_bit(shared->bits, slots));
		if (slot >= slots || test_and_set_bit(slot, shared->bits))
			continue;
		if (counted)
			atomic_inc(&shared->held);
		clear_bit(slot, shared->bits);
		if (counted)
			atomic_dec(&shared->held);
		/* What a release needs before it looks for sleepers. */
		smp_mb__after_atomic();
		done++;
	}
	return done;
}

static void shared_destroy(void *shared)
{
	kfree(shared);
}

static void compare(struct ks_test *t, const char *name, bool counted)
{
	const struct ks_contender peer = { name, shared_create, shared_burst, shared_destroy };

	ks_bench_compare(t, "acquire-release", &counted, &ours, &peer);
}

static void beside_a_bitmap_and_counter(struct ks_test *t)
{
	compare(t, "counted-bitmap", true);
}

static void beside_a_bitmap(struct ks_test *t)
{
	compare(t, "bitmap", false);
}

const struct ks_case ks_xol_benchmarks[] = {
	KS_CASE(beside_a_bitmap_and_counter),
	KS_CASE(beside_a_bitmap),
	{}
};
