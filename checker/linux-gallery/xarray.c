// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A reader looks up two indices while a writer stores them, which adds the first node. */
#include "lib/xarray.c"
#include "lib/radix-tree.c"
#include <kslots/check.h>

static DEFINE_XARRAY(array);
static long values[2];

KS_SETUP() { radix_tree_init(); }

KS_THREAD(writer, 0)
{
	for (int i = 0; i < ARRAY_SIZE(values); i++) {
		values[i] = i + 1;
		xa_store(&array, i, &values[i], GFP_KERNEL);
	}
}

KS_THREAD(reader, 1)
{
	for (int i = 0; i < ARRAY_SIZE(values); i++) {
		long *value = xa_load(&array, i);

		ks_assert(!value || *value == i + 1);
	}
}
