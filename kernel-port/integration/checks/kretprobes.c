// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A kretprobe on readv(), which is hot with nothing to read into, and keeps its
 * instance for as long as we like on an empty pipe.
 */

#include <sys/uio.h>

#include "checks.h"

#ifdef __x86_64__
#define READV "__x64_sys_readv"
#else
#define READV "__arm64_sys_readv"
#endif

#define CALLS 5000

static struct tally returns;
static int wakeups[2];
static atomic_bool stop;

static void probe(int instances)
{
	must(!put(TRACING "kprobe_events", "r%d:ks_checks/readv " READV, instances));
	tally_open(&returns, "ks_checks/readv");
}

static void unprobe(void)
{
	tally_close(&returns);
	await(put(TRACING "kprobe_events", "-:ks_checks/readv"), ==, 0);
}

/* Linux's own count. It is not atomic, so it may lose misses that overlap. */
static long nmissed(void)
{
	FILE *profile = fopen(TRACING "kprobe_profile", "r");
	long missed;

	must(profile && fscanf(profile, " readv %*d %ld", &missed) == 1);
	fclose(profile);
	return missed;
}

static void *call(void *unused)
{
	for (int i = 0; i < CALLS; i++)
		expect(readv(wakeups[0], NULL, 0), ==, 0);
	return NULL;
}

static void *call_until_stopped(void *unused)
{
	while (!stop)
		expect(readv(wakeups[0], NULL, 0), ==, 0);
	return NULL;
}

static void *sleep_inside(void *unused)
{
	char byte = 0;

	expect(readv(wakeups[0], &(struct iovec){ &byte, 1 }, 1), ==, 1);
	expect(byte, ==, 'k');
	return NULL;
}

/* Returns once each of the sleepers has an instance. No other call may be under way. */
static struct team hold_instances(int sleepers)
{
	long before = counted("pool_gets");
	struct team team = team_start(sleepers, sleep_inside);

	await(counted("pool_gets") - before, ==, sleepers);
	return team;
}

static void wake(struct team sleepers)
{
	for (int i = 0; i < sleepers.size; i++)
		must(write(wakeups[1], "k", 1) == 1);
	team_join(sleepers);
}

static void kretprobe_with_an_instance_a_thread_never_misses(void)
{
	long threads = 2 * cpus;

	must(!pipe(wakeups));
	probe(threads);
	team_join(team_start(threads, call));
	expect(tally_sum(&returns), ==, threads * CALLS);
	expect(counted("pool_gets"), ==, threads * CALLS);
	expect(nmissed(), ==, 0);
	unprobe();
}

static void kretprobe_hits_and_misses_add_up(void)
{
	long threads = 2 * cpus, hits, misses;
	struct team first, second;

	must(!pipe(wakeups));
	probe(2);
	/* All CPUs compete for one instance. */
	first = hold_instances(1);
	team_join(team_start(threads, call));
	hits = tally_sum(&returns);
	misses = counted("pool_misses");
	note("%ld calls: %ld hits, %ld misses, of which Linux counted %ld", threads * CALLS, hits,
	     misses, nmissed());
	expect(hits + misses, ==, threads * CALLS);
	expect(hits, >, 0);
	expect(nmissed(), <=, misses);

	/* With both out, every call misses. Alone, it is sure to be counted. */
	second = hold_instances(1);
	misses = nmissed();
	call(NULL);
	expect(nmissed() - misses, ==, CALLS);
	expect(tally_sum(&returns), ==, hits);

	must(write(wakeups[1], "kk", 2) == 2);
	team_join(first);
	team_join(second);
	expect(tally_sum(&returns), ==, hits + 2);
	unprobe();
}

static void kretprobe_is_unregistered_while_instances_are_out(void)
{
	must(!pipe(wakeups));
	for (int round = 0; round < 3; round++) {
		long drops = counted("pool_drops"), gets = counted("pool_gets");
		struct team sleepers, callers;

		probe(3 * cpus);
		sleepers = hold_instances(2 * cpus);
		stop = false;
		callers = team_start(cpus, call_until_stopped);
		await(counted("pool_gets") - gets, >, CALLS);
		unprobe();
		stop = true;
		team_join(callers);

		/* Time for the pool's end, which comes after a grace period, to be wrong. */
		usleep(300000);
		expect(counted("pool_freed"), ==, round);
		wake(sleepers);
		await(counted("pool_freed"), ==, round + 1);
		expect(counted("pool_drops") - drops, >=, sleepers.size);
	}
}

static void kretprobe_survives_each_failed_allocation(void)
{
	/* The first bit of config asks for a return probe. */
	struct perf_event_attr attr = { .config = 1, .kprobe_func = (unsigned long)READV };
	FILE *type = fopen("/sys/bus/event_source/devices/kprobe/type", "r");
	int refused = 0;

	must(type && fscanf(type, "%u", &attr.type) == 1);
	/* The sweep ends at the first pool, since what follows is not ours. */
	while (!counted("pool_made")) {
		int event;

		fail_allocation(refused + 1);
		event = perf_open(&attr, -1, cpu_ids[0]);
		allocation_failed();
		if (event >= 0)
			close(event);
		else
			refused++;
	}
	note("%d refused", refused);
	/* A pool takes its store, its tables of shards and of nodes, and a shard a CPU. */
	expect(counted("pool_refused"), >=, 3 + cpus);
}

const struct check kretprobe_checks[] = {
	CHECK(kretprobe_with_an_instance_a_thread_never_misses),
	CHECK(kretprobe_hits_and_misses_add_up),
	CHECK(kretprobe_is_unregistered_while_instances_are_out),
	CHECK(kretprobe_survives_each_failed_allocation),
	{}
};
