// SPDX-License-Identifier: GPL-2.0 OR MIT

#include "suite.h"

KS_DEFINE_SUITE(function_table) = {
	.name = "function-table",
	.selftests = ks_function_table_selftests,
	.tortures = ks_function_table_tortures,
	.benchmarks = ks_function_table_benchmarks,
	.exit = ks_function_table_untrace,
};
