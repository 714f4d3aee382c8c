// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/ring_buffer.h>

int ks_probe(u64 record)
{
	struct trace_buffer *buffer = ring_buffer_alloc(PAGE_SIZE, RB_FL_OVERWRITE);
	int err = ring_buffer_write(buffer, sizeof(record), &record);

	err |= !ring_buffer_event_data(ring_buffer_consume(buffer, 0, NULL, NULL));
	ring_buffer_free(buffer);
	return err;
}
