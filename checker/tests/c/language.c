// SPDX-License-Identifier: MIT OR Apache-2.0
/*
 * Code whose IR differs between clang's versions and targets: aggregates that
 * are passed and returned, bit-fields, wide integers, and calls by pointer.
 * With -DBROKEN, the reader's address no longer depends on what it loaded.
 */
#include <linux/atomic.h>
#include <kslots/check.h>

struct pair { long index; char tag; };
struct large { long words[5]; };
struct bits { unsigned int low : 3, high : 9; };

static int slots[2], published;
static struct bits bits = { .low = 5 };

static struct pair pair_of(int index)
{
	return (struct pair){ .index = index, .tag = 'p' };
}

static struct large spread(struct pair pair)
{
	struct large large = {};

	for (int i = 0; i < 5; i++)
		large.words[i] = pair.index * i;
	return large;
}

static int second(struct large large)
{
	return (__uint128_t)large.words[1] * -1UL * -1UL;
}

static int (*const pick)(struct large) = second;

KS_THREAD(writer, 0)
{
	bits.high = 300;
	WRITE_ONCE(slots[1], 1);
	smp_store_release(&published, 1);
}

KS_THREAD(reader, 1)
{
	int seen = READ_ONCE(published);
#ifdef BROKEN
	int index = 1;
#else
	int index = pick(spread(pair_of(seen)));
#endif

	switch (seen) {
	case 1:
		ks_assert(READ_ONCE(slots[index]) == 1);
		ks_reached("published");
	}
}

KS_REQUIRE("published");

KS_FINALLY()
{
	ks_assert(bits.low == 5 && bits.high == 300);
}
