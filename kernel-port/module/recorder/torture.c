// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Writes and reads from every context at once, with records that check themselves. */

#include <linux/bitops.h>
#include <linux/hash.h>
#include <linux/random.h>

#include <kslots/recorder.h>

#include "harness/torture.h"
#include "suite.h"

/* Small, so that buffers are often full and readers are often lapped. */
#define CAPACITY 16
#define MAX_BURST 6
/* From which context on a handler dumps. Only x86-64 is sure to have NMIs. */
#define DUMPER (IS_ENABLED(CONFIG_X86) ? KS_NMI : KS_HARDIRQ)
/* With mixed lengths: a buffer's bytes, and the longest payload after a struct record. */
#define BYTES 2048
#define MAX_PAYLOAD 255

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
	bool is_mixed;
	/* How many dumps have begun over a write that had claimed its place. */
	atomic_t dumps;
	/* Each payload is a part of this. */
	u8 noise[2 * MAX_PAYLOAD + 1];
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

static size_t payload_length(const struct fixture *f, const struct record *record)
{
	return f->is_mixed ? (record->checksums[0] >> 32) % (MAX_PAYLOAD + 1) : 0;
}

static const u8 *payload(const struct fixture *f, const struct record *record)
{
	return f->noise + record->serial % (MAX_PAYLOAD + 1);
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
	if (f->is_mixed)
		err = ks_recorder_write_parts_timed(&f->rec, &record, sizeof(record),
						    payload(f, &record), payload_length(f, &record),
						    &record.time, tick);
	else
		err = ks_recorder_write_timed(&f->rec, &record, sizeof(record), &record.time, tick);
	ks_op_end(actor);
	local_inc(&account->attempted);
	if (err)
		local_inc(&account->dropped);
	if (actor->context == KS_TASK)
		migrate_enable();
}

/* What is wrong with a record from @cpu, or NULL. */
static const char *
check_record(struct fixture *f, unsigned int cpu, const struct record *record, size_t length)
{
	struct account *account = &f->accounts[cpu];
	int i;

	if (length < sizeof(*record) || length != sizeof(*record) + payload_length(f, record))
		return "a record has the wrong length";
	if (memcmp(record + 1, payload(f, record), length - sizeof(*record)))
		return "a payload is torn";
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

/* The caller is the reader of @cpu. Returns whether there was a record. */
static bool read_one(struct ks_actor *actor, struct fixture *f, unsigned int cpu)
{
	const struct record *record = NULL;
	const char *fault = NULL;
	struct record copy;
	u64 lost;

	if (f->is_mixed) {
		record = ks_recorder_peek(&f->rec, cpu, &lost);
		if (record)
			fault = check_record(f, cpu, record, ks_recorder_length(record));
		ks_recorder_consume(&f->rec, cpu);
	} else if (ks_recorder_read(&f->rec, cpu, &copy, sizeof(copy), &lost) > 0) {
		record = &copy;
		fault = check_record(f, cpu, record, sizeof(copy));
	}
	f->accounts[cpu].lost += lost;
	return ks_actor_expect(actor, !fault, fault) && record;
}

static void read_some(struct ks_actor *actor, struct fixture *f, unsigned int cpu, u32 count)
{
	struct account *account = &f->accounts[cpu];

	if (!cpu_possible(cpu) || test_and_set_bit_lock(0, &account->busy))
		return;
	/* Not between ks_op_begin() and ks_op_end(): the nesting that must be seen is of writes. */
	while (count && read_one(actor, f, cpu))
		count--;
	clear_bit_unlock(0, &account->busy);
}

/* No call tells whether this CPU is in the middle of a copy, so this looks inside. */
static bool interrupted_a_copy(struct fixture *f)
{
	u64 head = READ_ONCE(f->rec.buffers[smp_processor_id()]->head);

	return __ks_recorder_state(head) == __KS_HEAD_CLAIMED;
}

/*
 * As a crash handler would, writes a last record and empties this CPU's buffer.
 * Every finished write must then be accounted for, whatever lies unfinished below.
 */
static void write_and_dump(struct ks_actor *actor, struct fixture *f)
{
	unsigned int cpu = smp_processor_id();
	struct account *account = &f->accounts[cpu];
	bool is_over_a_copy = interrupted_a_copy(f);
	u64 finished;

	if (test_and_set_bit_lock(0, &account->busy))
		return;
	write_one(actor, f);
	finished = local_read(&account->attempted);
	while (read_one(actor, f, cpu))
		;
	/* An NMI over a hard IRQ's dump may have written after the last read. */
	if (finished == local_read(&account->attempted))
		ks_actor_expect(actor, account->delivered + account->lost >= finished,
				"a dump lacks a finished record");
	clear_bit_unlock(0, &account->busy);
	if (is_over_a_copy)
		atomic_inc(&f->dumps);
}

static bool has_dumped(void *data)
{
	return atomic_read(&((struct fixture *)data)->dumps);
}

static void step(struct ks_actor *actor)
{
	u32 writes = 1 + ks_actor_random(actor, MAX_BURST);

	if (actor->context >= DUMPER &&
	    (interrupted_a_copy(actor->data) || !ks_actor_random(actor, 4)))
		write_and_dump(actor, actor->data);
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
	return record && check_record(f, cpu, record, ks_recorder_length(record));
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
	ks_note(t, "%d dumps over an unfinished record", atomic_read(&f->dumps));
	KS_EXPECT(t, delivered && lost && has_dumped(f));
	if (mode == KS_RECORDER_OVERWRITE_OLDEST)
		KS_EXPECT(t, lost > dropped);
}

static void torture(struct ks_test *t, enum ks_recorder_mode mode, bool is_mixed)
{
	static const struct ks_torture plan = {
		.step = step,
		.has_coverage = has_dumped,
		.state_size = sizeof(u64),
	};
	struct fixture f = { .actors = ks_torture_actors(t), .is_mixed = is_mixed };
	u64 *serials = kvcalloc(nr_cpu_ids, f.actors * sizeof(*serials), GFP_KERNEL);
	int cpu, err;

	f.accounts = kvcalloc(nr_cpu_ids, sizeof(*f.accounts), GFP_KERNEL);
	get_random_bytes(f.noise, sizeof(f.noise));
	if (is_mixed)
		err = ks_recorder_init_bytes(&f.rec, BYTES, mode, GFP_KERNEL);
	else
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
	torture(t, KS_RECORDER_DROP_NEWEST, false);
}

static void each_write_is_delivered_whole_or_overwritten(struct ks_test *t)
{
	torture(t, KS_RECORDER_OVERWRITE_OLDEST, false);
}

static void mixed_lengths_are_delivered_whole_or_dropped(struct ks_test *t)
{
	torture(t, KS_RECORDER_DROP_NEWEST, true);
}

static void mixed_lengths_are_delivered_whole_or_overwritten(struct ks_test *t)
{
	torture(t, KS_RECORDER_OVERWRITE_OLDEST, true);
}

const struct ks_case ks_recorder_tortures[] = {
	KS_CASE(each_write_is_delivered_whole_or_dropped),
	KS_CASE(each_write_is_delivered_whole_or_overwritten),
	KS_CASE(mixed_lengths_are_delivered_whole_or_dropped),
	KS_CASE(mixed_lengths_are_delivered_whole_or_overwritten),
	KS_CASE(a_sleeping_reader_is_woken_from_every_context),
	KS_FAIL_ALLOC_CASE(ks_recorder_fail_alloc),
	{}
};
