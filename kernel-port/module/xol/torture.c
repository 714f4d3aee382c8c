// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Acquires and releases from every context at once, with sleepers; and real execution. */

#include <linux/delay.h>

#include "harness/threads.h"
#include "harness/torture.h"
#include "suite.h"

#define SLOT_SIZE 24

struct slot {
	u8 bytes[SLOT_SIZE];
};

struct fixture {
	struct ks_xol xol;
	struct slot *slots;
	/* For each slot, its holder's id plus 1, or 0. */
	atomic_t *holders;
	/* Whether there is a slot for every actor, so that no acquire may fail. */
	bool slot_per_actor;
	/* Whether there are more threads than slots, so that some must wait. */
	bool oversubscribed;
	atomic64_t acquired;
};

static void step(struct ks_actor *actor)
{
	struct fixture *f = actor->data;
	size_t len = ks_actor_random(actor, 2) ? 4 : SLOT_SIZE;
	bool waits = actor->context == KS_TASK && !f->slot_per_actor;
	unsigned long address;
	atomic_t *holder;
	struct slot insn;
	int err;

	memset(&insn, ks_actor_random(actor, 6), sizeof(insn));
	if (!ks_actor_random(actor, 1024))
		ks_xol_invalidate(&f->xol);
	ks_op_begin(actor);
	/* No time-out: its last look would hide a lost wake-up, and no fairness is promised. */
	if (waits)
		err = ks_xol_acquire(&f->xol, &insn, len, &address);
	else
		err = ks_xol_try_acquire(&f->xol, &insn, len, &address);
	ks_op_end(actor);
	if (err) {
		ks_actor_expect(actor, err == -EBUSY && !f->slot_per_actor,
				"an acquire failed while a slot was free");
		return;
	}

	holder = &f->holders[(struct slot *)address - f->slots];
	ks_actor_expect(actor, !atomic_xchg_relaxed(holder, actor->id + 1),
			"got a slot that another holds");
	if (waits && !ks_actor_random(actor, 512))
		usleep_range(50, 100);
	ks_actor_expect(actor, !memcmp((void *)address, &insn, len), "a slot has the wrong bytes");
	atomic_set(holder, 0);
	++*(u64 *)actor->state;

	ks_op_begin(actor);
	err = ks_xol_release(&f->xol, address);
	ks_op_end(actor);
	ks_actor_expect(actor, !err, "a correct release was refused");
}

static void finish(struct ks_actor *actor)
{
	struct fixture *f = actor->data;

	atomic64_add(*(u64 *)actor->state, &f->acquired);
}

static bool has_coverage(void *data)
{
	struct fixture *f = data;

	return !f->oversubscribed || ks_xol_read_counts(&f->xol).waits;
}

static void audit(struct ks_test *t, struct ks_xol *xol, u32 slots, u64 acquired, bool waited)
{
	struct ks_xol_counts counts = ks_xol_read_counts(xol);

	ks_note(t, "%u slots, %llu hits, %llu writes, %llu steals, %llu waits", slots, counts.hits,
		counts.writes, counts.steals, counts.waits);
	KS_EXPECT(t, counts.hits && counts.writes);
	KS_EXPECT(t, counts.waits || !waited);
	KS_EXPECT_EQ(t, counts.hits + counts.writes, acquired);
	KS_EXPECT_EQ(t, ks_xol_free_estimate(xol), slots);
}

static void torture(struct ks_test *t, u32 slots, bool slot_per_actor)
{
	static const struct ks_torture plan = {
		.step = step,
		.finish = finish,
		.has_coverage = has_coverage,
		.state_size = sizeof(u64),
	};
	struct fixture f = {
		.slots = kvcalloc(slots, sizeof(*f.slots), GFP_KERNEL),
		.holders = kvcalloc(slots, sizeof(*f.holders), GFP_KERNEL),
		.slot_per_actor = slot_per_actor,
		.oversubscribed = t->threads > slots,
	};
	struct ks_xol_area area = {
		.base = (unsigned long)f.slots,
		.size = slots * SLOT_SIZE,
		.slot_size = SLOT_SIZE,
		.write = ks_xol_write_data,
	};

	if (KS_EXPECT(t, f.slots && f.holders) &&
	    KS_EXPECT_EQ(t, ks_xol_init(&f.xol, &area, GFP_KERNEL), 0)) {
		if (ks_torture_run(t, &plan, &f))
			audit(t, &f.xol, slots, atomic64_read(&f.acquired), f.oversubscribed);
		ks_xol_destroy(&f.xol);
	}
	kvfree(f.slots);
	kvfree(f.holders);
}

static void acquire_never_fails_while_a_slot_is_free(struct ks_test *t)
{
	torture(t, ks_torture_actors(t), true);
}

static void sleepers_are_woken_from_every_context(struct ks_test *t)
{
	torture(t, DIV_ROUND_UP(t->threads, 2), false);
}

struct run {
	struct ks_xol xol;
	atomic64_t steps;
	atomic_t failures;
};

static void run_one(void *data, unsigned int thread)
{
	struct run *run = data;
	u64 turn = atomic64_inc_return_relaxed(&run->steps);
	u16 value = turn % 16 ? 1 : 2 + thread;
	u8 code[KS_CODE_SLOT_SIZE];
	unsigned long address;

	if (ks_xol_acquire(&run->xol, code, ks_code_constant(code, value), &address)) {
		atomic_inc(&run->failures);
		return;
	}
	if (turn % 8 == 0)
		usleep_range(50, 100);
	atomic_add((ks_code_run(address) != value) + !!ks_xol_release(&run->xol, address),
		   &run->failures);
}

static void more_threads_than_slots_run_their_own_instructions(struct ks_test *t)
{
	u32 slots = min_t(u32, t->threads, KS_CODE_MAX_SLOTS);
	struct ks_xol_area area;
	struct run run = {};
	struct ks_team *team;
	int err;

	err = ks_code_open(&area, slots);
	if (err == -EOPNOTSUPP) {
		ks_skip(t, "the module has instructions only for x86-64 and arm64");
		return;
	}
	if (!KS_EXPECT_EQ(t, err, 0))
		return;
	if (KS_EXPECT_EQ(t, ks_xol_init(&run.xol, &area, GFP_KERNEL), 0)) {
		team = ks_team_start(t, t->threads + 2 * slots, run_one, &run);
		if (team) {
			unsigned long start = jiffies;

			while (ks_torture_continues(t, start, ks_xol_read_counts(&run.xol).waits))
				;
			ks_team_stop(team);
			KS_EXPECT_EQ(t, atomic_read(&run.failures), 0);
			audit(t, &run.xol, slots, atomic64_read(&run.steps), true);
		}
		ks_xol_destroy(&run.xol);
	}
	ks_code_close(&area);
}

const struct ks_case ks_xol_tortures[] = {
	KS_CASE(acquire_never_fails_while_a_slot_is_free),
	KS_CASE(sleepers_are_woken_from_every_context),
	KS_CASE(more_threads_than_slots_run_their_own_instructions),
	KS_FAIL_ALLOC_CASE(ks_xol_fail_alloc),
	{}
};
