/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* User space is ordinary memory. */
#ifndef _SHIM_ASM_UACCESS_H
#define _SHIM_ASM_UACCESS_H

#define CONFIG_UACCESS_MEMCPY 1

#include <asm-generic/uaccess.h>

#endif /* _SHIM_ASM_UACCESS_H */
