/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef KS_FREELIST_SUITE_H
#define KS_FREELIST_SUITE_H

#include "harness/test.h"

extern const struct ks_case ks_freelist_selftests[];
extern const struct ks_case ks_freelist_tortures[];
extern const struct ks_case ks_freelist_benchmarks[];

int ks_freelist_example(void);
void ks_freelist_fail_alloc(struct ks_test *t);

/* In deferred.c. */
void ks_freelist_destroy_in_hardirq(struct ks_test *t);
void ks_freelist_destroy_in_nmi(struct ks_test *t);
void ks_freelist_destroy_in_scheduler(struct ks_test *t);
void ks_freelist_destroy_logs(struct ks_test *t);

#endif /* KS_FREELIST_SUITE_H */
