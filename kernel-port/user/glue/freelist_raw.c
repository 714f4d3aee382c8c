// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The freelist's inline calls as symbols, with their arguments unchanged, for
 * src/freelist_raw.rs. This is also the second source file that includes the header.
 */
#include <kslots/freelist.h>

/* The room that the Rust gives a list. */
static_assert(sizeof(struct ks_freelist) <= 32 * sizeof(u64));

static gfp_t gfp_of(bool may_sleep)
{
	return may_sleep ? GFP_KERNEL : GFP_ATOMIC;
}

int raw_freelist_init(struct ks_freelist *fl, u32 capacity, bool may_sleep)
{
	return ks_freelist_init(fl, capacity, gfp_of(may_sleep));
}

int raw_freelist_init_inline(struct ks_freelist *fl, u32 capacity,
			     const struct ks_freelist_objects *objects, bool may_sleep)
{
	return ks_freelist_init_inline(fl, capacity, objects, gfp_of(may_sleep));
}

int raw_freelist_try_add(struct ks_freelist *fl, struct ks_freelist_node *node)
{
	return ks_freelist_try_add(fl, node);
}

struct ks_freelist_node *raw_freelist_get(struct ks_freelist *fl)
{
	return ks_freelist_get(fl);
}

int raw_freelist_put(struct ks_freelist *fl, struct ks_freelist_node *node)
{
	return ks_freelist_put(fl, node);
}

u32 raw_freelist_free_estimate(struct ks_freelist *fl)
{
	return ks_freelist_free_estimate(fl);
}

u64 raw_freelist_misses(struct ks_freelist *fl)
{
	return ks_freelist_misses(fl);
}

bool raw_freelist_try_destroy(struct ks_freelist *fl, ks_freelist_release_fn release, void *context)
{
	return ks_freelist_try_destroy(fl, release, context);
}

void raw_freelist_destroy(struct ks_freelist *fl, ks_freelist_release_fn release, void *context)
{
	ks_freelist_destroy(fl, release, context);
}

u32 raw_freelist_force_destroy(struct ks_freelist *fl, ks_freelist_release_fn release,
			       void *context)
{
	return ks_freelist_force_destroy(fl, release, context);
}

void raw_freelist_destroy_async(struct ks_freelist *fl, ks_freelist_release_fn release,
				ks_freelist_done_fn done, void *context)
{
	ks_freelist_destroy_async(fl, system_wq, release, done, context);
}
