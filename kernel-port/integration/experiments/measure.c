// SPDX-License-Identifier: GPL-2.0 OR MIT
/* One sample. Every thread works from before the first is measured until after the last is. */

#include <time.h>

#include "experiments.h"
#include "marks.h"

enum phase { WARMING, MEASURING, COOLING, OVER };

static struct {
	_Alignas(128) _Atomic enum phase phase;
	const struct experiment *experiment;
	int threads;
} shared;

static _Alignas(128) atomic_int warm, measured;
static struct sample samples[CPU_SETSIZE];

static long now(void)
{
	struct timespec time;

	must(!clock_gettime(CLOCK_MONOTONIC, &time));
	return time.tv_sec * 1000000000L + time.tv_nsec;
}

static void sleep_for(double seconds)
{
	struct timespec time = { seconds, (seconds - (long)seconds) * 1e9 };

	must(!nanosleep(&time, NULL));
}

/* One batch at least. */
static struct counts work_until(enum phase end, int thread)
{
	struct counts sum = {};

	do {
		struct counts batch = shared.experiment->batch(thread, shared.threads);

		sum.operations += batch.operations;
		sum.misses += batch.misses;
	} while (shared.phase < end);
	return sum;
}

static void *work(void *number)
{
	int thread = (long)number;
	struct sample own = {};
	long start;

	own.all_operations = work_until(WARMING, thread).operations;
	warm++;
	own.all_operations += work_until(MEASURING, thread).operations;
	start = now();
	own.measured = work_until(COOLING, thread);
	own.nanoseconds = now() - start;
	measured++;
	own.all_operations += own.measured.operations + work_until(OVER, thread).operations;
	samples[thread] = own;
	return NULL;
}

struct sample measure(const struct experiment *experiment, int threads, double seconds)
{
	struct sample sum = {};
	struct team team;

	shared.experiment = experiment;
	shared.threads = threads;
	shared.phase = WARMING;
	warm = 0;
	measured = 0;
	team = team_start(threads, work);
	do {
		sleep_for(seconds / 5);
	} while (warm < threads);
	sleep_for(seconds / 10);

	shared.phase = MEASURING;
	emit_mark(MARK_BEGIN);
	sleep_for(seconds);
	emit_mark(MARK_END);
	shared.phase = COOLING;
	while (measured < threads)
		sleep_for(seconds / 100);
	shared.phase = OVER;
	team_join(team);

	for (int i = 0; i < threads; i++) {
		sum.measured.operations += samples[i].measured.operations;
		sum.measured.misses += samples[i].measured.misses;
		sum.nanoseconds += samples[i].nanoseconds / threads;
		sum.all_operations += samples[i].all_operations;
	}
	return sum;
}
