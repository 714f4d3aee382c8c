// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/hex.h>

int ks_probe(char digit)
{
	return hex_to_bin(digit);
}
