// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What comes after a model: stand-ins for the functions and variables of the core kernel. */

/*
 * The checker's src/c/instrument/link.rs takes a stand-in for each name that is used, and that the
 * model and the files that it includes do not define. Its type need not be the declared one.
 */
#define SHIM(name)	__attribute__((__used__)) shim_for_##name
#define SHIM_ZERO(type, name)	static type SHIM(name)(void) { return 0; }

#include <kslots/check.h>

#include "cpus.c"
#include "locks.c"
#include "log.c"
#include "memory.c"
#include "rcu.c"
#include "tasks.c"
#include "time.c"
#include "work.c"
