// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A task waits for the only tag, as the block layer does, while its holder frees it. */
#include "lib/sbitmap.c"
#include <kslots/check.h>

/* It peeks at the freed bits with a plain read. */
KS_WAIVE("sbitmap_deferred_clear");

static struct sbitmap_queue tags;
static int request;

KS_SETUP()
{
	sbitmap_queue_init_node(&tags, 1, -1, false, GFP_KERNEL, NUMA_NO_NODE);
	ks_assert(__sbitmap_queue_get(&tags) == 0);
}

KS_THREAD(holder, 0)
{
	request = 1;
	sbitmap_queue_clear(&tags, 0, 0);
}

KS_THREAD(waiter, 1)
{
	struct sbq_wait_state *state = &tags.ws[0];
	DEFINE_SBQ_WAIT(wait);

	for (;;) {
		sbitmap_prepare_to_wait(&tags, state, &wait, TASK_UNINTERRUPTIBLE);
		if (__sbitmap_queue_get(&tags) == 0)
			break;
		ks_reached("slept");
		io_schedule();
	}
	sbitmap_finish_wait(&tags, state, &wait);
	ks_assert(request == 1);
}

KS_REQUIRE("slept");
