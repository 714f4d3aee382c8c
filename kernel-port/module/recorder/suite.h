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

int ks_recorder_example_file_init(void);
void ks_recorder_example_file_log(u64 level, const char *text);
void ks_recorder_example_file_end(void);
void ks_recorder_example_file_exit(void);

/* In file_selftest.c. */
void a_file_gives_the_same_bytes_to_reads_of_any_size(struct ks_test *t);
void a_bad_address_or_a_close_loses_nothing(struct ks_test *t);
void a_file_wakes_its_poller_at_the_watermark(struct ks_test *t);
void a_blocking_read_ends_for_records_time_signals_and_the_end(struct ks_test *t);
void a_busy_recorder_starves_no_other_in_its_file(struct ks_test *t);

/* In wake_torture.c. */
void a_sleeping_reader_is_woken_from_every_context(struct ks_test *t);

#endif /* KS_RECORDER_SUITE_H */
