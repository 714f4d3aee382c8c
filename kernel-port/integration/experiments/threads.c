// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Threads that are created and joined, each of which inherits the process's breakpoints. */

#include <linux/hw_breakpoint.h>

#include "experiments.h"

#define STACK_BYTES (256 << 10)

static bool set_up(int breakpoints)
{
	static long never_written[4];

	for (int i = 0; i < breakpoints; i++) {
		struct perf_event_attr attr = {
			.type = PERF_TYPE_BREAKPOINT,
			.bp_type = HW_BREAKPOINT_W,
			.bp_addr = (unsigned long)&never_written[i],
			.bp_len = sizeof(long),
			.inherit = 1,
			.exclude_kernel = 1,
		};

		if (perf_open(&attr, 0, -1) < 0) {
			must(errno == ENOSPC || errno == ENOENT || errno == EOPNOTSUPP);
			return false;
		}
	}
	return true;
}

static void *do_nothing(void *unused)
{
	return NULL;
}

/* The new thread runs on its creator's CPU, and on a stack that only they use. */
static struct counts create_and_join(int thread, int threads)
{
	static _Alignas(4096) char stacks[CPU_SETSIZE][STACK_BYTES];
	pthread_attr_t attr;
	pthread_t child;

	must(!pthread_attr_init(&attr));
	must(!pthread_attr_setstack(&attr, stacks[thread], STACK_BYTES));
	expect(pthread_create(&child, &attr, do_nothing, NULL), ==, 0);
	expect(pthread_join(child, NULL), ==, 0);
	pthread_attr_destroy(&attr);
	return (struct counts){ 1 };
}

const struct experiment thread_experiments[] = {
	{ "threads/0-breakpoints", set_up, create_and_join, .variant = 0 },
	{ "threads/4-breakpoints", set_up, create_and_join, .variant = 4 },
	{}
};
