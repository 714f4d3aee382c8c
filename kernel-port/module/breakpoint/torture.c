// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Requests and moves from every context at once. */

#include <kslots/breakpoint.h>

#include "harness/torture.h"
#include "suite.h"

#define REGISTERS 2
#define SLOTS 8

/* Every request is for one CPU: from the CPU, or from one task, bound to it or not. */
struct arena {
	struct ks_breakpoint_ledger ledger;
	struct ks_breakpoint_task task;
	struct ks_breakpoint_histogram histogram;
	int cpu;
	/* Never more than the ledger has admitted. */
	atomic_t holders;
	atomic_t admitted, refused, busy;
};

struct hand {
	struct ks_breakpoint bp;
	struct ks_breakpoint_owner owner;
	bool held;
};

static void reserve(struct ks_actor *actor, struct arena *a, struct hand *hand, bool wait)
{
	u32 target = ks_actor_random(actor, 3);
	struct ks_breakpoint_task *task = target ? &a->task : NULL;
	int err, cpu = target == 1 ? KS_BREAKPOINT_ANY_CPU : a->cpu;

	ks_op_begin(actor);
	err = (wait ? ks_breakpoint_reserve : ks_breakpoint_try_reserve)
		(&a->ledger, &hand->bp, task, cpu, KS_BREAKPOINT_DATA, 1, NULL);
	ks_op_end(actor);
	ks_actor_expect(actor, !err || err == -ENOSPC || (err == -EBUSY && !wait),
			"a correct request was an error");
	atomic_inc(!err ? &a->admitted : err == -ENOSPC ? &a->refused : &a->busy);
	hand->held = !err;
	if (hand->held)
		ks_actor_expect(actor, atomic_inc_return(&a->holders) <= REGISTERS,
				"more were admitted than fit");
}

static void release(struct ks_actor *actor, struct arena *a, struct hand *hand, bool wait)
{
	int err;

	atomic_dec_return(&a->holders);
	ks_op_begin(actor);
	err = (wait ? ks_breakpoint_release : ks_breakpoint_try_release)(&a->ledger, &hand->bp);
	ks_op_end(actor);
	ks_actor_expect(actor, !err || (err == -EBUSY && !wait), "a breakpoint stayed held");
	hand->held = err;
	if (hand->held)
		atomic_inc(&a->holders);
}

static void step(struct ks_actor *actor)
{
	u32 count = ks_actor_random(actor, SLOTS + 1);
	bool wait = actor->context == KS_TASK;
	struct hand *hand = actor->state;
	struct arena *a = actor->data;

	/* Held from one step to the next, or the ledger would seldom be full. */
	if (hand->held)
		release(actor, a, hand, wait);
	else
		reserve(actor, a, hand, wait);
	ks_breakpoint_histogram_move(&a->histogram, &hand->owner, count);
	ks_actor_expect(actor, ks_breakpoint_histogram_max(&a->histogram) >= count,
			"the histogram missed an owner");
}

static void finish(struct ks_actor *actor)
{
	struct hand *hand = actor->state;
	struct arena *a = actor->data;

	if (hand->held)
		release(actor, a, hand, true);
	ks_breakpoint_histogram_move(&a->histogram, &hand->owner, 0);
}

static void no_more_are_admitted_than_fit_in_every_context(struct ks_test *t)
{
	static const struct ks_torture plan = {
		.step = step,
		.finish = finish,
		.state_size = sizeof(struct hand),
	};
	struct arena *a = kzalloc(sizeof(*a), GFP_KERNEL);

	if (KS_EXPECT(t, a) &&
	    KS_EXPECT_EQ(t, ks_breakpoint_init_shared(&a->ledger, REGISTERS, GFP_KERNEL), 0)) {
		ks_breakpoint_task_init(&a->ledger, &a->task);
		KS_EXPECT_EQ(t, ks_breakpoint_histogram_init(&a->histogram, SLOTS), 0);
		a->cpu = cpumask_last(cpu_possible_mask);
		if (ks_torture_run(t, &plan, a)) {
			ks_note(t, "%u admitted, %u refused, %u busy", atomic_read(&a->admitted),
				atomic_read(&a->refused), atomic_read(&a->busy));
			KS_EXPECT(t, atomic_read(&a->admitted));
			KS_EXPECT(t, atomic_read(&a->refused));
			KS_EXPECT(t, !ks_breakpoint_in_use(&a->ledger));
			KS_EXPECT_EQ(t, ks_breakpoint_histogram_max(&a->histogram), 0);
		}
		ks_breakpoint_destroy(&a->ledger);
	}
	kfree(a);
}

const struct ks_case ks_breakpoint_tortures[] = {
	KS_CASE(no_more_are_admitted_than_fit_in_every_context),
	KS_STARVE_CASE(ks_breakpoint_starve),
	{}
};
