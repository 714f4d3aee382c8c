// SPDX-License-Identifier: MIT OR Apache-2.0
/* Concurrency Kit's ring for one writer and one reader. */
#define ENQUEUE	CK_RING_ENQUEUE_SPSC
#define DEQUEUE	CK_RING_DEQUEUE_SPSC

#include "ck_records.h"

const struct ring_calls *const ks_bench_ck_spsc = &ring_calls;
