// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The XOL header behind a table of functions, which src/xol.rs mirrors. */
#include <kslots/xol.h>

static int create(struct ks_xol **made, const struct ks_xol_area *area)
{
	struct ks_xol *xol = kmalloc(sizeof(*xol), GFP_KERNEL);
	int err;

	if (!xol)
		return -ENOMEM;
	err = ks_xol_init(xol, area, GFP_KERNEL);
	if (err) {
		ks_xol_destroy(xol);
		kfree(xol);
	} else {
		*made = xol;
	}
	return err;
}

static int try_acquire(struct ks_xol *xol, const void *insn, size_t len, unsigned long *address)
{
	return ks_xol_try_acquire(xol, insn, len, address);
}

static int acquire(struct ks_xol *xol, const void *insn, size_t len, unsigned long *address)
{
	return ks_xol_acquire(xol, insn, len, address);
}

static int acquire_timeout(struct ks_xol *xol, const void *insn, size_t len, u32 ms,
			   unsigned long *address)
{
	return ks_xol_acquire_timeout(xol, insn, len, msecs_to_jiffies(ms), address);
}

static int release(struct ks_xol *xol, unsigned long address)
{
	return ks_xol_release(xol, address);
}

static void invalidate(struct ks_xol *xol)
{
	ks_xol_invalidate(xol);
}

static u32 free_estimate(struct ks_xol *xol)
{
	return ks_xol_free_estimate(xol);
}

static void counts(struct ks_xol *xol, struct ks_xol_counts *counts)
{
	*counts = ks_xol_read_counts(xol);
}

static void destroy(struct ks_xol *xol)
{
	ks_xol_destroy(xol);
	kfree(xol);
}

const struct {
	typeof(create) *create;
	typeof(try_acquire) *try_acquire;
	typeof(acquire) *acquire;
	typeof(acquire_timeout) *acquire_timeout;
	typeof(release) *release;
	typeof(invalidate) *invalidate;
	typeof(free_estimate) *free_estimate;
	typeof(counts) *counts;
	typeof(destroy) *destroy;
} ks_glue_xol = {
	create, try_acquire, acquire, acquire_timeout, release, invalidate, free_estimate, counts,
	destroy,
};
