// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Runs suites, and prints their results as KTAP. */

#include <linux/kernel.h>
#include <linux/sched/signal.h>
#include <linux/string.h>

#include "test.h"

#define NESTED "    "

/* A check in a loop must not flood a slow console. */
#define MAX_FAILURES_SHOWN 10

void ks_fail_at(struct ks_test *t, const char *file, int line, const char *format, ...)
{
	va_list args;
	struct va_format message = { .fmt = format, .va = &args };

	if (++t->failures > MAX_FAILURES_SHOWN)
		return;
	va_start(args, format);
	pr_err(NESTED "# %s: FAILED at %s:%d: %pV\n", t->name, kbasename(file), line, &message);
	va_end(args);
}

bool ks_expect_eq_at(struct ks_test *t, const char *file, int line, const char *what,
		     s64 actual, s64 expected)
{
	if (actual != expected)
		ks_fail_at(t, file, line, "%s is %lld, not %lld", what, actual, expected);
	return actual == expected;
}

/**
 * ks_note() - print a line of diagnostics
 * @t: the case
 * @format: as for printk(), without the newline
 * @...: its arguments
 */
void ks_note(struct ks_test *t, const char *format, ...)
{
	va_list args;
	struct va_format message = { .fmt = format, .va = &args };

	va_start(args, format);
	pr_info(NESTED "# %s: %pV\n", t->name, &message);
	va_end(args);
}

/**
 * ks_skip() - report the case as skipped, unless it fails
 * @t: the case
 * @reason: what this kernel lacks; a string that outlives the case
 */
void ks_skip(struct ks_test *t, const char *reason)
{
	t->skipped = reason;
}

/**
 * ks_sleep() - sleep, unless the user kills insmod
 * @t: the case
 * @ms: for how long
 *
 * Return: false if it was killed, which fails the case.
 */
bool ks_sleep(struct ks_test *t, unsigned int ms)
{
	long left = msecs_to_jiffies(ms);

	while (left && !fatal_signal_pending(current))
		left = schedule_timeout_killable(left);
	if (left)
		KS_FAIL(t, "killed by a signal");
	return !left;
}

static unsigned int count_cases(const struct ks_case *cases)
{
	unsigned int count = 0;

	while (cases && cases[count].run)
		count++;
	return count;
}

static bool run_case(const struct ks_case *c, unsigned int number, const struct ks_plan *plan)
{
	struct ks_test t = { .name = c->name, .threads = plan->threads, .seconds = plan->seconds };

	if (fatal_signal_pending(current))
		KS_FAIL(&t, "killed by a signal");
	else
		c->run(&t);

	if (t.failures)
		pr_err(NESTED "not ok %u %s\n", number, t.name);
	else if (t.skipped)
		pr_info(NESTED "ok %u %s # SKIP %s\n", number, t.name, t.skipped);
	else
		pr_info(NESTED "ok %u %s\n", number, t.name);
	return !t.failures;
}

static bool run_suite(const struct ks_suite *suite, const struct ks_plan *plan)
{
	const struct ks_case *lists[] = {
		suite->selftests,
		plan->torture ? suite->tortures : NULL,
		plan->bench ? suite->benchmarks : NULL,
	};
	unsigned int list, i, total = 0, number = 0;
	bool passed = true;

	for (list = 0; list < ARRAY_SIZE(lists); list++)
		total += count_cases(lists[list]);
	pr_info(NESTED "KTAP version 1\n");
	pr_info(NESTED "# Subtest: %s\n", suite->name);
	pr_info(NESTED "1..%u\n", total);

	for (list = 0; list < ARRAY_SIZE(lists); list++) {
		for (i = 0; i < count_cases(lists[list]); i++)
			passed &= run_case(&lists[list][i], ++number, plan);
	}
	return passed;
}

/**
 * ks_run_suites() - run suites, and print one KTAP document
 * @suites: the suites
 * @count: how many
 * @plan: which of their cases, and how hard
 *
 * Return: whether no case failed.
 */
bool ks_run_suites(const struct ks_suite *const *suites, unsigned int count,
		   const struct ks_plan *plan)
{
	bool all_passed = true;
	unsigned int i;

	pr_info("KTAP version 1\n");
	pr_info("1..%u\n", count);
	for (i = 0; i < count; i++) {
		bool passed = run_suite(suites[i], plan);

		pr_info("%s %u %s\n", passed ? "ok" : "not ok", i + 1, suites[i]->name);
		all_passed &= passed;
	}
	return all_passed;
}
