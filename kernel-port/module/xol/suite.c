// SPDX-License-Identifier: GPL-2.0 OR MIT

#include "suite.h"

/* The write of an area that is ordinary kernel memory, and is never run. */
int ks_xol_write_data(void *context, unsigned long address, const void *insn, size_t len)
{
	memcpy((void *)address, insn, len);
	return 0;
}

KS_DEFINE_SUITE(xol) = {
	.name = "xol",
	.selftests = ks_xol_selftests,
	.tortures = ks_xol_tortures,
	.benchmarks = ks_xol_benchmarks,
};
