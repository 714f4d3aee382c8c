/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the experiments share. Each round is a process of its own, which a failure ends. */
#ifndef EXPERIMENTS_H
#define EXPERIMENTS_H

#include "../support/support.h"

struct counts {
	long operations;
	long misses;
};

struct experiment {
	/* EXPERIMENT/VARIANT */
	const char *name;
	/* Optional. Gives false if this kernel cannot run it. */
	bool (*set_up)(int variant);
	/* A short stretch of work, for the thread with this number. */
	struct counts (*batch)(int thread, int threads);
	/* Optional. It is told what all the batches did, measured or not. */
	void (*finish)(long operations);
	int variant;
	/* The work with nothing added, which the experiment's other cases are measured from. */
	bool is_base;
};

/* Counted from 0, for each case. */
extern int this_round;

/* Each list ends with an empty entry. */
extern const struct experiment kernel_experiments[], uprobe_experiments[], thread_experiments[];

struct sample {
	struct counts measured;
	/* How long a thread was measured for, on average. */
	long nanoseconds;
	long all_operations;
};

/* Runs a thread on each of the first CPUs, and measures them once they have warmed up. */
struct sample measure(const struct experiment *experiment, int threads, double seconds);

#endif
