/* SPDX-License-Identifier: MIT OR Apache-2.0 */
/* Comes before a kslots header that is to be timed. */
#ifndef _BENCH_KERNEL_H
#define _BENCH_KERNEL_H

#include <linux/cpumask.h>

#include "loops.h"

/* In a kernel nr_cpu_ids is one load. Each timed thread scripts it, and its own CPU number. */
#define shim_cpus()	(likely(shim_script.cpus) ? shim_script.cpus : shim_cpus())

#endif /* _BENCH_KERNEL_H */
