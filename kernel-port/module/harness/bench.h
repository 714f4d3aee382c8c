/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Times one of our structures and a peer in the same run, and prints their ratio. */
#ifndef KS_HARNESS_BENCH_H
#define KS_HARNESS_BENCH_H

#include "test.h"

/**
 * struct ks_contender - a structure to time
 * @name: its name in the results
 * @create: makes one that is sized for the workload on so many threads, or
 *	returns NULL
 * @burst: does some thousands of operations for one thread, and returns how
 *	many succeeded. The loop is in here so that no indirect call is timed.
 * @destroy: frees what @create made
 */
struct ks_contender {
	const char *name;
	void *(*create)(const void *workload, unsigned int threads);
	unsigned long (*burst)(void *instance, unsigned int thread);
	void (*destroy)(void *instance);
};

void ks_bench_compare(struct ks_test *t, const char *name, const void *workload,
		      const struct ks_contender *ours, const struct ks_contender *peer);

#endif /* KS_HARNESS_BENCH_H */
