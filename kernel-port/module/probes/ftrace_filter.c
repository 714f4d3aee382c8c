// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/ftrace.h>

#ifndef CONFIG_DYNAMIC_FTRACE
#error "this kernel has no dynamic ftrace"
#endif

int ks_probe(struct ftrace_ops *ops, unsigned char *name, int len)
{
	ftrace_free_filter(ops);
	return ftrace_set_filter(ops, name, len, 0) ?: register_ftrace_function(ops);
}
