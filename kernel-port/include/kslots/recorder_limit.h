/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The limit, which spares a writer looking at the tail. Only the buffer's CPU uses
 * it, so unlike the Rust's it needs no barriers. Internal: include
 * <kslots/recorder.h>.
 */
#ifndef _KSLOTS_RECORDER_LIMIT_H
#define _KSLOTS_RECORDER_LIMIT_H

#include "recorder_buffer.h"

/* From the head up to this position, the ring is free. An old value is still true. */
static __always_inline u64 __ks_recorder_limit(struct __ks_recorder_buffer *buffer)
{
	return READ_ONCE(buffer->limit);
}

static __always_inline void __ks_recorder_set_limit(struct __ks_recorder_buffer *buffer, u64 limit)
{
	WRITE_ONCE(buffer->limit, limit);
}

#endif /* _KSLOTS_RECORDER_LIMIT_H */
