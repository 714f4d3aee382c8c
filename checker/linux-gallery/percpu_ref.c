// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A per-CPU reference count is killed while another CPU takes and drops a reference. */
#include "lib/percpu-refcount.c"
#include <kslots/check.h>

/* The flags in it are set with plain writes. */
KS_WAIVE("percpu_count_ptr");

static struct percpu_ref users;
static int data, releases;

static void release(struct percpu_ref *ref)
{
	data = 0;
	releases++;
}

KS_SETUP() { percpu_ref_init(&users, release, 0, GFP_KERNEL); }
KS_THREAD(killer, 0) { percpu_ref_kill(&users); }

KS_THREAD(user, 1)
{
	if (percpu_ref_tryget_live(&users)) {
		data = 1;
		percpu_ref_put(&users);
	}
}

KS_FINALLY() { ks_assert(releases == 1); }
