// SPDX-License-Identifier: GPL-2.0 OR MIT

#include <linux/math64.h>
#include <linux/slab.h>
#include <linux/sort.h>
#include <linux/timekeeping.h>

#include "bench.h"
#include "threads.h"

#define ROUNDS 5
#define WARM_UP_MS 20
/* A round in which no operation succeeded is extended, but only so often. */
#define MAX_EXTENSIONS 50

struct tally {
	unsigned long ops;
} ____cacheline_aligned;

struct round {
	const struct ks_contender *contender;
	void *instance;
	struct tally tallies[];
};

static void burst(void *data, unsigned int thread)
{
	struct round *round = data;
	unsigned long ops = round->contender->burst(round->instance, thread);

	WRITE_ONCE(round->tallies[thread].ops, round->tallies[thread].ops + ops);
}

static u64 total_ops(const struct round *round, unsigned int threads)
{
	u64 ops = 0;

	while (threads--)
		ops += READ_ONCE(round->tallies[threads].ops);
	return ops;
}

/* Samples the running threads twice, so that their start and stop are not timed. */
static u64 sample(struct ks_test *t, const struct round *round, unsigned int threads)
{
	unsigned int ms = t->seconds * MSEC_PER_SEC / (2 * ROUNDS);
	u64 start, before, ops;
	int extensions;

	if (!ks_sleep(t, WARM_UP_MS))
		return 0;
	before = total_ops(round, threads);
	start = ktime_get_ns();
	for (extensions = 0; extensions <= MAX_EXTENSIONS; extensions++) {
		if (!ks_sleep(t, ms))
			return 0;
		ops = total_ops(round, threads) - before;
		if (ops)
			return mul_u64_u64_div_u64(ktime_get_ns() - start, 100 * threads, ops) ?: 1;
	}
	KS_FAIL(t, "%s completed no operation", round->contender->name);
	return 0;
}

/* One thread's time for an operation, in hundredths of a nanosecond; 0 on failure. */
static u64 time_round(struct ks_test *t, const struct ks_contender *contender,
		      const void *workload, unsigned int threads)
{
	struct round *round = kvzalloc(struct_size(round, tallies, threads), GFP_KERNEL);
	struct ks_team *team;
	u64 cost = 0;

	if (!KS_EXPECT(t, round))
		return 0;
	round->contender = contender;
	round->instance = contender->create(workload, threads);
	if (round->instance) {
		team = ks_team_start(t, threads, burst, round);
		if (team) {
			cost = sample(t, round, threads);
			ks_team_stop(team);
		}
		contender->destroy(round->instance);
	} else {
		KS_FAIL(t, "cannot create %s for %u threads", contender->name, threads);
	}
	kvfree(round);
	return cost;
}

static int compare_u64(const void *a, const void *b)
{
	const u64 *left = a, *right = b;

	return (*left > *right) - (*left < *right);
}

static u64 median(u64 *values)
{
	sort(values, ROUNDS, sizeof(*values), compare_u64, NULL);
	return values[ROUNDS / 2];
}

static bool print_row(struct ks_test *t, const char *name, const void *workload,
		      const struct ks_contender *ours, const struct ks_contender *peer,
		      unsigned int threads)
{
	u64 our_costs[ROUNDS], peer_costs[ROUNDS], our_cost, peer_cost, ratio;
	int i;

	/* In turns, so that a change in the machine's speed reaches both. */
	for (i = 0; i < ROUNDS; i++) {
		our_costs[i] = time_round(t, ours, workload, threads);
		peer_costs[i] = our_costs[i] ? time_round(t, peer, workload, threads) : 0;
		if (!peer_costs[i])
			return false;
	}
	our_cost = median(our_costs);
	peer_cost = median(peer_costs);
	ratio = DIV64_U64_ROUND_CLOSEST(100 * peer_cost, our_cost);
	ks_note(t, "workload=%s threads=%u %s_ns=%llu.%02llu %s_ns=%llu.%02llu ratio=%llu.%02llu",
		name, threads, ours->name, our_cost / 100, our_cost % 100,
		peer->name, peer_cost / 100, peer_cost % 100, ratio / 100, ratio % 100);
	return true;
}

/**
 * ks_bench_compare() - print a row for 1, 2, 4... threads, up to the case's number
 * @t: the case
 * @name: the workload's name, without spaces
 * @workload: passed to &ks_contender.create
 * @ours: our structure
 * @peer: the other
 *
 * Each time is the median of five rounds. A ratio above 1 means that ours is faster.
 */
void ks_bench_compare(struct ks_test *t, const char *name, const void *workload,
		      const struct ks_contender *ours, const struct ks_contender *peer)
{
	unsigned int threads = 1;

	while (print_row(t, name, workload, ours, peer, threads) && threads < t->threads)
		threads = min(2 * threads, t->threads);
}
