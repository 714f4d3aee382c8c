/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Allocation and copying. */
#ifndef _SHIM_MEMORY_H
#define _SHIM_MEMORY_H

typedef unsigned int gfp_t;

#define GFP_NOWAIT			0x00U
#define GFP_ATOMIC			0x01U
#define GFP_KERNEL			0x02U
#define __GFP_ZERO			0x10U
#define __GFP_NOWARN			0x20U

/* Like kmalloc(), it aligns to the largest power of two that divides the size. */
#define kmalloc(size, gfp)		shim_alloc(size, (gfp) & __GFP_ZERO)
#define kzalloc(size, gfp)		kmalloc(size, (gfp) | __GFP_ZERO)
#define kmalloc_array(n, size, gfp)	kmalloc(size_mul(n, size), gfp)
#define kcalloc(n, size, gfp)		kzalloc(size_mul(n, size), gfp)
#define kmalloc_node(size, gfp, node)	((void)(node), kmalloc(size, gfp))
#define kzalloc_node(size, gfp, node)	((void)(node), kzalloc(size, gfp))
#define kfree(p)			shim_free(p)

#define kvmalloc			kmalloc
#define kvzalloc			kzalloc
#define kvmalloc_array			kmalloc_array
#define kvcalloc			kcalloc
#define kvmalloc_node			kmalloc_node
#define kvzalloc_node			kzalloc_node
#define kvfree				kfree

#define memcpy(to, from, len)		shim_memmove(to, from, len)
#define memmove(to, from, len)		shim_memmove(to, from, len)
#define memset(to, byte, len)		shim_memset(to, byte, len)
#define memcmp(a, b, len)		shim_memcmp(a, b, len)

#define prefetch(p)			__builtin_prefetch(p)

#endif /* _SHIM_MEMORY_H */
