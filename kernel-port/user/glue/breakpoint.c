// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The breakpoint headers behind a table of functions, which src/breakpoint.rs mirrors. */
#include <kslots/breakpoint.h>

static_assert(sizeof(struct ks_breakpoint_task) <= 64);

/* With a negative @data, @first is the one shared class. */
static int create(struct ks_breakpoint_ledger **ledger, u32 first, int data)
{
	struct ks_breakpoint_ledger *l = kmalloc(sizeof(*l), GFP_KERNEL);
	int err;

	if (!l)
		return -ENOMEM;
	if (data < 0)
		err = ks_breakpoint_init_shared(l, first, GFP_KERNEL);
	else
		err = ks_breakpoint_init_separate(l, first, data, GFP_KERNEL);
	if (err)
		kfree(l);
	else
		*ledger = l;
	return err;
}

static void destroy(struct ks_breakpoint_ledger *l)
{
	ks_breakpoint_destroy(l);
	kfree(l);
}

static struct ks_breakpoint_task *new_task(struct ks_breakpoint_ledger *l)
{
	struct ks_breakpoint_task *task = kmalloc(sizeof(*task), GFP_KERNEL);

	if (task)
		ks_breakpoint_task_init(l, task);
	return task;
}

static struct ks_breakpoint *new_breakpoint(void)
{
	return kzalloc(sizeof(struct ks_breakpoint), GFP_KERNEL);
}

static void free_memory(void *memory)
{
	kfree(memory);
}

#define EITHER(call, ...) \
	(wait ? ks_breakpoint_##call(__VA_ARGS__) : ks_breakpoint_try_##call(__VA_ARGS__))

static int reserve(struct ks_breakpoint_ledger *l, struct ks_breakpoint *bp,
		   struct ks_breakpoint_task *task, int cpu, u32 kind, u32 weight,
		   struct ks_breakpoint_refusal *why, bool wait)
{
	return EITHER(reserve, l, bp, task, cpu, kind, weight, why);
}

static int release(struct ks_breakpoint_ledger *l, struct ks_breakpoint *bp, bool wait)
{
	return EITHER(release, l, bp);
}

static int modify(struct ks_breakpoint_ledger *l, struct ks_breakpoint *bp, u32 kind, u32 weight,
		  struct ks_breakpoint_refusal *why, bool wait)
{
	return EITHER(modify, l, bp, kind, weight, why);
}

static int inherit(struct ks_breakpoint_ledger *l, struct ks_breakpoint_task *child,
		   struct ks_breakpoint *const *copies, struct ks_breakpoint *const *parents,
		   u32 count, struct ks_breakpoint_refusal *why, bool wait)
{
	return EITHER(inherit, l, child, copies, parents, count, why);
}

static int exit_task(struct ks_breakpoint_task *task, bool wait)
{
	if (!wait)
		return ks_breakpoint_try_exit(task);
	ks_breakpoint_exit(task);
	return 0;
}

static int room(struct ks_breakpoint_ledger *l, struct ks_breakpoint_task *task, int cpu, u32 kind,
		bool wait)
{
	return EITHER(room, l, task, cpu, kind);
}

static int in_use(struct ks_breakpoint_ledger *l, bool wait)
{
	return EITHER(in_use, l);
}

static struct ks_breakpoint_histogram *new_histogram(u32 slots)
{
	struct ks_breakpoint_histogram *h = kmalloc(sizeof(*h), GFP_KERNEL);

	if (h && !ks_breakpoint_histogram_init(h, slots))
		return h;
	kfree(h);
	return NULL;
}

static struct ks_breakpoint_owner *new_owner(void)
{
	return kzalloc(sizeof(struct ks_breakpoint_owner), GFP_KERNEL);
}

static int move(struct ks_breakpoint_histogram *h, struct ks_breakpoint_owner *owner, u32 count)
{
	return ks_breakpoint_histogram_move(h, owner, count);
}

static u32 highest(struct ks_breakpoint_histogram *h, struct ks_breakpoint_histogram *other)
{
	return other ? ks_breakpoint_histogram_max_with(h, other) : ks_breakpoint_histogram_max(h);
}

const struct {
	typeof(create) *create;
	typeof(destroy) *destroy;
	typeof(new_task) *new_task;
	typeof(new_breakpoint) *new_breakpoint;
	typeof(free_memory) *free_memory;
	typeof(reserve) *reserve;
	typeof(release) *release;
	typeof(modify) *modify;
	typeof(inherit) *inherit;
	typeof(exit_task) *exit_task;
	typeof(room) *room;
	typeof(in_use) *in_use;
	typeof(new_histogram) *new_histogram;
	typeof(new_owner) *new_owner;
	typeof(move) *move;
	typeof(highest) *highest;
} ks_glue_breakpoint = {
	create, destroy, new_task, new_breakpoint, free_memory, reserve, release, modify, inherit,
	exit_task, room, in_use, new_histogram, new_owner, move, highest,
};
