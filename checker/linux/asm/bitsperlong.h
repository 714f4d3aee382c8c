/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The size of a word. */
#ifndef _SHIM_ASM_BITSPERLONG_H
#define _SHIM_ASM_BITSPERLONG_H

#define __BITS_PER_LONG		64

#include <asm-generic/bitsperlong.h>

#endif /* _SHIM_ASM_BITSPERLONG_H */
