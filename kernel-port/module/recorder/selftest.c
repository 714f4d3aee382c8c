// SPDX-License-Identifier: GPL-2.0 OR MIT

#include <linux/cpu.h>
#include <linux/delay.h>
#include <linux/random.h>
#include <linux/workqueue.h>

#include <kslots/recorder.h>

#include "suite.h"

#define CAPACITY 4

static bool init(struct ks_test *t, struct ks_recorder *rec, enum ks_recorder_mode mode)
{
	return KS_EXPECT_EQ(t, ks_recorder_init(rec, CAPACITY - 1, sizeof(u64), mode, GFP_KERNEL),
			    0) && KS_EXPECT_EQ(t, ks_recorder_capacity(rec), CAPACITY);
}

/* Writes the numbers from @first to @last, and returns how many were dropped. */
static int write_range(struct ks_recorder *rec, u64 first, u64 last)
{
	int dropped = 0;

	for (; first <= last; first++)
		dropped += ks_recorder_write(rec, &first, sizeof(first)) == -ENOSPC;
	return dropped;
}

/* This CPU's buffer gives @gap losses, and then the numbers from @first to @last. */
static void expect_range(struct ks_test *t, struct ks_recorder *rec, u64 gap, u64 first, u64 last)
{
	u64 record = 0, lost;

	for (; first <= last; first++, gap = 0) {
		KS_EXPECT_EQ(t, ks_recorder_read(rec, smp_processor_id(), &record, sizeof(record),
						 &lost), 1);
		KS_EXPECT_EQ(t, record, first);
		KS_EXPECT_EQ(t, lost, gap);
	}
}

static void expect_end(struct ks_test *t, struct ks_recorder *rec, u64 gap)
{
	u64 record, lost;

	KS_EXPECT_EQ(t, ks_recorder_read(rec, smp_processor_id(), &record, sizeof(record), &lost),
		     0);
	KS_EXPECT_EQ(t, lost, gap);
}

static void drops_are_told_where_they_happened(struct ks_test *t)
{
	struct ks_recorder rec;

	migrate_disable();
	if (init(t, &rec, KS_RECORDER_DROP_NEWEST)) {
		KS_EXPECT_EQ(t, write_range(&rec, 1, 7), 3);
		expect_range(t, &rec, 0, 1, 2);
		KS_EXPECT_EQ(t, write_range(&rec, 8, 10), 1);
		expect_range(t, &rec, 0, 3, 4);
		expect_range(t, &rec, 3, 8, 9);
		expect_end(t, &rec, 1);
		expect_end(t, &rec, 0);
	}
	migrate_enable();
	ks_recorder_destroy(&rec);
}

static void overwriting_keeps_the_newest(struct ks_test *t)
{
	struct ks_recorder rec;

	migrate_disable();
	if (init(t, &rec, KS_RECORDER_OVERWRITE_OLDEST)) {
		KS_EXPECT_EQ(t, write_range(&rec, 1, 11), 0);
		expect_range(t, &rec, 7, 8, 9);
		KS_EXPECT_EQ(t, write_range(&rec, 12, 14), 0);
		expect_range(t, &rec, 1, 11, 14);
		expect_end(t, &rec, 0);
	}
	migrate_enable();
	ks_recorder_destroy(&rec);
}

struct merging {
	struct ks_test *t;
	struct ks_recorder rec;
	u64 time;
	u64 seen;
};

static void write_next_time(void *data)
{
	struct merging *m = data;

	write_range(&m->rec, m->time, m->time);
}

static int expect_next_time(unsigned int cpu, const void *record, u64 lost, void *context)
{
	struct merging *m = context;

	if (KS_EXPECT(m->t, record && !lost))
		KS_EXPECT_EQ(m->t, *(const u64 *)record, m->seen++);
	return 0;
}

static void a_merge_puts_all_cpus_in_order(struct ks_test *t)
{
	struct merging m = { .t = t };
	int turn, cpu;

	if (init(t, &m.rec, KS_RECORDER_DROP_NEWEST)) {
		cpus_read_lock();
		for (turn = 0; turn < CAPACITY; turn++) {
			for_each_online_cpu(cpu) {
				smp_call_function_single(cpu, write_next_time, &m, true);
				m.time++;
			}
		}
		cpus_read_unlock();
		KS_EXPECT_EQ(t, ks_recorder_drain_merged(&m.rec, 0, expect_next_time, &m,
							 GFP_KERNEL), 0);
		KS_EXPECT_EQ(t, m.seen, m.time);
	}
	ks_recorder_destroy(&m.rec);
}

struct bystander {
	struct work_struct work;
	bool queued;
	bool ran;
};

static void stand_by(struct work_struct *work)
{
	WRITE_ONCE(container_of(work, struct bystander, work)->ran, true);
}

/* Never sleeps, and ends the merge once another task has had this CPU. */
static int busy_wait(unsigned int cpu, const void *record, u64 lost, void *context)
{
	struct bystander *other = context;

	if (!other->queued)
		other->queued = queue_work_on(cpu, system_highpri_wq, &other->work);
	mdelay(1);
	return READ_ONCE(other->ran);
}

static void a_long_merge_lets_other_tasks_run(struct ks_test *t)
{
	struct bystander other = {};
	struct ks_recorder rec;

	if (!KS_EXPECT_EQ(t, ks_recorder_init(&rec, 4096, sizeof(u64), KS_RECORDER_DROP_NEWEST,
					      GFP_KERNEL), 0))
		return;
	INIT_WORK_ONSTACK(&other.work, stand_by);
	migrate_disable();
	write_range(&rec, 1, ks_recorder_capacity(&rec));
	KS_EXPECT_EQ(t, ks_recorder_drain_merged(&rec, 0, busy_wait, &other, GFP_KERNEL), 1);
	migrate_enable();
	flush_work(&other.work);
	destroy_work_on_stack(&other.work);
	ks_recorder_destroy(&rec);
}

static void bad_sizes_and_cpus_are_errors(struct ks_test *t)
{
	enum ks_recorder_mode mode = KS_RECORDER_DROP_NEWEST;
	struct ks_recorder rec;
	u64 record = 0, lost;
	u32 none = 0;

	/* Given the constant, sparse warns of code that is never reached. */
	OPTIMIZER_HIDE_VAR(none);
	KS_EXPECT_EQ(t, ks_recorder_init(&rec, none, 8, mode, GFP_KERNEL), -EINVAL);
	KS_EXPECT_EQ(t, ks_recorder_init(&rec, KS_MAX_OBJECTS + 1, 8, mode, GFP_KERNEL), -E2BIG);
	KS_EXPECT_EQ(t, ks_recorder_init(&rec, KS_MAX_OBJECTS, 112, mode, GFP_KERNEL), -EOVERFLOW);
	ks_recorder_destroy(&rec);
	migrate_disable();
	if (init(t, &rec, mode)) {
		KS_EXPECT_EQ(t, ks_recorder_write(&rec, &record, sizeof(u32)), -EINVAL);
		KS_EXPECT_EQ(t, ks_recorder_write_parts(&rec, &record, sizeof(record), NULL, 0),
			     -EINVAL);
		expect_end(t, &rec, 2);
		KS_EXPECT_EQ(t, ks_recorder_read(&rec, nr_cpu_ids, &record, sizeof(record), &lost),
			     -EINVAL);
	}
	migrate_enable();
	ks_recorder_destroy(&rec);
}

/* Writes a record of @length bytes from @bytes, in two parts, and reads it back. */
static bool round_trip(struct ks_test *t, struct ks_recorder *rec, const u8 *bytes, size_t length)
{
	size_t split = length % 11;
	const void *record;
	bool is_whole;
	u64 lost;

	KS_EXPECT(t, !ks_recorder_write_parts(rec, bytes, split, bytes + split, length - split));
	record = ks_recorder_peek(rec, smp_processor_id(), &lost);
	is_whole = KS_EXPECT(t, record && !lost) &&
		   KS_EXPECT_EQ(t, ks_recorder_length(record), length) &&
		   KS_EXPECT(t, !memcmp(record, bytes, length));
	ks_recorder_consume(rec, smp_processor_id());
	return is_whole;
}

static void try_lengths(struct ks_test *t, const u8 *bytes, enum ks_recorder_mode mode)
{
	struct ks_recorder rec;
	size_t length;
	u64 lost;

	if (!KS_EXPECT_EQ(t, ks_recorder_init_bytes(&rec, 70000, mode, GFP_KERNEL), 0))
		return;
	migrate_disable();
	for (length = 0; length < KS_RECORDER_MAX_SIZE; length += 1 + length / 32) {
		if (!round_trip(t, &rec, bytes, length))
			break;
	}
	round_trip(t, &rec, bytes, KS_RECORDER_MAX_SIZE);
	KS_EXPECT_EQ(t, ks_recorder_write_parts(&rec, bytes, 1, bytes, KS_RECORDER_MAX_SIZE),
		     -EMSGSIZE);
	KS_EXPECT(t, !ks_recorder_peek(&rec, smp_processor_id(), &lost));
	KS_EXPECT_EQ(t, lost, 1);
	migrate_enable();
	ks_recorder_destroy(&rec);
}

static void records_of_any_length_come_out_whole(struct ks_test *t)
{
	u8 *bytes = kvmalloc(KS_RECORDER_MAX_SIZE, GFP_KERNEL);

	if (!KS_EXPECT(t, bytes))
		return;
	get_random_bytes(bytes, KS_RECORDER_MAX_SIZE);
	try_lengths(t, bytes, KS_RECORDER_DROP_NEWEST);
	try_lengths(t, bytes, KS_RECORDER_OVERWRITE_OLDEST);
	kvfree(bytes);
}

struct late_writer {
	struct delayed_work work;
	struct ks_recorder rec;
};

static void write_two(struct work_struct *work)
{
	migrate_disable();
	write_range(&container_of(work, struct late_writer, work.work)->rec, 1, 2);
	migrate_enable();
}

static void a_reader_sleeps_until_its_watermark(struct ks_test *t)
{
	struct late_writer writer;

	if (!init(t, &writer.rec, KS_RECORDER_DROP_NEWEST))
		return;
	KS_EXPECT_EQ(t, ks_recorder_wait(&writer.rec, 2, 2), 0);
	INIT_DELAYED_WORK_ONSTACK(&writer.work, write_two);
	schedule_delayed_work(&writer.work, HZ / 20);
	/* It is 1 if the records were found only when the time was up. */
	KS_EXPECT(t, ks_recorder_wait(&writer.rec, 2, 20 * HZ) > 1);
	flush_delayed_work(&writer.work);
	destroy_delayed_work_on_stack(&writer.work);
	KS_EXPECT_EQ(t, ks_recorder_wait(&writer.rec, 3, 2), 0);
	ks_recorder_destroy(&writer.rec);
}

/* The file stays for user space to read, as xtask's load.sh does. */
static void the_examples_run(struct ks_test *t)
{
	int err = ks_recorder_example_file_init();

	KS_EXPECT_EQ(t, ks_recorder_example(), 1);
	if (!KS_EXPECT_EQ(t, err, 0))
		return;
	migrate_disable();
	ks_recorder_example_file_log(1, "hello");
	ks_recorder_example_file_log(2, "from the kernel");
	migrate_enable();
	ks_recorder_example_file_end();
}

const struct ks_case ks_recorder_selftests[] = {
	KS_CASE(drops_are_told_where_they_happened),
	KS_CASE(overwriting_keeps_the_newest),
	KS_CASE(a_merge_puts_all_cpus_in_order),
	KS_CASE(a_long_merge_lets_other_tasks_run),
	KS_CASE(bad_sizes_and_cpus_are_errors),
	KS_CASE(records_of_any_length_come_out_whole),
	KS_CASE(a_reader_sleeps_until_its_watermark),
	KS_CASE(a_file_gives_the_same_bytes_to_reads_of_any_size),
	KS_CASE(a_bad_address_or_a_close_loses_nothing),
	KS_CASE(a_file_wakes_its_poller_at_the_watermark),
	KS_CASE(a_blocking_read_ends_for_records_time_signals_and_the_end),
	KS_CASE(a_busy_recorder_starves_no_other_in_its_file),
	KS_CASE(the_examples_run),
	{}
};
