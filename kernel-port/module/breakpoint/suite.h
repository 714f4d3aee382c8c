/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef KS_BREAKPOINT_SUITE_H
#define KS_BREAKPOINT_SUITE_H

#include "harness/test.h"

extern const struct ks_case ks_breakpoint_selftests[];
extern const struct ks_case ks_breakpoint_tortures[];

int ks_breakpoint_example(void);
void ks_breakpoint_fail_alloc(struct ks_test *t);
void ks_breakpoint_oracle(struct ks_test *t);

#endif /* KS_BREAKPOINT_SUITE_H */
