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
#define SHORT_RUN (IS_ENABLED(CONFIG_PREEMPT_RT) || IS_ENABLED(CONFIG_KASAN))
#define OPERATIONS (SHORT_RUN ? 500 : 20000)
#define SEED 0x6b736c6f7473
#define TASKS 4
#define CPUS 3
#define NAMES 48
#define MAX_COPIES 3
/* In a full run, each request, of each kind, must be admitted and refused this often. */
#define MIN_VERDICTS 50

enum request { FOR_CPU, FOR_TASK, FOR_TASK_ON_CPU, MODIFY, INHERIT, REQUESTS };

static const char *const request_names[] = { "CPU", "task", "task on a CPU", "modify", "inherit" };

struct test_task {
	struct task_struct *theirs;
	struct ks_breakpoint_task ours;
};

/* One breakpoint, which both sides hold if it has an event. */
struct entry {
	struct perf_event *event;
	struct ks_breakpoint ours;
	struct test_task *task;
	int cpu;
	enum ks_breakpoint_kind kind;
};

struct oracle {
	struct ks_test *t;
	struct ks_breakpoint_ledger ledger;
	bool separate;
	struct test_task tasks[TASKS];
	int cpus[CPUS];
	struct entry entries[NAMES];
	/* How many of the entries are in use. */
	u32 names;
	struct rnd_state random;
	unsigned long start;
	u32 operations, releases, exits;
	/* By request and kind: how many were admitted, and how many refused. */
	u32 verdicts[REQUESTS][2][2];
};

static u32 below(struct oracle *o, u32 limit)
{
	return prandom_u32_state(&o->random) % limit;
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

static void kernel_release_all(struct oracle *o)
{
	u32 i;

	for (i = 0; i < NAMES; i++)
		kernel_release(&o->entries[i]);
}

/* How many of @kind the kernel still admits on one CPU. They stay held, from entry @first on. */
static u32 kernel_fill(struct oracle *o, enum ks_breakpoint_kind kind, u32 first)
{
	u32 i;

	for (i = first; i < NAMES; i++) {
		o->entries[i] = (struct entry){ .cpu = o->cpus[0], .kind = kind };
		if (kernel_reserve(&o->entries[i]))
			break;
	}
	return i - first;
}

static void compare(struct oracle *o, enum request what, const struct entry *e, int theirs,
		    int ours)
{
	if (theirs != ours || (ours && ours != -ENOSPC))
		KS_FAIL(o->t, "operation %u (%s, CPU %d, kind %u): the kernel says %d, and we %d",
			o->operations, request_names[what], e->cpu, e->kind, theirs, ours);
	o->verdicts[what][e->kind][!!ours]++;
	o->operations++;
}

static void reserve(struct oracle *o, struct entry *e)
{
	enum request request = below(o, MODIFY);
	int ours;

	e->task = request == FOR_CPU ? NULL : &o->tasks[below(o, TASKS)];
	e->cpu = request == FOR_TASK ? KS_BREAKPOINT_ANY_CPU : o->cpus[below(o, CPUS)];
	e->kind = below(o, 2);
	ours = ks_breakpoint_reserve(&o->ledger, &e->ours, e->task ? &e->task->ours : NULL, e->cpu,
				     e->kind, 1, NULL);
	compare(o, request, e, kernel_reserve(e), ours);
}

static void release(struct oracle *o, struct entry *e)
{
	kernel_release(e);
	KS_EXPECT_EQ(o->t, ks_breakpoint_release(&o->ledger, &e->ours), 0);
}

static void modify(struct oracle *o, struct entry *e)
{
	enum ks_breakpoint_kind old = e->kind;
	struct perf_event_attr attr;
	int ours;

	e->kind = old == KS_BREAKPOINT_DATA ? KS_BREAKPOINT_INSTRUCTION : KS_BREAKPOINT_DATA;
	describe(&attr, e->kind);
	ours = ks_breakpoint_modify(&o->ledger, &e->ours, e->kind, 1, NULL);
	compare(o, MODIFY, e, modify_user_hw_breakpoint(e->event, &attr), ours);
	if (ours)
		e->kind = old;
}

/* The kernel makes the copies one by one, as a fork does, and gives them back if one fails. */
static void inherit(struct oracle *o, struct test_task *parent, struct test_task *child)
{
	struct ks_breakpoint *parents[MAX_COPIES], *copies[MAX_COPIES];
	struct entry *made[MAX_COPIES], *from, *to = o->entries, *end = to + o->names;
	int ours, theirs = 0;
	u32 i, count = 0;

	for (from = o->entries; from < end && count < MAX_COPIES; from++) {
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

	ours = ks_breakpoint_inherit(&o->ledger, &child->ours, copies, parents, count, NULL);
	for (i = 0; i < count && !theirs; i++)
		theirs = kernel_reserve(made[i]);
	for (i = 0; i < count && theirs; i++)
		kernel_release(made[i]);
	compare(o, INHERIT, made[0], theirs, ours);
}

/* On our side the exit alone gives the registers back. The thread then stands for a new task. */
static void exit_task(struct oracle *o, struct test_task *task)
{
	u32 i;

	ks_breakpoint_exit(&task->ours);
	for (i = 0; i < NAMES; i++) {
		if (o->entries[i].event && o->entries[i].task == task)
			release(o, &o->entries[i]);
	}
	ks_breakpoint_task_init(&o->ledger, &task->ours);
}

static void run_one(struct oracle *o)
{
	struct test_task *task = &o->tasks[below(o, TASKS)];
	struct entry *e = &o->entries[below(o, o->names)];
	u32 roll = below(o, 100);

	if (roll < 1) {
		exit_task(o, task);
		o->exits++;
		o->operations++;
	} else if (roll < 9) {
		inherit(o, task, &o->tasks[below(o, TASKS)]);
	} else if (!e->event) {
		reserve(o, e);
	} else if (roll < 55) {
		modify(o, e);
	} else {
		release(o, e);
		o->releases++;
		o->operations++;
	}
}

static void report(struct oracle *o)
{
	u32 request, kind;

	ks_note(o->t, "%u operations in %u ms, with %u releases and %u exits", o->operations,
		jiffies_to_msecs(jiffies - o->start), o->releases, o->exits);
	for (request = 0; request < REQUESTS; request++) {
		u32 (*of)[2] = o->verdicts[request];

		ks_note(o->t, "%s: %u admitted, %u refused", request_names[request],
			of[0][0] + of[1][0], of[0][1] + of[1][1]);
		for (kind = 0; kind < 2 && !SHORT_RUN; kind++) {
			KS_EXPECT(o->t, of[kind][0] >= MIN_VERDICTS);
			/* Within one class a modify always fits. */
			if (request != MODIFY || o->separate)
				KS_EXPECT(o->t, of[kind][1] >= MIN_VERDICTS);
		}
	}
}

/* Asks the kernel what registers it has, and makes a ledger to match. */
static bool measure(struct oracle *o)
{
	u32 instruction = kernel_fill(o, KS_BREAKPOINT_INSTRUCTION, 0);
	u32 data = kernel_fill(o, KS_BREAKPOINT_DATA, instruction);
	int err;

	kernel_release_all(o);
	if (!instruction) {
		ks_skip(o->t, "this machine admits no instruction breakpoint");
		return false;
	}
	o->separate = data;
	if (o->separate) {
		ks_note(o->t, "%u instruction and %u data registers", instruction, data);
		err = ks_breakpoint_init_separate(&o->ledger, instruction, data, GFP_KERNEL);
	} else {
		ks_note(o->t, "%u shared registers", instruction);
		err = ks_breakpoint_init_shared(&o->ledger, instruction, GFP_KERNEL);
	}
	return KS_EXPECT_EQ(o->t, err, 0);
}

/* The threads are never woken: they only have to exist. */
static int never_runs(void *unused)
{
	return 0;
}

static void run(struct oracle *o)
{
	u32 started;

	for (started = 0; started < TASKS; started++) {
		struct test_task *task = &o->tasks[started];

		task->theirs = kthread_create(never_runs, NULL, "kslots/bp%u", started);
		if (!KS_EXPECT(o->t, !IS_ERR(task->theirs)))
			break;
		ks_breakpoint_task_init(&o->ledger, &task->ours);
	}
	o->start = jiffies;
	prandom_seed_state(&o->random, SEED);
	while (o->operations < OPERATIONS && !o->t->failures) {
		run_one(o);
		KS_EXPECT(o->t, !fatal_signal_pending(current));
		cond_resched();
	}
	if (!o->t->failures)
		report(o);
	kernel_release_all(o);
	while (started--)
		kthread_stop(o->tasks[started].theirs);
}

void ks_breakpoint_oracle(struct ks_test *t)
{
	struct oracle *o = kzalloc(sizeof(*o), GFP_KERNEL);
	u32 i;

	if (!KS_EXPECT(t, o))
		return;
	o->t = t;
	/* The kernel binds events only to CPUs that are online. */
	cpu_hotplug_disable();
	for (i = 0; i < CPUS; i++)
		o->cpus[i] = cpumask_local_spread(i, NUMA_NO_NODE);
	/* With more, a lone CPU would nearly always be full. */
	o->names = num_online_cpus() > 1 ? NAMES : NAMES / 2;
	if (measure(o)) {
		run(o);
		ks_breakpoint_destroy(&o->ledger);
	}
	cpu_hotplug_enable();
	kfree(o);
}

#else

void ks_breakpoint_oracle(struct ks_test *t)
{
	ks_skip(t, "this kernel does not export hardware breakpoints");
}

#endif
