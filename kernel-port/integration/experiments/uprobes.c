// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A uprobe or a uretprobe on a function of ours, whose hits perf counts on each CPU. */

#include "experiments.h"

#define CALLS 32

/* Linux cannot emulate the first instruction, and so steps it in an XOL slot. */
#ifdef __x86_64__
#define ADD_ONE "lea 1(%rdi), %rax; ret"
#else
#define ADD_ONE "add x0, x0, #1; ret"
#endif

asm(".pushsection .text; .balign 16; .globl add_one; add_one: " ADD_ONE "; .popsection");

long add_one(long number);
extern const char __executable_start[];

static struct tally hits;

static bool set_up(int kind)
{
	long offset = (const char *)add_one - __executable_start;
	char self[32];

	if (access(TRACING "uprobe_events", W_OK))
		return false;
	/* By this name, since its own may have a space in it. */
	snprintf(self, sizeof(self), "/proc/%d/exe", getpid());
	must(!put(TRACING "uprobe_events", "%c:ks_experiments/hit %s:%#lx", kind, self, offset));
	tally_open(&hits, "ks_experiments/hit");
	return true;
}

static struct counts call(int thread, int threads)
{
	long sum = 0;

	for (int i = 0; i < CALLS; i++)
		sum = add_one(sum);
	expect(sum, ==, CALLS);
	return (struct counts){ CALLS };
}

static void every_call_was_a_hit(long calls)
{
	expect(tally_sum(&hits), ==, calls);
	tally_close(&hits);
}

const struct experiment uprobe_experiments[] = {
	{ "uprobe/entry", set_up, call, every_call_was_a_hit, 'p' },
	{ "uprobe/return", set_up, call, every_call_was_a_hit, 'r' },
	{}
};
