// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Each call of the freelist, against the real allocator, CPUs and workqueues. */

#include <kslots/freelist.h>
#include <linux/completion.h>
#include <linux/cpu.h>

#include "suite.h"

/* The node is not first, and the alignment is more than a cache line. */
struct item {
	u32 index;
	bool seen;
	struct ks_freelist_node node;
} __aligned(256);

struct fixture {
	struct ks_freelist list;
	u32 capacity;
	/* The objects that are out. */
	struct ks_freelist_node **held;
	u32 nr_held;
	/* Building this object fails. */
	u32 bad_index;
	u32 released;
	struct completion done;
};

static struct item *item_of(struct ks_freelist_node *node)
{
	return ks_freelist_entry(node, struct item, node);
}

/* Enough to fill each CPU's home cells and start its stack, and uneven. */
static u32 deep_capacity(void)
{
	return (__KS_HOME_CELLS + 2) * nr_cpu_ids + 1;
}

static int init_item(struct ks_freelist_node *node, u32 index, void *context)
{
	struct fixture *f = context;

	item_of(node)->index = index;
	return index == f->bad_index ? -EDOM : 0;
}

static void count_release(struct ks_freelist_node *node, void *context)
{
	struct fixture *f = context;

	WRITE_ONCE(f->released, f->released + 1);
}

static void free_item(struct ks_freelist_node *node, void *context)
{
	count_release(node, context);
	kfree(item_of(node));
}

static void signal_done(void *context)
{
	struct fixture *f = context;

	complete(&f->done);
}

static int init_items(struct fixture *f, u32 capacity, gfp_t gfp)
{
	return ks_freelist_init_inline(&f->list, capacity,
				       KS_FREELIST_OBJECTS(struct item, node, .init = init_item,
							   .release = count_release, .context = f),
				       gfp);
}

/* Makes a list of inline objects. On failure there is nothing to tear down. */
static bool set_up(struct ks_test *t, struct fixture *f, u32 capacity)
{
	*f = (struct fixture){ .capacity = capacity, .bad_index = U32_MAX };
	init_completion(&f->done);
	f->held = kvcalloc(capacity + 1, sizeof(*f->held), GFP_KERNEL);
	if (KS_EXPECT(t, f->held) && KS_EXPECT_EQ(t, init_items(f, capacity, GFP_KERNEL), 0))
		return true;
	kvfree(f->held);
	return false;
}

/* Gets until the list is empty, but stops if it lends more than it has. */
static u32 get_all(struct fixture *f)
{
	while (f->nr_held <= f->capacity && (f->held[f->nr_held] = ks_freelist_get(&f->list)))
		f->nr_held++;
	return f->nr_held;
}

static void put_down_to(struct ks_test *t, struct fixture *f, u32 keep)
{
	while (f->nr_held > keep)
		KS_EXPECT_EQ(t, ks_freelist_put(&f->list, f->held[--f->nr_held]), 0);
}

/* Never waits: a list that has lost an object must fail the test, not hang it. */
static void tear_down(struct ks_test *t, struct fixture *f)
{
	put_down_to(t, f, 0);
	KS_EXPECT(t, ks_freelist_try_destroy(&f->list, count_release, f));
	KS_EXPECT_EQ(t, f->released, f->capacity);
	kvfree(f->held);
}

static void the_example_runs(struct ks_test *t)
{
	KS_EXPECT_EQ(t, ks_freelist_example(), 0);
}

static void each_object_is_lent_exactly_once(struct ks_test *t)
{
	const u32 capacities[] = {
		0, 1, nr_cpu_ids, __KS_HOME_CELLS * nr_cpu_ids, deep_capacity(),
	};
	struct fixture f;
	u32 c, i, lap;

	for (c = 0; c < ARRAY_SIZE(capacities) && set_up(t, &f, capacities[c]); c++) {
		/* Each lap flips each object's mark, which the next must see. */
		for (lap = 0; lap < 3; lap++) {
			KS_EXPECT_EQ(t, get_all(&f), f.capacity);
			for (i = 0; i < f.nr_held; i++) {
				KS_EXPECT_EQ(t, item_of(f.held[i])->seen, lap & 1);
				item_of(f.held[i])->seen = !(lap & 1);
			}
			put_down_to(t, &f, 0);
		}
		tear_down(t, &f);
	}
}

static void inline_objects_are_aligned_and_numbered(struct ks_test *t)
{
	struct fixture f;
	u64 sum = 0;
	u32 i;

	if (!set_up(t, &f, deep_capacity()))
		return;
	get_all(&f);
	for (i = 0; i < f.nr_held; i++) {
		KS_EXPECT_EQ(t, (unsigned long)item_of(f.held[i]) % __alignof__(struct item), 0);
		sum += item_of(f.held[i])->index;
	}
	KS_EXPECT_EQ(t, sum, (u64)f.capacity * (f.capacity - 1) / 2);
	tear_down(t, &f);
}

static void try_add_takes_the_capacity_and_no_more(struct ks_test *t)
{
	struct fixture f = {};
	struct ks_freelist_node *node;
	struct item *item;
	u32 i, capacity = deep_capacity();
	static struct item extra;

	if (!KS_EXPECT_EQ(t, ks_freelist_init(&f.list, capacity, GFP_KERNEL), 0))
		return;
	KS_EXPECT(t, !ks_freelist_get(&f.list));
	for (i = 0; i < capacity; i++) {
		item = kzalloc(sizeof(*item), GFP_KERNEL);
		if (!KS_EXPECT(t, item))
			break;
		if (!KS_EXPECT_EQ(t, ks_freelist_try_add(&f.list, &item->node), 0))
			kfree(item);
		KS_EXPECT_EQ(t, ks_freelist_free_estimate(&f.list), i + 1);
	}
	/* An object that is out keeps its place. */
	node = ks_freelist_get(&f.list);
	if (i == capacity)
		KS_EXPECT_EQ(t, ks_freelist_try_add(&f.list, &extra.node), -ENOSPC);
	if (KS_EXPECT(t, node))
		KS_EXPECT_EQ(t, ks_freelist_put(&f.list, node), 0);
	KS_EXPECT(t, ks_freelist_try_destroy(&f.list, free_item, &f));
	KS_EXPECT_EQ(t, f.released, capacity);
}

static void a_batch_keeps_what_it_got(struct ks_test *t)
{
	struct fixture f;

	if (!set_up(t, &f, deep_capacity()))
		return;
	KS_EXPECT_EQ(t, ks_freelist_get_batch(&f.list, f.held, 0), 0);
	f.nr_held = ks_freelist_get_batch(&f.list, f.held, 3);
	if (KS_EXPECT_EQ(t, f.nr_held, 3))
		f.nr_held += ks_freelist_get_batch(&f.list, f.held + 3, f.capacity - 2);
	KS_EXPECT_EQ(t, f.nr_held, f.capacity);
	tear_down(t, &f);
}

static void the_counts_are_exact_at_rest(struct ks_test *t)
{
	struct fixture f;

	if (!set_up(t, &f, deep_capacity()))
		return;
	KS_EXPECT_EQ(t, ks_freelist_free_estimate(&f.list), f.capacity);
	KS_EXPECT_EQ(t, ks_freelist_misses(&f.list), 0);
	get_all(&f);
	get_all(&f);
	KS_EXPECT_EQ(t, ks_freelist_misses(&f.list), 2);
	while (f.nr_held) {
		KS_EXPECT_EQ(t, ks_freelist_free_estimate(&f.list), f.capacity - f.nr_held);
		put_down_to(t, &f, f.nr_held - 1);
	}
	tear_down(t, &f);
}

static void a_wrong_put_is_refused_and_changes_nothing(struct ks_test *t)
{
	struct fixture f, other;
	u32 i;

	if (!set_up(t, &f, deep_capacity()))
		return;
	get_all(&f);
	if (set_up(t, &other, deep_capacity())) {
		for (i = 0; i < f.nr_held; i++)
			KS_EXPECT_EQ(t, ks_freelist_put(&other.list, f.held[i]), -EINVAL);
		KS_EXPECT_EQ(t, get_all(&other), other.capacity);
		tear_down(t, &other);
	}
	i = f.nr_held;
	put_down_to(t, &f, 0);
	while (i--)
		KS_EXPECT_EQ(t, ks_freelist_put(&f.list, f.held[i]), -EALREADY);
	KS_EXPECT_EQ(t, get_all(&f), f.capacity);
	tear_down(t, &f);
}

static long get_all_here(void *f)
{
	return get_all(f);
}

static void any_cpu_can_get_every_object(struct ks_test *t)
{
	struct fixture f;
	int cpu;

	if (!set_up(t, &f, deep_capacity()))
		return;
	cpus_read_lock();
	for_each_online_cpu(cpu) {
		KS_EXPECT_EQ(t, work_on_cpu(cpu, get_all_here, &f), f.capacity);
		put_down_to(t, &f, 0);
	}
	cpus_read_unlock();
	tear_down(t, &f);
}

static void a_stolen_object_stays_with_its_thief(struct ks_test *t)
{
	struct __ks_shards *shards;
	struct fixture f;
	int cpu;

	if (!set_up(t, &f, deep_capacity()))
		return;
	shards = &f.list.shards;
	cpus_read_lock();
	for_each_online_cpu(cpu) {
		work_on_cpu(cpu, get_all_here, &f);
		put_down_to(t, &f, 0);
		KS_EXPECT_EQ(t, __ks_shard_free_estimate(shards->all[cpu], shards->objects),
			     f.capacity);
	}
	cpus_read_unlock();
	tear_down(t, &f);
}

static int distance(int cpu, int other)
{
	return (other != cpu) + (__ks_numa_node(other) != __ks_numa_node(cpu));
}

static void a_thief_tries_its_own_numa_node_first(struct ks_test *t)
{
	struct fixture f;
	int cpu;
	u32 i;

	if (num_online_nodes() < 2) {
		ks_skip(t, "this machine has one NUMA node");
		return;
	}
	cpus_read_lock();
	for_each_online_cpu(cpu) {
		/* Each object's index is the CPU that it starts on. */
		if (!set_up(t, &f, nr_cpu_ids))
			break;
		KS_EXPECT_EQ(t, work_on_cpu(cpu, get_all_here, &f), f.capacity);
		for (i = 1; i < f.nr_held; i++) {
			u32 earlier = item_of(f.held[i - 1])->index;
			u32 later = item_of(f.held[i])->index;

			if (distance(cpu, earlier) > distance(cpu, later))
				KS_FAIL(t, "CPU %d took from %u before %u", cpu, earlier, later);
		}
		tear_down(t, &f);
	}
	cpus_read_unlock();
}

static void bad_sizes_are_errors(struct ks_test *t)
{
	static const struct {
		struct ks_freelist_objects objects;
		u32 capacity;
		int error;
	} cases[] = {
		{ { .size = 8, .align = 8 }, KS_MAX_OBJECTS + 1, -E2BIG },
		{ { .size = 8, .align = 0 }, 1, -EINVAL },
		{ { .size = 24, .align = 24 }, 1, -EINVAL },
		{ { .size = 4, .align = 4 }, 1, -EINVAL },
		{ { .size = 16, .align = 8, .node_offset = 4 }, 1, -EINVAL },
		{ { .size = 16, .align = 8, .node_offset = 16 }, 1, -EINVAL },
		{ { .size = SIZE_MAX, .align = 8 }, 1, -EOVERFLOW },
		{ { .size = 1 << 30, .align = 8 }, KS_MAX_OBJECTS, -EOVERFLOW },
	};
	struct ks_freelist list;
	u32 i;

	for (i = 0; i < ARRAY_SIZE(cases); i++) {
		int err = ks_freelist_init_inline(&list, cases[i].capacity, &cases[i].objects,
						  GFP_KERNEL);

		if (err != cases[i].error)
			KS_FAIL(t, "case %u gave %d, not %d", i, err, cases[i].error);
		KS_EXPECT(t, ks_freelist_try_destroy(&list, NULL, NULL));
	}
	KS_EXPECT_EQ(t, ks_freelist_init(&list, KS_MAX_OBJECTS + 1, GFP_KERNEL), -E2BIG);
	KS_EXPECT(t, ks_freelist_try_destroy(&list, NULL, NULL));
}

static void a_failed_init_releases_the_earlier_objects(struct ks_test *t)
{
	struct fixture f = { .bad_index = deep_capacity() - 2 };

	KS_EXPECT_EQ(t, init_items(&f, deep_capacity(), GFP_KERNEL), -EDOM);
	KS_EXPECT_EQ(t, f.released, f.bad_index);
	KS_EXPECT(t, ks_freelist_try_destroy(&f.list, count_release, &f));
	KS_EXPECT_EQ(t, f.released, f.bad_index);
}

static void init_with_gfp_atomic_does_not_sleep(struct ks_test *t)
{
	struct fixture f = { .capacity = 2, .bad_index = U32_MAX };
	int err;

	/* Sleeping here makes the kernel warn. */
	rcu_read_lock();
	err = init_items(&f, f.capacity, GFP_ATOMIC);
	rcu_read_unlock();
	if (KS_EXPECT_EQ(t, err, 0))
		tear_down(t, &f);
}

static void try_destroy_releases_nothing_while_an_object_is_out(struct ks_test *t)
{
	struct fixture f;

	if (!set_up(t, &f, deep_capacity()))
		return;
	get_all(&f);
	while (f.nr_held) {
		if (!KS_EXPECT(t, !ks_freelist_try_destroy(&f.list, count_release, &f)))
			f.nr_held = 0;
		KS_EXPECT_EQ(t, f.released, 0);
		put_down_to(t, &f, f.nr_held / 2);
	}
	tear_down(t, &f);
}

static void release_once(struct ks_freelist_node *node, void *context)
{
	if (!item_of(node)->seen)
		count_release(node, context);
	item_of(node)->seen = true;
}

static void force_destroy_releases_every_object_and_counts_those_out(struct ks_test *t)
{
	struct fixture f;
	u32 lap, out;

	for (lap = 0; lap < 6 && set_up(t, &f, deep_capacity()); lap++) {
		/* None, half or all; and in odd laps a try comes first. */
		out = f.capacity * (lap / 2) / 2;
		get_all(&f);
		if (lap & 1) {
			put_down_to(t, &f, (f.capacity + out + 1) / 2);
			KS_EXPECT(t, !ks_freelist_try_destroy(&f.list, release_once, &f));
		}
		put_down_to(t, &f, out);
		/* Sleeping here makes a debug kernel warn. */
		rcu_read_lock();
		KS_EXPECT_EQ(t, ks_freelist_force_destroy(&f.list, release_once, &f), out);
		rcu_read_unlock();
		KS_EXPECT_EQ(t, f.released, f.capacity);
		kvfree(f.held);
	}
}

/* Puts the objects back under a teardown that has begun, and waits for its end. */
static void finish_teardown(struct ks_test *t, struct fixture *f)
{
	put_down_to(t, f, 1);
	if (KS_EXPECT(t, !wait_for_completion_timeout(&f->done, msecs_to_jiffies(50)))) {
		KS_EXPECT_EQ(t, READ_ONCE(f->released), 0);
		put_down_to(t, f, 0);
		wait_for_completion(&f->done);
	}
	KS_EXPECT_EQ(t, f->released, f->capacity);
	kvfree(f->held);
}

struct destroyer {
	struct work_struct work;
	struct fixture f;
};

static void destroy_and_signal(struct work_struct *work)
{
	struct fixture *f = &container_of(work, struct destroyer, work)->f;

	ks_freelist_destroy(&f->list, count_release, f);
	signal_done(f);
}

/* After a failure an object may be lost, and the teardown would never end. */
static bool set_up_all_out(struct ks_test *t, struct fixture *f)
{
	if (!set_up(t, f, deep_capacity()))
		return false;
	get_all(f);
	put_down_to(t, f, 0);
	if (KS_EXPECT_EQ(t, get_all(f), f->capacity))
		return true;
	tear_down(t, f);
	return false;
}

static void destroy_waits_for_the_last_object(struct ks_test *t)
{
	struct destroyer d;

	if (!set_up_all_out(t, &d.f))
		return;
	INIT_WORK_ONSTACK(&d.work, destroy_and_signal);
	queue_work(system_long_wq, &d.work);
	finish_teardown(t, &d.f);
	flush_work(&d.work);
	destroy_work_on_stack(&d.work);
}

static void destroy_async_ends_after_the_last_object(struct ks_test *t)
{
	struct workqueue_struct *queue = alloc_ordered_workqueue("kslots", 0);
	/* The list holds a work item, which must not be on a stack. */
	struct fixture *f = kmalloc(sizeof(*f), GFP_KERNEL);

	if (KS_EXPECT(t, queue && f) && set_up_all_out(t, f)) {
		ks_freelist_destroy_async(&f->list, queue, count_release, signal_done, f);
		finish_teardown(t, f);
	}
	if (queue)
		destroy_workqueue(queue);
	kfree(f);
}

const struct ks_case ks_freelist_selftests[] = {
	KS_CASE(each_object_is_lent_exactly_once),
	KS_CASE(inline_objects_are_aligned_and_numbered),
	KS_CASE(try_add_takes_the_capacity_and_no_more),
	KS_CASE(a_batch_keeps_what_it_got),
	KS_CASE(the_counts_are_exact_at_rest),
	KS_CASE(a_wrong_put_is_refused_and_changes_nothing),
	KS_CASE(any_cpu_can_get_every_object),
	KS_CASE(a_stolen_object_stays_with_its_thief),
	KS_CASE(a_thief_tries_its_own_numa_node_first),
	KS_CASE(bad_sizes_are_errors),
	KS_CASE(a_failed_init_releases_the_earlier_objects),
	KS_CASE(init_with_gfp_atomic_does_not_sleep),
	KS_CASE(try_destroy_releases_nothing_while_an_object_is_out),
	KS_CASE(destroy_waits_for_the_last_object),
	KS_CASE(destroy_async_ends_after_the_last_object),
	KS_CASE(force_destroy_releases_every_object_and_counts_those_out),
	{ "destroy_async_works_in_a_hard_irq", ks_freelist_destroy_in_hardirq },
	{ "destroy_async_works_under_a_run_queue_lock", ks_freelist_destroy_in_scheduler },
	{ "a_destroy_that_waits_logs_how_many_are_out", ks_freelist_destroy_logs },
	KS_CASE(the_example_runs),
	{}
};
