/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Nothing is exported, which would take assembly. */
#ifndef _SHIM_LINUX_EXPORT_H
#define _SHIM_LINUX_EXPORT_H

#include_next <linux/export.h>

#undef __EXPORT_SYMBOL
#define __EXPORT_SYMBOL(...)

#endif /* _SHIM_LINUX_EXPORT_H */
