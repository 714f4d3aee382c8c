// SPDX-License-Identifier: MIT OR Apache-2.0
/*
 * Load buffering, where a loaded value goes into the field `seen` and the
 * store's value comes out of `seen` or its neighbour `one`. Each way through
 * `seen` must order the two. With -DBROKEN, all the ways through `one`
 * together must not.
 */
#include <linux/atomic.h>
#include <kslots/check.h>

struct bytes { char seen, one, spare; };
struct ints { int seen, one; };
struct twelve { int spare, one, seen; };
struct longs { long one, seen; };
struct mixed { float one; double seen; };
struct large { long seen, one, spare[3]; };
struct bits { unsigned int spare : 3, seen : 2, one : 2; };
struct signs { int one : 3; _Bool seen : 1; };
struct run { unsigned int a : 32, b : 32, c : 32, d : 32, one : 3, seen : 9; };

#define TYPES(each)							\
	each(bytes) each(ints) each(twelve) each(longs) each(mixed)	\
	each(large) each(bits) each(signs) each(run)

#ifdef BROKEN
#define FIELD one
#else
#define FIELD seen
#endif

#define DEFINE_WAYS(type)						\
static struct type shared_##type;					\
static struct type make_##type(int seen)				\
{									\
	return (struct type){ .seen = seen, .one = 1 };			\
}									\
static int take_##type(struct type value)				\
{									\
	return value.FIELD;						\
}									\
static int by_value_##type(int seen)					\
{									\
	return take_##type(make_##type(seen));				\
}									\
static int copied_##type(int seen)					\
{									\
	shared_##type = make_##type(seen);				\
	return take_##type(shared_##type);				\
}									\
static int in_place_##type(int seen)					\
{									\
	shared_##type.seen = seen;					\
	shared_##type.one = 1;						\
	return shared_##type.FIELD;					\
}

TYPES(DEFINE_WAYS)

#define NAME_WAYS(type) by_value_##type, copied_##type, in_place_##type,
static int (*const ways[])(int) = { TYPES(NAME_WAYS) };

static int x, y, first, second, choice, done;

KS_THREAD(one, 0)
{
	int way = READ_ONCE(choice), value;

	first = READ_ONCE(x);
#ifdef BROKEN
#define ALL_WAYS(type) \
	by_value_##type(first) & copied_##type(first) & in_place_##type(first) &
	value = TYPES(ALL_WAYS) 1;
#else
	/* Always 1, so that only the dependency can rule the outcome out. */
	value = ways[way](first) < 2;
#endif
	WRITE_ONCE(y, value);
	smp_store_release(&done, 1);
}

KS_THREAD(two, 1)
{
	second = READ_ONCE(y);
	smp_mb();
	WRITE_ONCE(x, 1);
}

/* Picks the way, and makes the memory shared. */
KS_THREAD(three, 2)
{
#define LOOK(type) shared_##type.one + shared_##type.seen <= 2 &&
	for (int way = 1; way < ARRAY_SIZE(ways); way++)
		WRITE_ONCE(choice, way);
	if (smp_load_acquire(&done))
		ks_assert(TYPES(LOOK) true);
}

KS_FINALLY()
{
	ks_assert(!first || !second);
}
