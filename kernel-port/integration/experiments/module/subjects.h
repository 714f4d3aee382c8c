/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The two kinds of subject. Only one is set up at a time. */
#ifndef KS_EXPERIMENTS_SUBJECTS_H
#define KS_EXPERIMENTS_SUBJECTS_H

#include "interface.h"

int ks_calls_start(enum ks_subject subject, u32 hot, unsigned long *addresses, u32 count);
void ks_calls_run(enum ks_subject subject, struct ks_batch *batch);
void ks_calls_stop(enum ks_subject subject);

int ks_switches_start(enum ks_subject subject);
void ks_switches_run(struct ks_batch *batch);
void ks_switches_stop(enum ks_subject subject);

#endif
