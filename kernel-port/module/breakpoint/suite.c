// SPDX-License-Identifier: GPL-2.0 OR MIT

#include "suite.h"

KS_DEFINE_SUITE(breakpoint) = {
	.name = "breakpoint",
	.selftests = ks_breakpoint_selftests,
	.tortures = ks_breakpoint_tortures,
};
