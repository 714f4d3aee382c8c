/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A team of kernel threads, pinned to CPUs, that start and stop together. */
#ifndef KS_HARNESS_THREADS_H
#define KS_HARNESS_THREADS_H

#include "test.h"

struct ks_team;

/*
 * Does a short piece of thread number @thread's work. It is called over and
 * over until the team stops, with a chance to reschedule in between.
 */
typedef void (*ks_team_fn)(void *data, unsigned int thread);

struct ks_team *ks_team_start(struct ks_test *t, unsigned int threads, ks_team_fn work, void *data);
void ks_team_stop(struct ks_team *team);

#endif /* KS_HARNESS_THREADS_H */
