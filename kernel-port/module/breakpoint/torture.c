// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Requests and moves from every context at once. */

#include <kslots/breakpoint.h>

#include "harness/torture.h"
#include "suite.h"

#define REGISTERS 2
#define SLOTS 8

/* Every request is for one CPU: from the CPU, or from one task, bound to it or not. */
struct fixture {
	struct ks_breakpoint_ledger ledger;
	struct ks_breakpoint_task task;
	struct ks_breakpoint_histogram histogram;
	int cpu;
	/* Never more than the ledger has admitted. */
	atomic_t holders;
	atomic_t admitted, refused, busy;
};

struct actor_state {
	struct ks_breakpoint bp;
	struct ks_breakpoint_owner owner;
	bool held;
};

static void reserve(struct ks_actor *actor, struct fixture *f, struct actor_state *state, bool wait)
{
	u32 target = ks_actor_random(actor, 3);
	struct ks_breakpoint_task *task = target ? &f->task : NULL;
	int err, cpu = target == 1 ? KS_BREAKPOINT_ANY_CPU : f->cpu;

	ks_op_begin(actor);
	err = (wait ? ks_breakpoint_reserve : ks_breakpoint_try_reserve)
		(&f->ledger, &state->bp, task, cpu, KS_BREAKPOINT_DATA, 1, NULL);
	ks_op_end(actor);
	ks_actor_expect(actor, !err || err == -ENOSPC || (err == -EBUSY && !wait),
			"a correct request was an error");
	atomic_inc(!err ? &f->admitted : err == -ENOSPC ? &f->refused : &f->busy);
	state->held = !err;
	if (state->held)
		ks_actor_expect(actor, atomic_inc_return(&f->holders) <= REGISTERS,
				"more were admitted than fit");
}

static void release(struct ks_actor *actor, struct fixture *f, struct actor_state *state, bool wait)
{
	int err;

	atomic_dec_return(&f->holders);
	ks_op_begin(actor);
	err = (wait ? ks_breakpoint_release : ks_breakpoint_try_release)(&f->ledger, &state->bp);
	ks_op_end(actor);
	ks_actor_expect(actor, !err || (err == -EBUSY && !wait), "a breakpoint stayed held");
	state->held = err;
	if (state->held)
		atomic_inc(&f->holders);
}

static void step(struct ks_actor *actor)
{
	u32 count = ks_actor_random(actor, SLOTS + 1);
	bool wait = actor->context == KS_TASK;
	struct actor_state *state = actor->state;
	struct fixture *f = actor->data;

	/* Held from one step to the next, or the ledger would seldom be full. */
	if (state->held)
		release(actor, f, state, wait);
	else
		reserve(actor, f, state, wait);
	ks_breakpoint_histogram_move(&f->histogram, &state->owner, count);
	ks_actor_expect(actor, ks_breakpoint_histogram_max(&f->histogram) >= count,
			"the histogram missed an owner");
}

static void finish(struct ks_actor *actor)
{
	struct actor_state *state = actor->state;
	struct fixture *f = actor->data;

	if (state->held)
		release(actor, f, state, true);
	ks_breakpoint_histogram_move(&f->histogram, &state->owner, 0);
}

static void no_more_are_admitted_than_fit_in_every_context(struct ks_test *t)
{
	static const struct ks_torture plan = {
		.step = step,
		.finish = finish,
		.state_size = sizeof(struct actor_state),
	};
	struct fixture *f = kzalloc(sizeof(*f), GFP_KERNEL);

	if (KS_EXPECT(t, f) &&
	    KS_EXPECT_EQ(t, ks_breakpoint_init_shared(&f->ledger, REGISTERS, GFP_KERNEL), 0)) {
		ks_breakpoint_task_init(&f->ledger, &f->task);
		KS_EXPECT_EQ(t, ks_breakpoint_histogram_init(&f->histogram, SLOTS), 0);
		f->cpu = cpumask_last(cpu_possible_mask);
		if (ks_torture_run(t, &plan, f)) {
			ks_note(t, "%u admitted, %u refused, %u busy", atomic_read(&f->admitted),
				atomic_read(&f->refused), atomic_read(&f->busy));
			KS_EXPECT(t, atomic_read(&f->admitted));
			KS_EXPECT(t, atomic_read(&f->refused));
			KS_EXPECT(t, !ks_breakpoint_in_use(&f->ledger));
			KS_EXPECT_EQ(t, ks_breakpoint_histogram_max(&f->histogram), 0);
		}
		ks_breakpoint_destroy(&f->ledger);
	}
	kfree(f);
}

const struct ks_case ks_breakpoint_tortures[] = {
	KS_CASE(no_more_are_admitted_than_fit_in_every_context),
	KS_FAIL_ALLOC_CASE(ks_breakpoint_fail_alloc),
	{}
};
