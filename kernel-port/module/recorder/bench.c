// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The recorder beside the kernel's ring buffer. That always reads the clock, so
 * here ours does too: both keep 16 bytes and a time.
 */

#include <linux/ring_buffer.h>
#include <linux/sched/clock.h>

#include <kslots/recorder.h>

#include "harness/bench.h"
#include "suite.h"

#ifdef KS_HAVE_RING_BUFFER
#define BURST 2048
#define CAPACITY (4 * BURST)

struct workload {
	/* Whether each burst is read back; if not, the oldest records are overwritten. */
	bool drained;
};

struct payload {
	u64 words[2];
};

struct timed {
	u64 time;
	struct payload payload;
};

struct bench {
	bool drained;
	struct ks_recorder rec;
	struct trace_buffer *ring;
};

static void destroy(void *instance)
{
	struct bench *bench = instance;

	if (bench->ring)
		ring_buffer_free(bench->ring);
	ks_recorder_destroy(&bench->rec);
	kfree(bench);
}

static struct bench *create(const struct workload *workload, bool ours)
{
	enum ks_recorder_mode mode = workload->drained ? KS_RECORDER_DROP_NEWEST :
							 KS_RECORDER_OVERWRITE_OLDEST;
	struct bench *bench = kzalloc(sizeof(*bench), GFP_KERNEL);

	if (!bench)
		return NULL;
	bench->drained = workload->drained;
	if (ours) {
		if (!ks_recorder_init(&bench->rec, CAPACITY, sizeof(struct timed), mode,
				      GFP_KERNEL))
			return bench;
	} else {
		/* Its records are smaller than this, header and all. */
		bench->ring = ring_buffer_alloc(CAPACITY * sizeof(struct timed),
						workload->drained ? 0 : RB_FL_OVERWRITE);
		if (bench->ring)
			return bench;
	}
	destroy(bench);
	return NULL;
}

static void *ours_create(const void *workload, unsigned int threads)
{
	return create(workload, true);
}

static void *ring_create(const void *workload, unsigned int threads)
{
	return create(workload, false);
}

/* Preemption is off so that this thread is its CPU's only reader. */
static unsigned long ours_burst(void *instance, unsigned int thread)
{
	struct bench *bench = instance;
	unsigned long i, done = 0;
	int cpu = get_cpu();
	struct timed record;
	u64 lost;

	for (i = 0; i < BURST; i++) {
		record.payload = (struct payload){ { i, thread } };
		done += !ks_recorder_write_timed(&bench->rec, &record, sizeof(record), &record.time,
						 local_clock);
	}
	if (bench->drained) {
		done = 0;
		while (ks_recorder_read(&bench->rec, cpu, &record, sizeof(record), &lost) > 0) {
			barrier_data(&record);
			done++;
		}
	}
	put_cpu();
	return done;
}

static unsigned long ring_burst(void *instance, unsigned int thread)
{
	struct bench *bench = instance;
	struct ring_buffer_event *event;
	unsigned long i, lost, done = 0;
	struct timed record;
	int cpu;

	/* Its reader takes a lock of its own. */
	migrate_disable();
	cpu = smp_processor_id();
	for (i = 0; i < BURST; i++) {
		record.payload = (struct payload){ { i, thread } };
		done += !ring_buffer_write(bench->ring, sizeof(record.payload), &record.payload);
	}
	if (bench->drained) {
		done = 0;
		while ((event = ring_buffer_consume(bench->ring, cpu, &record.time, &lost))) {
			memcpy(&record.payload, ring_buffer_event_data(event),
			       sizeof(record.payload));
			barrier_data(&record);
			done++;
		}
	}
	migrate_enable();
	return done;
}

static void beside_the_ring_buffer(struct ks_test *t)
{
	static const struct ks_contender ours = { "kslots", ours_create, ours_burst, destroy };
	static const struct ks_contender ring = { "ring_buffer", ring_create, ring_burst, destroy };
	static const struct workload overwrite = { .drained = false };
	static const struct workload write_read = { .drained = true };

	ks_bench_compare(t, "overwrite", &overwrite, &ours, &ring);
	ks_bench_compare(t, "write-read", &write_read, &ours, &ring);
}
#else
static void beside_the_ring_buffer(struct ks_test *t)
{
	ks_skip(t, "this kernel does not export its ring buffer");
}
#endif

const struct ks_case ks_recorder_benchmarks[] = {
	KS_CASE(beside_the_ring_buffer),
	{}
};
