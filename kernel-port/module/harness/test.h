/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Suites, cases and checks. The results go to the kernel's log as KTAP, without
 * KUnit, which distributions leave out.
 *
 * All of this is for the task that runs the case, not for threads that it starts.
 */
#ifndef KS_HARNESS_TEST_H
#define KS_HARNESS_TEST_H

#include <linux/compiler.h>
#include <linux/types.h>

#include "probed.h"

/**
 * struct ks_test - a running case
 * @name: the case's name
 * @threads: how many threads the user asked for, never 0
 * @seconds: how long a torture test or a benchmark row lasts, never 0
 * @failures: how many checks have failed
 * @skipped: why the case cannot run, or NULL
 */
struct ks_test {
	const char *name;
	unsigned int threads;
	unsigned int seconds;
	unsigned int failures;
	const char *skipped;
};

/**
 * struct ks_case - one line of KTAP
 * @name: the promise that it checks
 * @run: the test, which may sleep
 */
struct ks_case {
	const char *name;
	void (*run)(struct ks_test *t);
};

#define KS_CASE(function) { .name = #function, .run = (function) }
/* Each suite has this one; see fail_alloc.h. */
#define KS_FAIL_ALLOC_CASE(function) { .name = "each_allocation_may_fail", .run = (function) }

/**
 * struct ks_suite - one structure's cases
 * @name: its directory's name, and its name in the suites parameter
 * @selftests: short and harmless cases, which always run
 * @tortures: cases for torture=1
 * @benchmarks: cases for bench=1
 * @exit: if not NULL, undoes what the cases left in place for the user. It is
 *	called when the module goes or its load fails, even if no case ran.
 *
 * Each list is NULL, or ends with an empty entry.
 */
struct ks_suite {
	const char *name;
	const struct ks_case *selftests;
	const struct ks_case *tortures;
	const struct ks_case *benchmarks;
	void (*exit)(void);
};

/* In suite.c. @id is the directory's name, with '_' for '-'. */
#define KS_DEFINE_SUITE(id)				\
	extern const struct ks_suite ks_suite_##id;	\
	const struct ks_suite ks_suite_##id

/* A failed check fails the case and returns false. The case goes on. */
#define KS_EXPECT(t, condition) \
	({ (condition) ? true : (ks_fail_at(t, __FILE__, __LINE__, "not %s", #condition), false); })

#define KS_EXPECT_EQ(t, actual, expected) \
	ks_expect_eq_at(t, __FILE__, __LINE__, #actual, actual, expected)

#define KS_FAIL(t, ...) ks_fail_at(t, __FILE__, __LINE__, __VA_ARGS__)

__printf(4, 5)
void ks_fail_at(struct ks_test *t, const char *file, int line, const char *format, ...);
bool ks_expect_eq_at(struct ks_test *t, const char *file, int line, const char *what,
		     s64 actual, s64 expected);
__printf(2, 3) void ks_note(struct ks_test *t, const char *format, ...);
void ks_skip(struct ks_test *t, const char *reason);
bool ks_sleep(struct ks_test *t, unsigned int ms);

/**
 * struct ks_plan - what the module's parameters ask of every suite
 * @threads: see &struct ks_test
 * @seconds: see &struct ks_test
 * @torture: whether to run the torture tests
 * @bench: whether to run the benchmarks
 */
struct ks_plan {
	unsigned int threads;
	unsigned int seconds;
	bool torture;
	bool bench;
};

bool ks_run_suites(const struct ks_suite *const *suites, unsigned int count,
		   const struct ks_plan *plan);

#endif /* KS_HARNESS_TEST_H */
