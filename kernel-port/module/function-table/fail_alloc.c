// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The function table and its links, short of memory. */

#include "harness/fail_alloc.h"

#include <kslots/function_table_links.h>

#include "suite.h"

/* The first link has a few functions. The second has all, and so the table grows. */
#define FEW 2
#define ALL 24

static void count_entry(struct ks_link *link, const struct ks_hit *hit)
{
	++*(int *)hit->args;
}

static void ignore_exit(struct ks_link *link, const struct ks_hit *hit, u64 result)
{
}

/* How many handlers run, for a call of each function. */
static int entries(struct ks_dispatcher *d, const unsigned long *addresses)
{
	struct ks_call call;
	int i, count = 0;

	for (i = 0; i < ALL; i++) {
		ks_call_enter(d, &call, addresses[i], &count);
		ks_call_exit(d, &call, &count, 0);
	}
	return count;
}

static int scenario(struct ks_test *t)
{
	struct ks_link first = { .entry = count_entry };
	struct ks_link second = { .entry = count_entry, .exit = ignore_exit };
	unsigned long addresses[ALL];
	struct ks_dispatcher d;
	int i, err;

	for (i = 0; i < ALL; i++)
		addresses[i] = ks_test_address(i);
	err = ks_dispatcher_init(&d, 1);
	if (err)
		return err;
	err = ks_dispatcher_attach(&d, &first, addresses, NULL, FEW);
	KS_EXPECT_EQ(t, entries(&d, addresses), err ? 0 : FEW);
	if (!err) {
		err = ks_dispatcher_attach(&d, &second, addresses, NULL, ALL);
		KS_EXPECT_EQ(t, entries(&d, addresses), err ? FEW : FEW + ALL);
		if (!err) {
			/* The table shrinks only if it can. */
			ks_fail_alloc_expect_success();
			ks_dispatcher_detach(&d, &second);
			KS_EXPECT_EQ(t, entries(&d, addresses), FEW);
		}
		ks_dispatcher_detach(&d, &first);
	}
	ks_dispatcher_destroy(&d);
	return err;
}

void ks_function_table_fail_alloc(struct ks_test *t)
{
	ks_fail_alloc(t, scenario);
}
