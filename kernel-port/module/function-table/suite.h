/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef KS_FUNCTION_TABLE_SUITE_H
#define KS_FUNCTION_TABLE_SUITE_H

#include "harness/test.h"

extern const struct ks_case ks_function_table_selftests[];
extern const struct ks_case ks_function_table_tortures[];
extern const struct ks_case ks_function_table_benchmarks[];

int ks_function_table_example(void);
void ks_function_table_fail_alloc(struct ks_test *t);
void ks_function_table_trace(struct ks_test *t);
void ks_function_table_untrace(void);

/* Addresses for tests: never 0, and spaced unevenly, as a kernel's functions are. */
static inline unsigned long ks_test_address(unsigned int number)
{
	return 0xffffffff81000000UL + 16 * (20UL * number + (number * 0x9e3779b9U >> 28));
}

#endif /* KS_FUNCTION_TABLE_SUITE_H */
