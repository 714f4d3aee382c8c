// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Gets, puts and adds from every context at once. */

#include <kslots/freelist.h>

#include "harness/torture.h"
#include "suite.h"

/* More than the home cells, so that one actor alone reaches the stack. */
#define MAX_HELD (__KS_HOME_CELLS + 4)
#define MAX_BATCH 3

struct item {
	struct ks_freelist_node node;
	/* The holder's id plus 1, or 0. */
	atomic_t holder;
	/* Plain, so that only the list orders its updates. */
	u64 uses;
};

struct pool {
	struct ks_freelist list;
	struct item *items;
	u32 capacity;
	/* The next item to add. */
	atomic_t next;
	/*
	 * If set, an actor takes a permit before each get and returns it
	 * after the put. There is one for each object added, so no get may fail.
	 */
	bool use_permits;
	atomic_t permits;
	/* Totals over the actors that have finished. */
	u64 gets;
	u64 misses;
};

struct actor_state {
	struct ks_freelist_node *nodes[MAX_HELD];
	u32 held;
	u64 gets;
	u64 misses;
};

static struct item *item_of(struct ks_freelist_node *node)
{
	return ks_freelist_entry(node, struct item, node);
}

static void add_one(struct ks_actor *actor, struct pool *pool)
{
	u32 index = atomic_fetch_add_unless(&pool->next, 1, pool->capacity);
	int err;

	if (index == pool->capacity)
		return;
	ks_op_begin(actor);
	err = ks_freelist_try_add(&pool->list, &pool->items[index].node);
	ks_op_end(actor);
	ks_actor_expect(actor, !err, "an add within the capacity failed");
	atomic_inc_return_release(&pool->permits);
}

static u32 take_permits(struct pool *pool, u32 wanted)
{
	u32 taken = 0;

	while (taken < wanted && atomic_add_unless(&pool->permits, -1, 0))
		taken++;
	return taken;
}

static void get_some(struct ks_actor *actor, struct pool *pool, struct actor_state *state)
{
	struct ks_freelist_node **nodes = state->nodes + state->held;
	u32 i, got, wanted = 1 + ks_actor_random(actor, MAX_BATCH);

	wanted = min_t(u32, wanted, MAX_HELD - state->held);
	if (pool->use_permits)
		wanted = take_permits(pool, wanted);
	if (!wanted)
		return;

	ks_op_begin(actor);
	if (wanted == 1) {
		nodes[0] = ks_freelist_get(&pool->list);
		got = !!nodes[0];
	} else {
		got = ks_freelist_get_batch(&pool->list, nodes, wanted);
	}
	ks_op_end(actor);

	ks_actor_expect(actor, got == wanted || !pool->use_permits,
			"a get failed while an object was free");
	for (i = 0; i < got; i++) {
		struct item *item = item_of(nodes[i]);

		ks_actor_expect(actor, !atomic_xchg_relaxed(&item->holder, actor->id + 1),
				"got an object that another holds");
		item->uses++;
	}
	state->held += got;
	state->gets += got;
	state->misses += got < wanted;
}

/* Any of those held, so that the stacks get shuffled. */
static void put_one(struct ks_actor *actor, struct pool *pool, struct actor_state *state)
{
	u32 which = ks_actor_random(actor, state->held);
	struct ks_freelist_node *node = state->nodes[which];
	int err;

	state->nodes[which] = state->nodes[--state->held];
	ks_actor_expect(actor, atomic_xchg_relaxed(&item_of(node)->holder, 0) == actor->id + 1,
			"another took an object that was held");
	ks_op_begin(actor);
	err = ks_freelist_put(&pool->list, node);
	ks_op_end(actor);
	ks_actor_expect(actor, !err, "a correct put was refused");
	if (pool->use_permits)
		atomic_inc_return_release(&pool->permits);
}

static void step(struct ks_actor *actor)
{
	struct pool *pool = actor->data;
	struct actor_state *state = actor->state;
	u32 i;

	/* Seldom, so that interrupts have begun before the list is full. */
	if (!ks_actor_random(actor, actor->context == KS_TASK ? 4096 : 16))
		add_one(actor, pool);
	for (i = 0; i < 4; i++) {
		if (state->held && ks_actor_random(actor, 3))
			put_one(actor, pool, state);
		else
			get_some(actor, pool, state);
	}
}

static void finish(struct ks_actor *actor)
{
	struct pool *pool = actor->data;
	struct actor_state *state = actor->state;

	while (state->held)
		put_one(actor, pool, state);
	pool->gets += state->gets;
	pool->misses += state->misses;
}

static void torture(struct ks_test *t, u32 capacity, bool use_permits)
{
	static const struct ks_torture plan = {
		.step = step,
		.finish = finish,
		.state_size = sizeof(struct actor_state),
	};
	struct pool pool = { .capacity = capacity, .use_permits = use_permits };
	u64 uses = 0;
	u32 i;

	pool.items = kvcalloc(capacity, sizeof(*pool.items), GFP_KERNEL);
	if (KS_EXPECT(t, pool.items) &&
	    KS_EXPECT_EQ(t, ks_freelist_init(&pool.list, capacity, GFP_KERNEL), 0) &&
	    ks_torture_run(t, &plan, &pool)) {
		for (i = 0; i < capacity; i++)
			uses += pool.items[i].uses;
		ks_note(t, "%d objects, %llu gets, %llu misses", atomic_read(&pool.next),
			pool.gets, pool.misses);
		KS_EXPECT(t, pool.gets);
		KS_EXPECT_EQ(t, uses, pool.gets);
		KS_EXPECT_EQ(t, ks_freelist_misses(&pool.list), pool.misses);
		KS_EXPECT_EQ(t, ks_freelist_free_estimate(&pool.list), atomic_read(&pool.next));
	}
	KS_EXPECT(t, ks_freelist_try_destroy(&pool.list, NULL, NULL));
	kvfree(pool.items);
}

/* Each CPU has a short stack behind its home cells, and the actors want more. */
static void an_object_has_one_holder_in_every_context(struct ks_test *t)
{
	torture(t, (__KS_HOME_CELLS + 3) * nr_cpu_ids, false);
}

/* Two objects a CPU: most gets have to steal, many of them the last one free. */
static void get_never_fails_while_an_object_is_free(struct ks_test *t)
{
	torture(t, 2 * nr_cpu_ids, true);
}

const struct ks_case ks_freelist_tortures[] = {
	KS_CASE(an_object_has_one_holder_in_every_context),
	KS_CASE(get_never_fails_while_an_object_is_free),
	{ "destroy_async_works_in_an_nmi", ks_freelist_destroy_in_nmi },
	KS_FAIL_ALLOC_CASE(ks_freelist_fail_alloc),
	{}
};
