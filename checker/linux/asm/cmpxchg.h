/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Exchanges, in each order. */
#ifndef _SHIM_ASM_CMPXCHG_H
#define _SHIM_ASM_CMPXCHG_H

#define arch_xchg(p, v)				shim_rmw(XCHG, p, v, SHIM_FULL)
#define arch_xchg_relaxed(p, v)			shim_rmw(XCHG, p, v, SHIM_RELAXED)
#define arch_xchg_acquire(p, v)			shim_rmw(XCHG, p, v, SHIM_ACQUIRE)
#define arch_xchg_release(p, v)			shim_rmw(XCHG, p, v, SHIM_RELEASE)
#define arch_cmpxchg(p, old, new)		shim_cmpxchg(p, old, new, SHIM_FULL)
#define arch_cmpxchg_relaxed(p, old, new)	shim_cmpxchg(p, old, new, SHIM_RELAXED)
#define arch_cmpxchg_acquire(p, old, new)	shim_cmpxchg(p, old, new, SHIM_ACQUIRE)
#define arch_cmpxchg_release(p, old, new)	shim_cmpxchg(p, old, new, SHIM_RELEASE)
#define arch_cmpxchg_local(p, old, new)		shim_cmpxchg(p, old, new, SHIM_LOCAL)
#define arch_cmpxchg64				arch_cmpxchg
#define arch_cmpxchg64_relaxed			arch_cmpxchg_relaxed
#define arch_cmpxchg64_acquire			arch_cmpxchg_acquire
#define arch_cmpxchg64_release			arch_cmpxchg_release
#define arch_cmpxchg64_local			arch_cmpxchg_local
#define arch_sync_cmpxchg			arch_cmpxchg

#endif /* _SHIM_ASM_CMPXCHG_H */
