/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* BUG() and every kind of WARN() fail the model. */
#ifndef _SHIM_ASM_BUG_H
#define _SHIM_ASM_BUG_H

#include <asm-generic/bug.h>

#undef BUG
#undef BUG_ON
#undef WARN
#undef WARN_ON
#undef WARN_ONCE
#undef WARN_ON_ONCE
#undef __WARN
#undef __WARN_printf

#define __shim_warn(condition, text) \
	({ bool __shim_bad = (condition); if (__shim_bad) shim_fail(text); __shim_bad; })

#define BUG()			({ shim_fail("BUG()"); __builtin_trap(); })
#define BUG_ON(x)		((void)__shim_warn(x, "BUG_ON(" #x ")"))
#define WARN(x, ...)		__shim_warn(x, "WARN(" #x ", " #__VA_ARGS__ ")")
#define WARN_ONCE(x, ...)	__shim_warn(x, "WARN_ONCE(" #x ", " #__VA_ARGS__ ")")
#define WARN_ON(x)		__shim_warn(x, "WARN_ON(" #x ")")
#define WARN_ON_ONCE(x)		__shim_warn(x, "WARN_ON_ONCE(" #x ")")
#define __WARN()		shim_fail("__WARN()")
#define __WARN_printf(...)	__WARN()

#endif /* _SHIM_ASM_BUG_H */
