// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The module's parameters, and its load and unload. */

#define pr_fmt(format) KBUILD_MODNAME ": " format

#include <linux/cpumask.h>
#include <linux/module.h>
#include <linux/string.h>

#include "test.h"

#define MAX_THREADS 16384
#define MAX_SECONDS 86400

/* Kbuild defines KS_SUITES as a list, with a KS_SUITE(id) for each suite's directory. */
#define KS_SUITE(id) ks_suite_##id
extern const struct ks_suite KS_SUITES;
#undef KS_SUITE

#define KS_SUITE(id) (&ks_suite_##id)
static const struct ks_suite *const all_suites[] = { KS_SUITES };

static char *suites[16];
static unsigned int nr_named;
module_param_array(suites, charp, &nr_named, 0444);
MODULE_PARM_DESC(suites, "Suites to run, separated by commas (default: all)");

static struct ks_plan plan = { .seconds = 2 };
module_param_named(torture, plan.torture, bool, 0444);
MODULE_PARM_DESC(torture, "Also run the torture tests, which load every CPU and send NMIs");
module_param_named(bench, plan.bench, bool, 0444);
MODULE_PARM_DESC(bench, "Also run the benchmarks, which load every CPU");
module_param_named(threads, plan.threads, uint, 0444);
MODULE_PARM_DESC(threads, "Threads for torture and benchmarks (default, or 0: one a CPU)");
module_param_named(seconds, plan.seconds, uint, 0444);
MODULE_PARM_DESC(seconds, "Length of each torture test and benchmark row (default: 2)");

static const struct ks_suite *find_suite(const char *name)
{
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(all_suites); i++) {
		if (!strcmp(all_suites[i]->name, name))
			return all_suites[i];
	}
	pr_err("no suite \"%s\"\n", name);
	for (i = 0; i < ARRAY_SIZE(all_suites); i++)
		pr_err("there is \"%s\"\n", all_suites[i]->name);
	return NULL;
}

static void exit_suites(void)
{
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(all_suites); i++) {
		if (all_suites[i]->exit)
			all_suites[i]->exit();
	}
}

static int __init kslots_init(void)
{
	const struct ks_suite *named[ARRAY_SIZE(suites)];
	unsigned int i, j;

	if (plan.threads > MAX_THREADS) {
		pr_err("threads must be at most %d\n", MAX_THREADS);
		return -EINVAL;
	}
	if (!plan.seconds || plan.seconds > MAX_SECONDS) {
		pr_err("seconds must be from 1 to %d\n", MAX_SECONDS);
		return -EINVAL;
	}
	for (i = 0; i < nr_named; i++) {
		named[i] = find_suite(suites[i]);
		if (!named[i])
			return -EINVAL;
		for (j = 0; j < i; j++) {
			if (named[j] == named[i]) {
				pr_err("suite %s is named twice\n", suites[i]);
				return -EINVAL;
			}
		}
	}
	if (!plan.threads)
		plan.threads = num_online_cpus();

	if (ks_run_suites(nr_named ? named : all_suites, nr_named ?: ARRAY_SIZE(all_suites), &plan))
		return 0;
	exit_suites();
	return -ENOTRECOVERABLE;
}

module_init(kslots_init);
module_exit(exit_suites);

MODULE_DESCRIPTION("Self-tests, torture tests and benchmarks of the kslots headers");
MODULE_LICENSE("Dual MIT/GPL");
