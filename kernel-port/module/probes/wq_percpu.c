// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/workqueue.h>

int ks_probe(void)
{
	return WQ_PERCPU;
}
