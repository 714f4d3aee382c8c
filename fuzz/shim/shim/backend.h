/* SPDX-License-Identifier: MIT OR Apache-2.0 */
/* The native backend, with a call to the fuzzer before and after each atomic access. */
#ifndef _SHIM_BACKEND_STEPPED_H
#define _SHIM_BACKEND_STEPPED_H

#include_next <shim/backend.h>

void ks_fuzz_step(void);

#define __stepped(access) ({			\
	ks_fuzz_step();				\
	__auto_type _stepped = (access);	\
	ks_fuzz_step();				\
	_stepped;				\
})

#undef shim_load
#undef shim_store
#undef shim_rmw
#undef shim_cmpxchg

/* One thread runs everything, so no ordering matters. */
#define shim_load(p, order)		__stepped(__atomic_load_n(p, __ATOMIC_RELAXED))
#define shim_store(p, v, order) \
	((void)__stepped((__atomic_store_n(p, v, __ATOMIC_RELAXED), 0)))
#define shim_rmw(op, p, v, order)	__stepped(__shim_##op(p, v, __ATOMIC_RELAXED))
#define shim_cmpxchg(p, old, new, order) __stepped(__sync_val_compare_and_swap(p, old, new))

#endif /* _SHIM_BACKEND_STEPPED_H */
