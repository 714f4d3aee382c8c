/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The checker sees each access itself, so these calls would only cost time. */
#ifndef _SHIM_LINUX_INSTRUMENTED_H
#define _SHIM_LINUX_INSTRUMENTED_H

#include_next <linux/instrumented.h>

#define instrument_atomic_read(p, size)		((void)0)
#define instrument_atomic_write(p, size)	((void)0)
#define instrument_atomic_read_write(p, size)	((void)0)
#define instrument_read_write(p, size)		((void)0)

#endif /* _SHIM_LINUX_INSTRUMENTED_H */
