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

/* Gives @gfp back. */
#define __shim_might_alloc(gfp) ({				\
	gfp_t _gfp = (gfp);					\
	shim_transient(if (_gfp & GFP_KERNEL) might_sleep());	\
	__shim_not_in_nmi("the allocator");			\
	_gfp;							\
})

#define __shim_free(p, how, call) \
	({ void *_freed = (void *)(p); __shim_not_in_nmi(call); how(_freed); })

/* Like kmalloc(), it aligns to the largest power of two that divides the size. */
#define kmalloc(size, gfp)		shim_alloc(size, __shim_might_alloc(gfp) & __GFP_ZERO)
#define kzalloc(size, gfp)		kmalloc(size, (gfp) | __GFP_ZERO)
#define kmalloc_array(n, size, gfp)	kmalloc(size_mul(n, size), gfp)
#define kcalloc(n, size, gfp)		kzalloc(size_mul(n, size), gfp)
#define kmalloc_node(size, gfp, node)	((void)(node), kmalloc(size, gfp))
#define kzalloc_node(size, gfp, node)	((void)(node), kzalloc(size, gfp))
#define kfree(p)			__shim_free(p, shim_free, "kfree()")

/* These alone may be called in an NMI. */
#define kmalloc_nolock(size, gfp, node)	((void)(node), shim_alloc(size, (gfp) & __GFP_ZERO))
#define kfree_nolock(p)			shim_free(p)

#define kvmalloc(size, gfp) ({						\
	gfp_t _kv = __shim_might_alloc(gfp);				\
	shim_kvalloc(size, _kv & __GFP_ZERO, _kv & GFP_KERNEL);		\
})
#define kvzalloc(size, gfp)		kvmalloc(size, (gfp) | __GFP_ZERO)
#define kvmalloc_array(n, size, gfp)	kvmalloc(size_mul(n, size), gfp)
#define kvcalloc(n, size, gfp)		kvzalloc(size_mul(n, size), gfp)
#define kvmalloc_node(size, gfp, node)	((void)(node), kvmalloc(size, gfp))
#define kvzalloc_node(size, gfp, node)	((void)(node), kvzalloc(size, gfp))
#define kvfree(p)			__shim_free(p, shim_kvfree, "kvfree()")

#define memcpy(to, from, len)		shim_memcpy(to, from, len)
#define memmove(to, from, len)		shim_memmove(to, from, len)
#define memset(to, byte, len)		shim_memset(to, byte, len)
#define memcmp(a, b, len)		shim_memcmp(a, b, len)

#define prefetch(p)			__builtin_prefetch(p)

#endif /* _SHIM_MEMORY_H */
