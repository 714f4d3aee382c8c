// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The freelist, short of memory. */

#include "harness/fail_alloc.h"

#include <kslots/freelist.h>

#include "suite.h"

struct item {
	struct ks_freelist_node node;
};

static int build_and_destroy(struct ks_test *t, bool inline_objects, gfp_t gfp)
{
	const struct ks_freelist_objects *objects = KS_FREELIST_OBJECTS(struct item, node);
	struct ks_freelist list;
	int err;

	err = inline_objects ? ks_freelist_init_inline(&list, nr_cpu_ids, objects, gfp) :
			       ks_freelist_init(&list, nr_cpu_ids, gfp);
	/* Destroying it is harmless after an error. */
	KS_EXPECT(t, ks_freelist_try_destroy(&list, NULL, NULL));
	return err;
}

/* The harness finds what this leaks. */
static int force_with_one_out(struct ks_test *t)
{
	struct ks_freelist list;
	int err = ks_freelist_init_inline(&list, 2, KS_FREELIST_OBJECTS(struct item, node),
					  GFP_KERNEL);

	if (!err)
		KS_EXPECT(t, ks_freelist_get(&list));
	KS_EXPECT_EQ(t, ks_freelist_force_destroy(&list, NULL, NULL), !err);
	return err;
}

static int scenario(struct ks_test *t)
{
	return build_and_destroy(t, true, GFP_KERNEL) ?:
	       build_and_destroy(t, false, GFP_NOWAIT) ?: force_with_one_out(t);
}

void ks_freelist_fail_alloc(struct ks_test *t)
{
	ks_fail_alloc(t, scenario);
}
