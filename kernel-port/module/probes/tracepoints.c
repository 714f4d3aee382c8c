// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/tracepoint.h>

int ks_probe(struct tracepoint *point, void *probe)
{
	for_each_kernel_tracepoint(probe, NULL);
	tracepoint_synchronize_unregister();
	return tracepoint_probe_register(point, probe, NULL) ?:
	       tracepoint_probe_unregister(point, probe, NULL);
}
