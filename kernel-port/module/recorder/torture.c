// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Writes and reads from every context at once, with records that check themselves. */

#include <linux/bitops.h>
#include <linux/hash.h>

#include <kslots/recorder.h>

#include "harness/torture.h"
#include "suite.h"

/* Small, so that buffers are often full and readers are often lapped. */
#define CAPACITY 16
#define MAX_BURST 6

struct record {
	u64 time;
	u32 actor;
	u32 cpu;
	/* Counts the actor's writes, from 1. */
	u64 serial;
	/* Each follows from the actor and the serial number. */
	u64 checksums[3];
};

/* What is known of one CPU's buffer. */
struct account {
	/* Counted by the writers. */
	local_t attempted;
	local_t dropped;
	/* Bit 0 makes its holder the reader, who owns the rest. */
	unsigned long busy;
	u64 delivered;
	u64 lost;
	u64 time;
	/* Each actor's last serial number here. */
	u64 *serials;
} ____cacheline_aligned;

struct fixture {
	struct ks_recorder rec;
	struct account *accounts;
	unsigned int actors;
};

static DEFINE_PER_CPU(u64, ticks);

/* Unlike a real clock, it never gives the same time twice. */
static u64 tick(void)
{
	return this_cpu_inc_return(ticks);
}

static u64 checksum(const struct record *record, int which)
{
	return (record->serial << 16 ^ record->actor) * GOLDEN_RATIO_64 + which;
}

static void write_one(struct ks_actor *actor, struct fixture *f)
{
	u64 *serial = actor->state;
	struct record record = { .actor = actor->id, .serial = ++*serial };
	struct account *account;
	int i, err;

	for (i = 0; i < ARRAY_SIZE(record.checksums); i++)
		record.checksums[i] = checksum(&record, i);
	/* Only the recorder may mask preemption: on PREEMPT_RT, a softirq strikes by preempting. */
	if (actor->context == KS_TASK)
		migrate_disable();
	record.cpu = smp_processor_id();
	account = &f->accounts[record.cpu];
	ks_op_begin(actor);
	err = ks_recorder_write_timed(&f->rec, &record, sizeof(record), &record.time, tick);
	ks_op_end(actor);
	local_inc(&account->attempted);
	if (err)
		local_inc(&account->dropped);
	if (actor->context == KS_TASK)
		migrate_enable();
}

/* What is wrong with a record from @cpu, or NULL. */
static const char *check_record(struct fixture *f, unsigned int cpu, const struct record *record)
{
	struct account *account = &f->accounts[cpu];
	int i;

	for (i = 0; i < ARRAY_SIZE(record->checksums); i++) {
		if (record->checksums[i] != checksum(record, i))
			return "a record is torn";
	}
	if (record->cpu != cpu || record->actor >= f->actors)
		return "a record is in the wrong buffer";
	if (record->serial <= account->serials[record->actor])
		return "a record is repeated or out of order";
	if (record->time <= account->time)
		return "a buffer goes back in time";
	account->serials[record->actor] = record->serial;
	account->time = record->time;
	account->delivered++;
	return NULL;
}

static void read_some(struct ks_actor *actor, struct fixture *f, unsigned int cpu, u32 count)
{
	struct account *account = &f->accounts[cpu];
	struct record record;
	const char *fault;
	int found = 1;
	u64 lost;

	if (!cpu_possible(cpu) || test_and_set_bit_lock(0, &account->busy))
		return;
	/* Not between ks_op_begin() and ks_op_end(): the nesting that must be seen is of writes. */
	while (count-- && found > 0) {
		found = ks_recorder_read(&f->rec, cpu, &record, sizeof(record), &lost);
		account->lost += lost;
		fault = found > 0 ? check_record(f, cpu, &record) : NULL;
		ks_actor_expect(actor, !fault, fault);
	}
	clear_bit_unlock(0, &account->busy);
}

static void step(struct ks_actor *actor)
{
	u32 writes = 1 + ks_actor_random(actor, MAX_BURST);

	/* Now and then a handler goes right round, to the record that it interrupted. */
	if (actor->context != KS_TASK && !ks_actor_random(actor, 4))
		writes += CAPACITY;
	while (writes--)
		write_one(actor, actor->data);
	read_some(actor, actor->data, ks_actor_random(actor, nr_cpu_ids),
		  ks_actor_random(actor, 2 * MAX_BURST));
}

static int take_the_rest(unsigned int cpu, const void *record, u64 lost, void *context)
{
	struct fixture *f = context;

	f->accounts[cpu].lost += lost;
	return record && check_record(f, cpu, record);
}

static void audit(struct ks_test *t, struct fixture *f, enum ks_recorder_mode mode)
{
	u64 delivered = 0, lost = 0, dropped = 0;
	struct account *account;
	int cpu;

	KS_EXPECT_EQ(t, ks_recorder_drain_merged(&f->rec, offsetof(struct record, time),
						 take_the_rest, f, GFP_KERNEL), 0);
	for_each_possible_cpu(cpu) {
		account = &f->accounts[cpu];
		KS_EXPECT_EQ(t, account->delivered + account->lost,
			     local_read(&account->attempted));
		if (mode == KS_RECORDER_DROP_NEWEST)
			KS_EXPECT_EQ(t, account->lost, local_read(&account->dropped));
		delivered += account->delivered;
		lost += account->lost;
		dropped += local_read(&account->dropped);
	}
	ks_note(t, "%llu delivered, %llu dropped, %llu overwritten", delivered, dropped,
		lost - dropped);
	KS_EXPECT(t, delivered && lost);
	if (mode == KS_RECORDER_OVERWRITE_OLDEST)
		KS_EXPECT(t, lost > dropped);
}

static void torture(struct ks_test *t, enum ks_recorder_mode mode)
{
	static const struct ks_torture plan = { .step = step, .state_size = sizeof(u64) };
	struct fixture f = { .actors = ks_torture_actors(t) };
	u64 *serials = kvcalloc(nr_cpu_ids, f.actors * sizeof(*serials), GFP_KERNEL);
	int cpu, err;

	f.accounts = kvcalloc(nr_cpu_ids, sizeof(*f.accounts), GFP_KERNEL);
	err = ks_recorder_init(&f.rec, CAPACITY, sizeof(struct record), mode, GFP_KERNEL);
	if (KS_EXPECT(t, serials && f.accounts) && KS_EXPECT_EQ(t, err, 0)) {
		for_each_possible_cpu(cpu)
			f.accounts[cpu].serials = serials + cpu * f.actors;
		if (ks_torture_run(t, &plan, &f))
			audit(t, &f, mode);
	}
	ks_recorder_destroy(&f.rec);
	kvfree(f.accounts);
	kvfree(serials);
}

static void each_write_is_delivered_whole_or_dropped(struct ks_test *t)
{
	torture(t, KS_RECORDER_DROP_NEWEST);
}

static void each_write_is_delivered_whole_or_overwritten(struct ks_test *t)
{
	torture(t, KS_RECORDER_OVERWRITE_OLDEST);
}

const struct ks_case ks_recorder_tortures[] = {
	KS_CASE(each_write_is_delivered_whole_or_dropped),
	KS_CASE(each_write_is_delivered_whole_or_overwritten),
	KS_FAIL_ALLOC_CASE(ks_recorder_fail_alloc),
	{}
};
