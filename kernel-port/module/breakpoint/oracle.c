// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Plays seeded random requests against the kernel's hardware breakpoints and
 * against a ledger, and compares every verdict.
 *
 * The events stay disabled, so they are admitted but never reach a register.
 * Nothing else on the machine may take or give up a breakpoint meanwhile.
 */

#include <linux/cpu.h>
#include <linux/hw_breakpoint.h>
#include <linux/kthread.h>
#include <linux/prandom.h>
#include <linux/sched/signal.h>

#include <kslots/breakpoint.h>

#include "suite.h"

#ifdef KS_HAVE_HW_BREAKPOINT

/*
 * On PREEMPT_RT, perf waits for a grace period each time that it frees an event.
 * Under KASAN, it takes a stack trace for each allocation.
 */
#define SHORT_GAME (IS_ENABLED(CONFIG_PREEMPT_RT) || IS_ENABLED(CONFIG_KASAN))
#define OPERATIONS (SHORT_GAME ? 500 : 20000)
#define SEED 0x6b736c6f7473
#define TASKS 4
#define CPUS 3
#define NAMES 48
#define MAX_COPIES 3
/* In a full game, each request, of each kind, must be admitted and refused this often. */
#define ENOUGH 50

enum request { FOR_CPU, FOR_TASK, FOR_TASK_ON_CPU, MODIFY, INHERIT, REQUESTS };

static const char *const request_names[] = { "CPU", "task", "task on a CPU", "modify", "inherit" };

struct player {
	struct task_struct *theirs;
	struct ks_breakpoint_task ours;
};

/* One breakpoint, which both sides hold if it has an event. */
struct entry {
	struct perf_event *event;
	struct ks_breakpoint ours;
	struct player *task;
	int cpu;
	enum ks_breakpoint_kind kind;
};

struct game {
	struct ks_test *t;
	struct ks_breakpoint_ledger ledger;
	bool separate;
	struct player tasks[TASKS];
	int cpus[CPUS];
	struct entry entries[NAMES];
	/* How many of the entries are in play. */
	u32 names;
	struct rnd_state random;
	unsigned long start;
	u32 played, releases, exits;
	/* By request and kind: how many were admitted, and how many refused. */
	u32 verdicts[REQUESTS][2][2];
};

static u32 below(struct game *g, u32 limit)
{
	return prandom_u32_state(&g->random) % limit;
}

static void describe(struct perf_event_attr *attr, enum ks_breakpoint_kind kind)
{
	bool data = kind == KS_BREAKPOINT_DATA;

	hw_breakpoint_init(attr);
	attr->disabled = 1;
	attr->exclude_kernel = 1;
	/* A user address, since arm64 gives a task no breakpoint in the kernel. */
	attr->bp_addr = 0x10000;
	attr->bp_type = data ? HW_BREAKPOINT_W : HW_BREAKPOINT_X;
	attr->bp_len = !data && IS_ENABLED(CONFIG_X86) ? sizeof(long) : HW_BREAKPOINT_LEN_4;
}

static int kernel_reserve(struct entry *e)
{
	struct task_struct *task = e->task ? e->task->theirs : NULL;
	struct perf_event_attr attr;
	struct perf_event *event;

	describe(&attr, e->kind);
	event = perf_event_create_kernel_counter(&attr, e->cpu, task, NULL, NULL);
	e->event = IS_ERR(event) ? NULL : event;
	return PTR_ERR_OR_ZERO(event);
}

static void kernel_release(struct entry *e)
{
	if (e->event)
		perf_event_release_kernel(e->event);
	e->event = NULL;
}

static void kernel_release_all(struct game *g)
{
	u32 i;

	for (i = 0; i < NAMES; i++)
		kernel_release(&g->entries[i]);
}

/* How many of @kind the kernel still admits on one CPU. They stay held, from entry @first on. */
static u32 kernel_fill(struct game *g, enum ks_breakpoint_kind kind, u32 first)
{
	u32 i;

	for (i = first; i < NAMES; i++) {
		g->entries[i] = (struct entry){ .cpu = g->cpus[0], .kind = kind };
		if (kernel_reserve(&g->entries[i]))
			break;
	}
	return i - first;
}

static void judge(struct game *g, enum request what, const struct entry *e, int theirs, int ours)
{
	if (theirs != ours || (ours && ours != -ENOSPC))
		KS_FAIL(g->t, "operation %u (%s, CPU %d, kind %u): the kernel says %d, and we %d",
			g->played, request_names[what], e->cpu, e->kind, theirs, ours);
	g->verdicts[what][e->kind][!!ours]++;
	g->played++;
}

static void reserve(struct game *g, struct entry *e)
{
	enum request request = below(g, MODIFY);
	int ours;

	e->task = request == FOR_CPU ? NULL : &g->tasks[below(g, TASKS)];
	e->cpu = request == FOR_TASK ? KS_BREAKPOINT_ANY_CPU : g->cpus[below(g, CPUS)];
	e->kind = below(g, 2);
	ours = ks_breakpoint_reserve(&g->ledger, &e->ours, e->task ? &e->task->ours : NULL, e->cpu,
				     e->kind, 1, NULL);
	judge(g, request, e, kernel_reserve(e), ours);
}

static void release(struct game *g, struct entry *e)
{
	kernel_release(e);
	KS_EXPECT_EQ(g->t, ks_breakpoint_release(&g->ledger, &e->ours), 0);
}

static void modify(struct game *g, struct entry *e)
{
	enum ks_breakpoint_kind old = e->kind;
	struct perf_event_attr attr;
	int ours;

	e->kind = old == KS_BREAKPOINT_DATA ? KS_BREAKPOINT_INSTRUCTION : KS_BREAKPOINT_DATA;
	describe(&attr, e->kind);
	ours = ks_breakpoint_modify(&g->ledger, &e->ours, e->kind, 1, NULL);
	judge(g, MODIFY, e, modify_user_hw_breakpoint(e->event, &attr), ours);
	if (ours)
		e->kind = old;
}

/* The kernel makes the copies one by one, as a fork does, and gives them back if one fails. */
static void inherit(struct game *g, struct player *parent, struct player *child)
{
	struct ks_breakpoint *parents[MAX_COPIES], *copies[MAX_COPIES];
	struct entry *made[MAX_COPIES], *from, *to = g->entries, *end = to + g->names;
	int ours, theirs = 0;
	u32 i, count = 0;

	for (from = g->entries; from < end && count < MAX_COPIES; from++) {
		if (!from->event || from->task != parent)
			continue;
		while (to < end && to->event)
			to++;
		if (to == end)
			break;
		*to = (struct entry){ .task = child, .cpu = from->cpu, .kind = from->kind };
		parents[count] = &from->ours;
		copies[count] = &to->ours;
		made[count++] = to++;
	}
	if (!count)
		return;

	ours = ks_breakpoint_inherit(&g->ledger, &child->ours, copies, parents, count, NULL);
	for (i = 0; i < count && !theirs; i++)
		theirs = kernel_reserve(made[i]);
	for (i = 0; i < count && theirs; i++)
		kernel_release(made[i]);
	judge(g, INHERIT, made[0], theirs, ours);
}

/* On our side the exit alone gives the registers back. The thread then plays a new task. */
static void exit_task(struct game *g, struct player *task)
{
	u32 i;

	ks_breakpoint_exit(&task->ours);
	for (i = 0; i < NAMES; i++) {
		if (g->entries[i].event && g->entries[i].task == task)
			release(g, &g->entries[i]);
	}
	ks_breakpoint_task_init(&g->ledger, &task->ours);
}

static void play_one(struct game *g)
{
	struct player *task = &g->tasks[below(g, TASKS)];
	struct entry *e = &g->entries[below(g, g->names)];
	u32 roll = below(g, 100);

	if (roll < 1) {
		exit_task(g, task);
		g->exits++;
		g->played++;
	} else if (roll < 9) {
		inherit(g, task, &g->tasks[below(g, TASKS)]);
	} else if (!e->event) {
		reserve(g, e);
	} else if (roll < 55) {
		modify(g, e);
	} else {
		release(g, e);
		g->releases++;
		g->played++;
	}
}

static void report(struct game *g)
{
	u32 request, kind;

	ks_note(g->t, "%u operations in %u ms, with %u releases and %u exits", g->played,
		jiffies_to_msecs(jiffies - g->start), g->releases, g->exits);
	for (request = 0; request < REQUESTS; request++) {
		u32 (*of)[2] = g->verdicts[request];

		ks_note(g->t, "%s: %u admitted, %u refused", request_names[request],
			of[0][0] + of[1][0], of[0][1] + of[1][1]);
		for (kind = 0; kind < 2 && !SHORT_GAME; kind++) {
			KS_EXPECT(g->t, of[kind][0] >= ENOUGH);
			/* Within one class a modify always fits. */
			if (request != MODIFY || g->separate)
				KS_EXPECT(g->t, of[kind][1] >= ENOUGH);
		}
	}
}

/* Asks the kernel what registers it has, and makes a ledger to match. */
static bool measure(struct game *g)
{
	u32 instruction = kernel_fill(g, KS_BREAKPOINT_INSTRUCTION, 0);
	u32 data = kernel_fill(g, KS_BREAKPOINT_DATA, instruction);
	int err;

	kernel_release_all(g);
	if (!instruction) {
		ks_skip(g->t, "this machine admits no instruction breakpoint");
		return false;
	}
	g->separate = data;
	if (g->separate) {
		ks_note(g->t, "%u instruction and %u data registers", instruction, data);
		err = ks_breakpoint_init_separate(&g->ledger, instruction, data, GFP_KERNEL);
	} else {
		ks_note(g->t, "%u shared registers", instruction);
		err = ks_breakpoint_init_shared(&g->ledger, instruction, GFP_KERNEL);
	}
	return KS_EXPECT_EQ(g->t, err, 0);
}

/* The threads are never woken: they only have to exist. */
static int never_runs(void *unused)
{
	return 0;
}

static void play(struct game *g)
{
	u32 started;

	for (started = 0; started < TASKS; started++) {
		struct player *task = &g->tasks[started];

		task->theirs = kthread_create(never_runs, NULL, "kslots/bp%u", started);
		if (!KS_EXPECT(g->t, !IS_ERR(task->theirs)))
			break;
		ks_breakpoint_task_init(&g->ledger, &task->ours);
	}
	g->start = jiffies;
	prandom_seed_state(&g->random, SEED);
	while (g->played < OPERATIONS && !g->t->failures) {
		play_one(g);
		KS_EXPECT(g->t, !fatal_signal_pending(current));
		cond_resched();
	}
	if (!g->t->failures)
		report(g);
	kernel_release_all(g);
	while (started--)
		kthread_stop(g->tasks[started].theirs);
}

void ks_breakpoint_oracle(struct ks_test *t)
{
	struct game *g = kzalloc(sizeof(*g), GFP_KERNEL);
	u32 i;

	if (!KS_EXPECT(t, g))
		return;
	g->t = t;
	/* The kernel binds events only to CPUs that are online. */
	cpu_hotplug_disable();
	for (i = 0; i < CPUS; i++)
		g->cpus[i] = cpumask_local_spread(i, NUMA_NO_NODE);
	/* With more, a lone CPU would nearly always be full. */
	g->names = num_online_cpus() > 1 ? NAMES : NAMES / 2;
	if (measure(g)) {
		play(g);
		ks_breakpoint_destroy(&g->ledger);
	}
	cpu_hotplug_enable();
	kfree(g);
}

#else

void ks_breakpoint_oracle(struct ks_test *t)
{
	ks_skip(t, "this kernel does not export hardware breakpoints");
}

#endif
