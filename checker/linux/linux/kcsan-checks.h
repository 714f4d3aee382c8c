/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The checker sees each access and barrier itself. <shim/kcsan.h> has the annotations. */
#ifndef _SHIM_LINUX_KCSAN_CHECKS_H
#define _SHIM_LINUX_KCSAN_CHECKS_H

#define __kcsan_disable_current		kcsan_disable_current
#define __kcsan_enable_current		kcsan_enable_current

#define kcsan_mb()				((void)0)
#define kcsan_rmb()				((void)0)
#define kcsan_wmb()				((void)0)
#define kcsan_release()				((void)0)
#define kcsan_check_read(p, size)		((void)0)
#define kcsan_check_write(p, size)		((void)0)
#define kcsan_check_read_write(p, size)		((void)0)
#define kcsan_check_atomic_read(p, size)	((void)0)
#define kcsan_check_atomic_write(p, size)	((void)0)
#define kcsan_check_atomic_read_write(p, size)	((void)0)

#endif /* _SHIM_LINUX_KCSAN_CHECKS_H */
