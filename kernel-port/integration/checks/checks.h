/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the checks share. Each case is a process of its own, which a failure ends. */
#ifndef CHECKS_H
#define CHECKS_H

#include "../support/support.h"

struct check {
	const char *name;
	void (*run)(void);
};

#define CHECK(function) { #function, function }

/* Each list ends with an empty entry. */
extern const struct check kretprobe_checks[], uprobe_checks[], breakpoint_checks[];

/* What this program does when a uprobe check execs it. */
int uprobe_after_exec(void);

/* How far one of the grafts' counters has moved since the case began. */
long counted(const char *name);

/* Makes this thread's @nth slab allocation from now fail. */
void fail_allocation(int nth);
/* Ends that, and says whether the allocation was reached. */
bool allocation_failed(void);

#endif
