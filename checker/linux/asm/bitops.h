/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Bit operations: Linux's generic ones, with searches that need no loop. */
#ifndef _SHIM_ASM_BITOPS_H
#define _SHIM_ASM_BITOPS_H

#include <linux/irqflags.h>
#include <asm/barrier.h>

#include <asm-generic/bitops/builtin-__ffs.h>
#include <asm-generic/bitops/builtin-__fls.h>
#include <asm-generic/bitops/builtin-ffs.h>
#include <asm-generic/bitops/builtin-fls.h>
#include <asm-generic/bitops/ffz.h>
#include <asm-generic/bitops/fls64.h>
#include <asm-generic/bitops/sched.h>

#define __arch_hweight8(word)	__builtin_popcount((u8)(word))
#define __arch_hweight16(word)	__builtin_popcount((u16)(word))
#define __arch_hweight32(word)	__builtin_popcount(word)
#define __arch_hweight64(word)	__builtin_popcountll(word)
#include <asm-generic/bitops/const_hweight.h>

#include <asm-generic/bitops/atomic.h>
#include <asm-generic/bitops/lock.h>
#include <asm-generic/bitops/non-atomic.h>
#include <asm-generic/bitops/le.h>
#include <asm-generic/bitops/ext2-atomic.h>

#endif /* _SHIM_ASM_BITOPS_H */
