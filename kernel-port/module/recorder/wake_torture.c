// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A reader that sleeps for each record. It asks each context in turn for just one,
 * so no later write can make up for a lost wake-up.
 */

#include <linux/bitops.h>

#include <kslots/recorder.h>

#include "harness/threads.h"
#include "harness/torture.h"
#include "suite.h"

/* Far longer than the RCU grace period by which a wake-up may be late. */
#define TIMEOUT (30 * HZ)
#define NOBODY -1

struct fixture {
	struct ks_recorder rec;
	/* The context that is to write next. */
	atomic_t turn;
	/* A bit for each context that has run, and for each whose record has been read. */
	unsigned long seen, heard;
	bool is_over;
	/* The reader's. */
	u32 asked;
	u64 records, overslept;
};

static void write_context(struct fixture *f, u32 context)
{
	ks_recorder_write_parts(&f->rec, &context, sizeof(context), NULL, 0);
}

static void step(struct ks_actor *actor)
{
	struct fixture *f = actor->data;
	int context = actor->context;

	if (!test_bit(context, &f->seen))
		set_bit(context, &f->seen);
	ks_op_begin(actor);
	if (atomic_cmpxchg(&f->turn, context, NOBODY) == context)
		write_context(f, context);
	ks_op_end(actor);
}

static void sleep_and_read(void *data, unsigned int thread)
{
	struct fixture *f = data;
	long left = READ_ONCE(f->is_over) ? 0 : ks_recorder_wait(&f->rec, 1, TIMEOUT);
	const u32 *context;
	unsigned int cpu;
	u64 lost;

	/* The record was found only when the time was up. */
	f->overslept += left == 1;
	for_each_possible_cpu(cpu) {
		context = ks_recorder_peek(&f->rec, cpu, &lost);
		if (!context)
			continue;
		set_bit(*context, &f->heard);
		ks_recorder_consume(&f->rec, cpu);
		f->records++;
		do
			f->asked = (f->asked + 1) % KS_NR_CONTEXTS;
		while (!test_bit(f->asked, &f->seen));
		/*
		 * A new watermark brings a wake-up of its own, for writes that race
		 * it. On every other lap that is let pass, and only the write's is left.
		 */
		if (f->records / KS_NR_CONTEXTS % 2 == 0 && !ks_recorder_watch(&f->rec, 1))
			flush_work(&f->rec.sleepers->recheck);
		atomic_set(&f->turn, f->asked);
	}
}

static bool all_heard(void *data)
{
	struct fixture *f = data;

	return READ_ONCE(f->heard) == READ_ONCE(f->seen);
}

void a_sleeping_reader_is_woken_from_every_context(struct ks_test *t)
{
	static const struct ks_torture plan = { .step = step, .has_coverage = all_heard };
	struct fixture f = { .turn = ATOMIC_INIT(KS_TASK), .seen = BIT(KS_TASK) };
	struct ks_team *reader = NULL;

	if (KS_EXPECT(t, !ks_recorder_init_bytes(&f.rec, 256, KS_RECORDER_DROP_NEWEST, GFP_KERNEL)))
		reader = ks_team_start(t, 1, sleep_and_read, &f);
	if (reader) {
		ks_torture_run(t, &plan, &f);
		KS_EXPECT(t, all_heard(&f));
		WRITE_ONCE(f.is_over, true);
		write_context(&f, KS_TASK);
		ks_team_stop(reader);
		ks_note(t, "%llu records, one at a time", f.records);
		KS_EXPECT_EQ(t, f.overslept, 0);
	}
	ks_recorder_destroy(&f.rec);
}
