/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The copies that the checker makes itself. The rest is in Linux's lib/string.c. */
#ifndef _SHIM_ASM_STRING_H
#define _SHIM_ASM_STRING_H

#define __HAVE_ARCH_MEMCPY
#define __HAVE_ARCH_MEMMOVE
#define __HAVE_ARCH_MEMSET
#define __HAVE_ARCH_MEMCMP

void *memcpy(void *to, const void *from, size_t len);
void *memmove(void *to, const void *from, size_t len);
void *memset(void *to, int byte, size_t len);
int memcmp(const void *a, const void *b, size_t len);

#endif /* _SHIM_ASM_STRING_H */
