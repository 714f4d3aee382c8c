/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The order of bytes. */
#ifndef _SHIM_ASM_BYTEORDER_H
#define _SHIM_ASM_BYTEORDER_H

#include <linux/byteorder/little_endian.h>

#endif /* _SHIM_ASM_BYTEORDER_H */
