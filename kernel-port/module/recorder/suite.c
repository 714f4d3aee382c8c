// SPDX-License-Identifier: GPL-2.0 OR MIT

#include "suite.h"

KS_DEFINE_SUITE(recorder) = {
	.name = "recorder",
	.selftests = ks_recorder_selftests,
	.tortures = ks_recorder_tortures,
	.benchmarks = ks_recorder_benchmarks,
	.exit = ks_recorder_example_file_exit,
};
