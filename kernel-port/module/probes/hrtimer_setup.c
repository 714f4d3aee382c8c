// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/hrtimer.h>

void ks_probe(struct hrtimer *timer)
{
	hrtimer_setup(timer, NULL, CLOCK_MONOTONIC, HRTIMER_MODE_REL);
}
