// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/hw_breakpoint.h>

#ifndef CONFIG_HAVE_HW_BREAKPOINT
#error "this kernel has no hardware breakpoints"
#endif

int ks_probe(struct perf_event_attr *attr)
{
	struct perf_event *event = perf_event_create_kernel_counter(attr, 0, NULL, NULL, NULL);

	return modify_user_hw_breakpoint(event, attr) + perf_event_release_kernel(event);
}
