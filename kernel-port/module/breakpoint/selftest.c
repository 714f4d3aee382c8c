// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The ledger and the histogram on the kernel's own per-CPU memory and locks. */

#include <kslots/breakpoint.h>

#include "suite.h"

#define ANY KS_BREAKPOINT_ANY_CPU
#define DATA KS_BREAKPOINT_DATA
#define INSTRUCTION KS_BREAKPOINT_INSTRUCTION

struct fixture {
	struct ks_breakpoint_ledger ledger;
	struct ks_breakpoint_task task, child;
	struct ks_breakpoint bp[4];
	struct ks_breakpoint_refusal why;
	int last_cpu;
};

/* Runs @test on a ledger with 2 instruction and 4 data registers. */
static void with_fixture(struct ks_test *t, void (*test)(struct ks_test *t, struct fixture *f))
{
	struct fixture *f = kzalloc(sizeof(*f), GFP_KERNEL);

	if (KS_EXPECT(t, f) &&
	    KS_EXPECT_EQ(t, ks_breakpoint_init_separate(&f->ledger, 2, 4, GFP_KERNEL), 0)) {
		ks_breakpoint_task_init(&f->ledger, &f->task);
		ks_breakpoint_task_init(&f->ledger, &f->child);
		f->last_cpu = cpumask_last(cpu_possible_mask);
		test(t, f);
		ks_breakpoint_destroy(&f->ledger);
	}
	kfree(f);
}

static int reserve(struct fixture *f, int name, struct ks_breakpoint_task *task, int cpu,
		   u32 weight)
{
	return ks_breakpoint_reserve(&f->ledger, &f->bp[name], task, cpu, DATA, weight, &f->why);
}

static void fill_the_last_cpu(struct ks_test *t, struct fixture *f)
{
	KS_EXPECT_EQ(t, reserve(f, 0, &f->task, ANY, 3), 0);
	KS_EXPECT_EQ(t, reserve(f, 1, NULL, f->last_cpu, 1), 0);
	KS_EXPECT_EQ(t, reserve(f, 2, NULL, f->last_cpu, 1), -ENOSPC);
	KS_EXPECT_EQ(t, f->why.class, KS_BREAKPOINT_CLASS_DATA);
	KS_EXPECT_EQ(t, f->why.cpu, f->last_cpu);
	KS_EXPECT_EQ(t, f->why.cpu_weight, 1);
	KS_EXPECT_EQ(t, f->why.task_weight, 3);
	KS_EXPECT_EQ(t, reserve(f, 2, NULL, nr_cpu_ids, 1), -ERANGE);
}

/* hw_breakpoint, 2013: a task's breakpoint was not counted on an offline CPU. */
static void a_task_counts_on_the_last_possible_cpu(struct ks_test *t)
{
	with_fixture(t, fill_the_last_cpu);
}

static void inherit_and_exit(struct ks_test *t, struct fixture *f)
{
	struct ks_breakpoint *parents[] = { &f->bp[0], &f->bp[1] };
	struct ks_breakpoint *copies[] = { &f->bp[2], &f->bp[3] };
	struct ks_breakpoint_ledger *l = &f->ledger;

	KS_EXPECT_EQ(t, reserve(f, 0, &f->task, ANY, 1), 0);
	KS_EXPECT_EQ(t, reserve(f, 1, &f->task, f->last_cpu, 2), 0);
	KS_EXPECT_EQ(t, ks_breakpoint_inherit(l, &f->task, copies, parents, 2, NULL), -ENOSPC);
	KS_EXPECT_EQ(t, ks_breakpoint_room(l, &f->task, ANY, DATA), 1);
	KS_EXPECT_EQ(t, ks_breakpoint_inherit(l, &f->child, copies, parents, 2, NULL), 0);
	ks_breakpoint_exit(&f->task);
	KS_EXPECT_EQ(t, ks_breakpoint_modify(l, &f->bp[0], INSTRUCTION, 1, NULL), -ESRCH);
	KS_EXPECT_EQ(t, ks_breakpoint_room(l, NULL, f->last_cpu, DATA), 1);
	ks_breakpoint_exit(&f->child);
	KS_EXPECT(t, !ks_breakpoint_in_use(l));
}

static void inheritance_is_all_or_nothing_and_exit_releases_all(struct ks_test *t)
{
	with_fixture(t, inherit_and_exit);
}

static void try_with_irqs_off(struct ks_test *t, struct fixture *f)
{
	struct ks_breakpoint_ledger *l = &f->ledger;

	local_irq_disable();
	KS_EXPECT_EQ(t, ks_breakpoint_try_reserve(l, f->bp, NULL, f->last_cpu, DATA, 3, NULL), 0);
	KS_EXPECT_EQ(t, ks_breakpoint_try_room(l, &f->task, ANY, DATA), 1);
	KS_EXPECT_EQ(t, ks_breakpoint_try_modify(l, f->bp, INSTRUCTION, 3, NULL), -ENOSPC);
	KS_EXPECT_EQ(t, ks_breakpoint_try_in_use(l), 1);
	KS_EXPECT_EQ(t, ks_breakpoint_try_release(l, f->bp), 0);
	KS_EXPECT_EQ(t, ks_breakpoint_try_in_use(l), 0);
	local_irq_enable();
}

static void the_try_forms_work_with_interrupts_off(struct ks_test *t)
{
	with_fixture(t, try_with_irqs_off);
}

static void every_verdict_agrees_with_the_live_kernel(struct ks_test *t)
{
	ks_breakpoint_oracle(t);
}

static void the_example_runs(struct ks_test *t)
{
	KS_EXPECT_EQ(t, ks_breakpoint_example(), 0);
}

const struct ks_case ks_breakpoint_selftests[] = {
	KS_CASE(a_task_counts_on_the_last_possible_cpu),
	KS_CASE(inheritance_is_all_or_nothing_and_exit_releases_all),
	KS_CASE(the_try_forms_work_with_interrupts_off),
	KS_CASE(every_verdict_agrees_with_the_live_kernel),
	KS_CASE(the_example_runs),
	{}
};
