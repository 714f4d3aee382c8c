// SPDX-License-Identifier: MIT OR Apache-2.0
/* Concurrency Kit's ring for many writers and readers. */
#define ENQUEUE	CK_RING_ENQUEUE_MPMC
#define DEQUEUE	CK_RING_DEQUEUE_MPMC

#include "ck_records.h"

const struct ring_calls *const ks_bench_ck_mpmc = &ring_calls;
