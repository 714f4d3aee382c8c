// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Links in brief. This runs as a self-test. */

#include <kslots/function_table_links.h>
#include <linux/random.h>

#include "suite.h"

static bool inject_error(struct ks_link *link, const struct ks_hit *hit, u64 *result)
{
	*result = -hit->cookie;
	return true;
}

static long traced_function(void)
{
	return 0;
}

int ks_function_table_example(void)
{
	unsigned long address = (unsigned long)traced_function;
	struct ks_link link = { .modify_return = inject_error };
	struct ks_dispatcher dispatcher;
	u64 result = 0, cookie = EDOM;
	struct ks_call call;
	int err;

	err = ks_dispatcher_init(&dispatcher, get_random_u64());
	if (err)
		return err;
	err = ks_dispatcher_attach(&dispatcher, &link, &address, &cookie, 1);
	if (!err) {
		/* What a trampoline does. This works in any context, even an NMI. */
		result = ks_call_enter(&dispatcher, &call, address, NULL) ? call.result :
									   traced_function();
		ks_call_exit(&dispatcher, &call, NULL, result);

		ks_dispatcher_detach(&dispatcher, &link);
	}
	ks_dispatcher_destroy(&dispatcher);
	return err ?: result == -EDOM ? 0 : -EIO;
}
