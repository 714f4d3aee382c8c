/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef KS_XOL_SUITE_H
#define KS_XOL_SUITE_H

#include <kslots/xol.h>

#include "harness/test.h"

extern const struct ks_case ks_xol_selftests[];
extern const struct ks_case ks_xol_tortures[];
extern const struct ks_case ks_xol_benchmarks[];

int ks_xol_example(void);
void ks_xol_fail_alloc(struct ks_test *t);
void ks_xol_release_in_tracer(struct ks_test *t);
void ks_xol_destroy_syncs(struct ks_test *t);
void ks_xol_first_wait_interrupts(struct ks_test *t);
int ks_xol_write_data(void *context, unsigned long address, const void *insn, size_t len);

#define KS_CODE_SLOT_SIZE	16
#define KS_CODE_MAX_SLOTS	16

int ks_code_open(struct ks_xol_area *area, u32 slots);
void ks_code_close(struct ks_xol_area *area);
size_t ks_code_constant(u8 code[KS_CODE_SLOT_SIZE], u16 value);
u32 ks_code_run(unsigned long address);

#endif /* KS_XOL_SUITE_H */
