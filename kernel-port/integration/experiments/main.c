// SPDX-License-Identifier: GPL-2.0 OR MIT
/* ks-experiments: times probes, breakpoints and tracers on the running kernel, and writes CSV. */

#include "experiments.h"

#define FORMAT_VERSION 1
/* The exit status of a round whose case this kernel cannot run. */
#define SKIPPED 77

#ifdef __x86_64__
#define COUNT_DOWN "1: dec %0; jnz 1b"
#else
#define COUNT_DOWN "1: subs %0, %0, #1; b.ne 1b"
#endif

static const char usage[] =
	"usage: ks-experiments FILE.csv [PARAMETER=VALUE]...\n"
	"  seconds=S       the length of a sample, from 0.001 to 3600 (default: 1)\n"
	"  rounds=N        the samples of each kind, up to 1000 (default: 5)\n"
	"  threads=A,B...  up to one for each CPU (default: 1, 2, 4... and all)\n"
	"  only=WORD       the cases with that in their names, such as uprobe\n";

int this_round;
static int thread_counts[CPU_SETSIZE], steps, rounds = 5;
static const char *only = "";
static double seconds = 1;
static FILE *csv;

/* An operation is one instruction: the clock's scale, when an emulator counts those. */
static struct counts count_down(int thread, int threads)
{
	long left = 50000;

	asm volatile(COUNT_DOWN : "+r" (left) : : "cc");
	return (struct counts){ 2 * 50000 };
}

static const struct experiment calibration[] = { { "clock/instruction", NULL, count_down }, {} };

static bool parse_threads(const char *list)
{
	int count, used;

	for (steps = 0; steps < COUNT_OF(thread_counts); list += used + 1) {
		if (sscanf(list, "%5d%n", &count, &used) != 1 || count < 1 || count > cpus)
			return false;
		thread_counts[steps++] = count;
		if (list[used] != ',')
			return !list[used];
	}
	return false;
}

static bool parse(const char *parameter)
{
	char more;

	if (!strncmp(parameter, "threads=", 8))
		return parse_threads(parameter + 8);
	if (!strncmp(parameter, "only=", 5)) {
		only = parameter + 5;
		return true;
	}
	if (sscanf(parameter, "seconds=%lf%c", &seconds, &more) == 1)
		return seconds >= 0.001 && seconds <= 3600;
	if (sscanf(parameter, "rounds=%5d%c", &rounds, &more) == 1)
		return rounds >= 1 && rounds <= 1000;
	return false;
}

/* A base runs whenever one of its experiment's cases does. Those follow it in its list. */
static bool is_chosen(const struct experiment *experiment)
{
	size_t prefix = strcspn(experiment->name, "/") + 1;

	if (!experiment->is_base)
		return strstr(experiment->name, only);
	for (const struct experiment *next = experiment; next->name; next++) {
		if (!strncmp(next->name, experiment->name, prefix) && strstr(next->name, only))
			return true;
	}
	return false;
}

/* One sample at each number of threads. Gives the process's exit status. */
static int sample_each_count(const struct experiment *experiment)
{
	long operations = 0;
	char row[160];

	if (experiment->set_up && !experiment->set_up(experiment->variant)) {
		note("skipped: this kernel or machine lacks it");
		return SKIPPED;
	}
	for (int step = 0; step < steps; step++) {
		struct sample sample = measure(experiment, thread_counts[step], seconds);

		expect(sample.measured.operations, >, 0);
		snprintf(row, sizeof(row), "%d,%s,%d,%ld,%ld,%ld", FORMAT_VERSION, experiment->name,
			 thread_counts[step], sample.measured.operations, sample.measured.misses,
			 sample.nanoseconds);
		fprintf(csv, "%s\n", row);
		/* Of a guest that crashes or is stopped, only the console is left. */
		printf("sample: %s\n", row);
		must(!fflush(csv));
		operations += sample.all_operations;
	}
	if (experiment->finish)
		experiment->finish(operations);
	return 0;
}

/*
 * Each round sets the case up anew, in a process of its own. So the spread shows a slow
 * drift, and the luck of a set-up: a hash table's collisions, or where an allocation fell.
 * Gives the wait status.
 */
static int run_round(const struct experiment *experiment)
{
	pid_t child = fork();
	int status;

	if (!child) {
		signal(SIGINT, SIG_DFL);
		_exit(sample_each_count(experiment));
	}
	must(child > 0 && waitpid(child, &status, 0) == child);
	put(TRACING "uprobe_events", "-:ks_experiments/hit");
	return status;
}

int main(int argc, char **argv)
{
	const struct experiment *lists[] = {
		calibration, uprobe_experiments, thread_experiments, kernel_experiments
	}, *chosen[32];
	int count = 0;

	setlinebuf(stdout);
	set_up_process();
	for (int threads = 1; threads < cpus; threads *= 2)
		thread_counts[steps++] = threads;
	thread_counts[steps++] = cpus;
	for (int i = 2; i < argc; i++) {
		if (!parse(argv[i])) {
			fprintf(stderr, "ks-experiments: cannot use '%s' on %d CPUs\n%s", argv[i],
				cpus, usage);
			return 2;
		}
	}
	for (int list = 0; list < COUNT_OF(lists); list++) {
		for (const struct experiment *next = lists[list]; next->name; next++) {
			expect(count, <, COUNT_OF(chosen));
			if (is_chosen(next))
				chosen[count++] = next;
		}
	}
	if (argc < 2 || argv[1][0] == '-' || !count) {
		fputs(count ? usage : "ks-experiments: no case has that name\n", stderr);
		return 2;
	}
	if (access("/dev/ks_experiments", W_OK) || access(TRACING "events", X_OK)) {
		fputs("ks-experiments needs root, tracefs and ks_experiments.ko\n", stderr);
		return 2;
	}

	csv = fopen(argv[1], "w");
	must(csv && fputs("version,case,threads,operations,misses,nanoseconds\n", csv) >= 0);
	must(!fflush(csv));
	/* Ctrl-C ends the case, after which its probe is removed. */
	signal(SIGINT, SIG_IGN);
	for (int i = 0; i < count; i++) {
		int status = 0;

		for (this_round = 0; this_round < rounds && !status; this_round++) {
			printf("[%d/%d] %s, round %d, %.0f s of samples to go\n", i + 1, count,
			       chosen[i]->name, this_round + 1,
			       ((count - i) * rounds - this_round) * steps * seconds * 1.3);
			status = run_round(chosen[i]);
		}
		if (status && status != W_EXITCODE(SKIPPED, 0)) {
			fprintf(stderr, "ks-experiments: %s did not finish\n", chosen[i]->name);
			return 1;
		}
	}
	return 0;
}
