/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef KS_RECORDER_SUITE_H
#define KS_RECORDER_SUITE_H

#include "harness/test.h"

extern const struct ks_case ks_recorder_selftests[];
extern const struct ks_case ks_recorder_tortures[];
extern const struct ks_case ks_recorder_benchmarks[];

struct ks_recorder;

int ks_recorder_example(void);
void ks_recorder_fail_alloc(struct ks_test *t);
int ks_recorder_example_write(struct ks_recorder *rec, u64 address);

#endif /* KS_RECORDER_SUITE_H */
