/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Code has no addresses that a model could rely on. */
#ifndef _SHIM_LINUX_INSTRUCTION_POINTER_H
#define _SHIM_LINUX_INSTRUCTION_POINTER_H

#define _RET_IP_		0UL
#define _THIS_IP_		0UL

#endif /* _SHIM_LINUX_INSTRUCTION_POINTER_H */
