// SPDX-License-Identifier: GPL-2.0 OR MIT

#include "suite.h"

KS_DEFINE_SUITE(freelist) = {
	.name = "freelist",
	.selftests = ks_freelist_selftests,
	.tortures = ks_freelist_tortures,
	.benchmarks = ks_freelist_benchmarks,
};
