/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Runs a driver's example() on CPU 0. It fails if a call returned an error, or memory is left. */
#ifndef _DRIVER_H
#define _DRIVER_H

#include "includes.h"

static int last_result;

static inline int *checked_result(void)
{
	BUG_ON(last_result);
	return &last_result;
}

/* The pages leave error handling out, so each use of "err" checks the value before it. */
#define err (*checked_result())

static void example(void);

int main(void)
{
	shim_script.cpu = 0;
	example();
	BUG_ON(err);
	BUG_ON(shim_script.live);
	return 0;
}

#endif /* _DRIVER_H */
