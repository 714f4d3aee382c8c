// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * ks-checks: uses kretprobes, uprobes and hardware breakpoints as any program
 * would, and holds the results against the grafts' counters. It prints KTAP.
 *
 * The counters are the whole machine's, so nothing else may be probing.
 */

#include <dirent.h>

#include "checks.h"

#define COUNTERS "/sys/kernel/debug/kslots/"

static struct dirent **counters;
static int counter_count;
static long *at_start;

static long counter(const char *name)
{
	char path[sizeof(COUNTERS) + NAME_MAX];
	FILE *file;
	long value;

	snprintf(path, sizeof(path), COUNTERS "%s", name);
	file = fopen(path, "r");
	must(file && fscanf(file, "%ld", &value) == 1);
	fclose(file);
	return value;
}

long counted(const char *name)
{
	int i = 0;

	while (i < counter_count && strcmp(counters[i]->d_name, name))
		i++;
	expect(i, <, counter_count);
	return counter(name) - at_start[i];
}

/* Kept open in between, since opening allocates. */
static int fail_nth;

void fail_allocation(int nth)
{
	fail_nth = open("/proc/thread-self/fail-nth", O_RDWR);
	must(fail_nth >= 0);
	must(!put("/sys/kernel/debug/failslab/ignore-gfp-wait", "N"));
	must(!put("/sys/kernel/debug/failslab/verbose", "0"));
	must(dprintf(fail_nth, "%d", nth) > 0);
}

bool allocation_failed(void)
{
	char left;

	must(pread(fail_nth, &left, 1, 0) == 1 && write(fail_nth, "0", 1) == 1);
	close(fail_nth);
	return left == '0';
}

static void kunit_ran_on_the_grafts(void)
{
	note("%ld gets; %ld reserves, %ld refusals", counter("pool_gets"),
	     counter("ledger_reserves"), counter("ledger_refusals"));
	expect(counter("pool_gets"), >, 0);
	expect(counter("ledger_reserves"), >, 0);
	expect(counter("ledger_refusals"), >, 0);
}

static void all_that_was_taken_came_back(void)
{
	await(counter("pool_freed"), ==, counter("pool_made"));
	await(counter("pool_puts") + counter("pool_drops"), ==, counter("pool_gets"));
	await(counter("xol_freed"), ==, counter("xol_made"));
	await(counter("xol_releases"), ==, counter("xol_acquires"));
	await(counter("xol_reuses") + counter("xol_writes"), ==, counter("xol_acquires"));
	await(counter("ledger_releases"), ==, counter("ledger_reserves"));
}

static const struct check first[] = { CHECK(kunit_ran_on_the_grafts), {} };

static bool passes(const struct check *check)
{
	int status = -1;
	pid_t child;

	for (int i = 0; i < counter_count; i++)
		at_start[i] = counter(counters[i]->d_name);
	child = fork();
	if (!child) {
		setpgid(0, 0);
		check->run();
		/* So that the next case starts from counters that stand still. */
		all_that_was_taken_came_back();
		_exit(0);
	}
	must(child > 0 && waitpid(child, &status, 0) == child);
	if (WIFSIGNALED(status))
		note("killed by signal %d", WTERMSIG(status));
	kill(-child, SIGKILL);
	put(TRACING "dynamic_events", "-:ks_checks/");
	return !status;
}

static int is_counter(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

static void set_up(void)
{
	counter_count = scandir(COUNTERS, &counters, is_counter, alphasort);
	if (counter_count < 0 || access("/dev/ks_gate", W_OK) || access(TRACING "events", X_OK)) {
		fputs("ks-checks needs root, debugfs, tracefs, ks_gate.ko, and a ", stderr);
		fputs("grafted kernel with CONFIG_KSLOTS_COUNTERS\n", stderr);
		exit(2);
	}
	at_start = calloc(counter_count, sizeof(*at_start));
	must(at_start);
	set_up_process();
}

int main(int argc, char **argv)
{
	const struct check *lists[] = { first, kretprobe_checks, uprobe_checks, breakpoint_checks };
	bool after_kunit = argc == 2 && !strcmp(argv[1], "--after-kunit");
	int planned = 0, done = 0, failed = 0;

	setlinebuf(stdout);
	if (argc == 2 && !strcmp(argv[1], "--after-exec"))
		return uprobe_after_exec();
	if (argc > 1 + after_kunit) {
		fputs("usage: ks-checks [--after-kunit]\n", stderr);
		return 2;
	}
	set_up();

	for (int list = !after_kunit; list < COUNT_OF(lists); list++)
		for (const struct check *check = lists[list]; check->name; check++)
			planned++;
	printf("KTAP version 1\n1..%d\n", planned);
	for (int list = !after_kunit; list < COUNT_OF(lists); list++) {
		for (const struct check *check = lists[list]; check->name; check++) {
			bool passed = passes(check);

			failed += !passed;
			printf("%s %d %s\n", passed ? "ok" : "not ok", ++done, check->name);
		}
	}
	for (int i = 0; i < counter_count; i++)
		printf("# counter %s %ld\n", counters[i]->d_name, counter(counters[i]->d_name));
	return failed > 0;
}
