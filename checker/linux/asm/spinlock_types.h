/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The locks have the queued locks' types, so that Linux's code for those compiles too. */
#ifndef _SHIM_ASM_SPINLOCK_TYPES_H
#define _SHIM_ASM_SPINLOCK_TYPES_H

#include <asm-generic/qspinlock_types.h>
#include <asm-generic/qrwlock_types.h>

#endif /* _SHIM_ASM_SPINLOCK_TYPES_H */
