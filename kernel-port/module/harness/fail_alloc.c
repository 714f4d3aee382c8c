// SPDX-License-Identifier: GPL-2.0 OR MIT

#include <linux/string.h>
#include <linux/xarray.h>

#define KS_FAIL_ALLOC_KEEP_NAMES
#include "fail_alloc.h"

#define MAX_SITES 16

struct site {
	const char *file;
	int line;
	unsigned int failures;
};

static struct injection {
	struct ks_test *t;
	/* The allocation that brings this to 0 fails. */
	unsigned long countdown;
	/* Where that was, once it has. */
	struct site failed;
	/* Whether the scenario must succeed all the same. */
	bool optional;
} injection;

/* What is allocated and not yet freed, by address. */
static DEFINE_XARRAY(live);

bool ks_alloc_is_allowed(const char *file, int line)
{
	if (--injection.countdown)
		return true;
	injection.failed = (struct site){ kbasename(file), line };
	return false;
}

void ks_alloc_track(unsigned long memory)
{
	if (!ZERO_OR_NULL_PTR(memory))
		KS_EXPECT_EQ(injection.t, xa_insert(&live, memory, xa_mk_value(0), GFP_KERNEL), 0);
}

void ks_alloc_untrack(unsigned long memory)
{
	if (!ZERO_OR_NULL_PTR(memory) && !xa_erase(&live, memory))
		KS_FAIL(injection.t, "memory was freed twice, or fail_alloc.h lacks its allocator");
}

/**
 * ks_fail_alloc_expect_success() - say that the rest of the scenario can do without memory
 */
void ks_fail_alloc_expect_success(void)
{
	injection.optional = !injection.failed.file;
}

static void count(struct ks_test *t, struct site *sites, struct site failed)
{
	struct site *site;

	for (site = sites; site < sites + MAX_SITES; site++) {
		if (!site->file)
			*site = failed;
		if (site->line == failed.line && !strcmp(site->file, failed.file)) {
			site->failures++;
			return;
		}
	}
	KS_FAIL(t, "more than %d sites allocate", MAX_SITES);
}

/* Returns whether the scenario made as many as @nth allocations. */
static bool run_once(struct ks_test *t, ks_scenario_fn scenario, unsigned long nth)
{
	int err;

	injection = (struct injection){ .t = t, .countdown = nth };
	err = scenario(t);
	KS_EXPECT_EQ(t, err, injection.failed.file && !injection.optional ? -ENOMEM : 0);
	if (!xa_empty(&live))
		KS_FAIL(t, "memory leaked");
	xa_destroy(&live);
	if (t->failures && injection.failed.file)
		ks_note(t, "that was after allocation %lu failed, in %s line %d", nth,
			injection.failed.file, injection.failed.line);
	return injection.failed.file;
}

/**
 * ks_fail_alloc() - run a scenario with its first allocation failing, then its second...
 * @t: the case
 * @scenario: must give -ENOMEM and leak nothing each time, and succeed in the end
 */
void ks_fail_alloc(struct ks_test *t, ks_scenario_fn scenario)
{
	struct site sites[MAX_SITES] = {};
	unsigned long nth = 1;
	unsigned int i;

	while (run_once(t, scenario, nth++) && !t->failures) {
		count(t, sites, injection.failed);
		KS_EXPECT(t, !fatal_signal_pending(current));
		cond_resched();
	}
	KS_EXPECT(t, sites[0].file);
	for (i = 0; i < MAX_SITES && sites[i].file; i++)
		ks_note(t, "site=%s:%d failures=%u", sites[i].file, sites[i].line,
			sites[i].failures);
}
