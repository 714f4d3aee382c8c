// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/ftrace.h>

#ifndef CONFIG_DYNAMIC_FTRACE
#error "this kernel has no dynamic ftrace"
#endif

int ks_probe(struct ftrace_ops *ops)
{
	return register_ftrace_function(ops) ?: unregister_ftrace_function(ops);
}
