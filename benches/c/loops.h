/* SPDX-License-Identifier: MIT OR Apache-2.0 */
/* What the timing loops share. It needs neither the shim nor a peer. */
#ifndef _BENCH_LOOPS_H
#define _BENCH_LOOPS_H

#define INLINE		static inline __attribute__((__always_inline__))
/* As crossbeam's CachePadded on x86-64 and arm64. */
#define PADDING		128
#define PADDED		__attribute__((__aligned__(PADDING)))
/* The objects in a pool's batch. */
#define BATCH		32

/* As Rust's black_box(): the compiler must have @value, and forgets what it knew of it. */
#define opaque(value) \
	({ __auto_type _v = (value); asm volatile("" : "+r"(_v) : : "memory"); _v; })

#endif /* _BENCH_LOOPS_H */
