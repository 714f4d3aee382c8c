// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The table and its links, against the real allocator, CPUs and RCU. */

#include <kslots/function_table_links.h>
#include <linux/cpu.h>
#include <linux/mm.h>
#include <linux/random.h>
#include <linux/workqueue.h>

#include "suite.h"

#define COUNT 4096

struct fixture {
	struct ks_function_table table;
	struct ks_function functions[COUNT], spare;
	struct ks_function *batch[COUNT];
	unsigned long addresses[COUNT];
};

static void with_full_table(struct ks_test *t, void (*test)(struct ks_test *t, struct fixture *f))
{
	struct fixture *f = kvzalloc(sizeof(*f), GFP_KERNEL);
	unsigned int i;

	if (KS_EXPECT(t, f && !ks_function_table_init(&f->table, get_random_u64()))) {
		for (i = 0; i < COUNT; i++) {
			f->addresses[i] = ks_test_address(i);
			f->functions[i].address = f->addresses[i];
			f->batch[i] = &f->functions[i];
		}
		for (i = 0; i < COUNT; i += 64)
			KS_EXPECT_EQ(t, ks_function_table_insert(&f->table, f->batch + i, 64), 0);
		test(t, f);
		ks_function_table_destroy(&f->table, NULL, NULL);
	}
	kvfree(f);
}

/* The table holds the first @count functions, and no others. */
static void expect_first(struct ks_test *t, struct fixture *f, u32 count)
{
	struct ks_function *wanted;
	u32 i, wrong = 0, cursor = 0, walked = 0;

	rcu_read_lock();
	for (i = 0; i < COUNT; i++) {
		wanted = i < count ? &f->functions[i] : NULL;
		wrong += ks_function_table_lookup(&f->table, f->addresses[i]) != wanted;
		wrong += ks_function_table_lookup_index(&f->table, i, f->addresses[i]) != wanted;
	}
	while (ks_function_table_next(&f->table, &cursor))
		walked++;
	rcu_read_unlock();
	KS_EXPECT_EQ(t, wrong, 0);
	KS_EXPECT_EQ(t, walked, count);
	KS_EXPECT_EQ(t, ks_function_table_count(&f->table), count);
}

static void shrink_and_replace(struct ks_test *t, struct fixture *f)
{
	expect_first(t, f, COUNT);
	KS_EXPECT_EQ(t, ks_function_table_remove(&f->table, f->addresses + 8, COUNT - 8, NULL), 0);
	expect_first(t, f, 8);
	f->spare.address = f->addresses[5];
	f->batch[0] = &f->spare;
	KS_EXPECT_EQ(t, ks_function_table_replace(&f->table, f->batch, 1), 0);
	KS_EXPECT(t, f->batch[0] == &f->functions[5] && f->spare.index == 5);
}

static void an_index_survives_growth_shrinking_and_replacement(struct ks_test *t)
{
	with_full_table(t, shrink_and_replace);
}

static void refuse_batches(struct ks_test *t, struct fixture *f)
{
	struct ks_function *batch[] = { &f->spare, &f->spare };

	KS_EXPECT_EQ(t, ks_function_table_insert(&f->table, batch, 1), -EINVAL);
	f->spare.address = 8;
	KS_EXPECT_EQ(t, ks_function_table_insert(&f->table, batch, 2), -ENOTUNIQ);
	KS_EXPECT_EQ(t, ks_function_table_replace(&f->table, batch, 1), -ENOENT);
	batch[1] = &f->functions[0];
	KS_EXPECT_EQ(t, ks_function_table_insert(&f->table, batch, 2), -EEXIST);
	KS_EXPECT_EQ(t, ks_function_table_insert(&f->table, batch, KS_MAX_OBJECTS + 1), -E2BIG);
	expect_first(t, f, COUNT);
}

static void a_refused_batch_changes_nothing(struct ks_test *t)
{
	with_full_table(t, refuse_batches);
}

/* Each turn retires a copy of the table, 40 MiB in all. Returns how far free memory fell. */
static long churn_kib(struct ks_test *t, struct fixture *f)
{
	long before = global_zone_page_state(NR_FREE_PAGES), least = before;
	unsigned int turn;

	for (turn = 0; turn < 160; turn++) {
		KS_EXPECT_EQ(t, ks_function_table_remove(&f->table, f->addresses, COUNT, NULL), 0);
		KS_EXPECT_EQ(t, ks_function_table_insert(&f->table, f->batch, COUNT), 0);
		least = min_t(long, least, global_zone_page_state(NR_FREE_PAGES));
	}
	return (before - least) * (PAGE_SIZE >> 10);
}

/*
 * By the page allocator's count, not the table's. Others allocate too, so it has
 * three tries. They are apart for longer than kvfree_rcu() keeps its backlog, or
 * freeing that would hide the next try's.
 */
static void bound_retired_memory(struct ks_test *t, struct fixture *f)
{
	const long most_kib = 8 << 10;
	unsigned int tries = 3;
	long kib;

	do {
		ks_function_table_synchronize(&f->table);
		kib = churn_kib(t, f);
		ks_note(t, "free memory fell by %ld KiB at most", kib);
	} while (kib > most_kib && --tries && ks_sleep(t, 7000));
	KS_EXPECT(t, kib <= most_kib);
}

static void retired_memory_stays_near_its_bound(struct ks_test *t)
{
	with_full_table(t, bound_retired_memory);
}

struct traced {
	struct ks_dispatcher dispatcher;
	struct ks_link link;
	struct ks_call call;
	unsigned int exits, releases;
};

static void reenter(struct ks_link *link, const struct ks_hit *hit, u64 result)
{
	struct traced *traced = container_of(link, struct traced, link);
	struct ks_call call;

	traced->exits++;
	ks_call_enter(&traced->dispatcher, &call, hit->address, NULL);
	ks_call_exit(&traced->dispatcher, &call, NULL, 0);
}

static void count_release(struct ks_link *link)
{
	container_of(link, struct traced, link)->releases++;
}

static long leave(void *data)
{
	struct traced *traced = data;

	ks_call_exit(&traced->dispatcher, &traced->call, NULL, 0);
	return 0;
}

static void a_sleeping_call_outlives_its_detach_and_leaves_on_another_cpu(struct ks_test *t)
{
	struct traced traced = { .link = { .exit = reenter, .release = count_release } };
	struct ks_dispatcher *d = &traced.dispatcher;
	unsigned long address = ks_test_address(0);
	unsigned int cpu, other;

	if (!KS_EXPECT_EQ(t, ks_dispatcher_init(d, 0), 0))
		return;
	if (KS_EXPECT_EQ(t, ks_dispatcher_attach(d, &traced.link, &address, NULL, 1), 0)) {
		cpu = get_cpu();
		ks_call_enter_index(d, &traced.call, ks_dispatcher_index(d, address), address,
				    NULL);
		put_cpu();
		ks_dispatcher_detach(d, &traced.link);
		KS_EXPECT(t, ks_dispatcher_reap(d) == 1 && !traced.releases);
		cpus_read_lock();
		other = cpumask_any_but(cpu_online_mask, cpu);
		work_on_cpu(other < nr_cpu_ids ? other : cpumask_first(cpu_online_mask), leave,
			    &traced);
		cpus_read_unlock();
		KS_EXPECT(t, ks_dispatcher_reap(d) == 0 && traced.releases == 1);
		KS_EXPECT(t, traced.exits == 1 && ks_dispatcher_missed(d) == 1);
	}
	ks_dispatcher_destroy(d);
}

static atomic_t batch_releases;

static void count_batch_release(struct ks_link *link)
{
	atomic_inc(&batch_releases);
}

static void do_nothing(struct ks_link *link, const struct ks_hit *hit, u64 result)
{
}

static void a_batch_detaches_each_of_its_links(struct ks_test *t)
{
	struct ks_link links[4], *batch[ARRAY_SIZE(links)];
	unsigned int i, attached = 0;
	struct ks_dispatcher d;
	unsigned long address;

	if (!KS_EXPECT_EQ(t, ks_dispatcher_init(&d, 0), 0))
		return;
	atomic_set(&batch_releases, 0);
	for (i = 0; i < ARRAY_SIZE(links); i++) {
		links[i] = (struct ks_link){ .exit = do_nothing, .release = count_batch_release };
		address = ks_test_address(i / 2);
		if (KS_EXPECT_EQ(t, ks_dispatcher_attach(&d, &links[i], &address, NULL, 1), 0))
			batch[attached++] = &links[i];
	}
	ks_dispatcher_detach_batch(&d, batch, attached);
	KS_EXPECT_EQ(t, atomic_read(&batch_releases), attached);
	KS_EXPECT_EQ(t, ks_dispatcher_index(&d, address), -ENOENT);
	ks_dispatcher_destroy(&d);
}

#ifdef CONFIG_DEBUG_LOCK_ALLOC
static void each_table_has_its_own_lock_class(struct ks_test *t)
{
	struct ks_function_table first, second;
	struct ks_dispatcher third, fourth;

	KS_EXPECT_EQ(t, ks_function_table_init(&first, 0), 0);
	KS_EXPECT_EQ(t, ks_function_table_init(&second, 0), 0);
	KS_EXPECT(t, first.lock.dep_map.key != second.lock.dep_map.key);
	/* In one class, lockdep would report this as recursion. */
	mutex_lock(&first.lock);
	ks_function_table_synchronize(&second);
	mutex_unlock(&first.lock);
	ks_function_table_destroy(&first, NULL, NULL);
	ks_function_table_destroy(&second, NULL, NULL);

	KS_EXPECT_EQ(t, ks_dispatcher_init(&third, 0), 0);
	KS_EXPECT_EQ(t, ks_dispatcher_init(&fourth, 0), 0);
	KS_EXPECT(t, third.table.lock.dep_map.key != fourth.table.lock.dep_map.key);
	ks_dispatcher_destroy(&third);
	ks_dispatcher_destroy(&fourth);
}
#endif

static void the_example_runs(struct ks_test *t)
{
	KS_EXPECT_EQ(t, ks_function_table_example(), 0);
}

const struct ks_case ks_function_table_selftests[] = {
	KS_CASE(an_index_survives_growth_shrinking_and_replacement),
	KS_CASE(a_refused_batch_changes_nothing),
	KS_CASE(retired_memory_stays_near_its_bound),
	KS_CASE(a_sleeping_call_outlives_its_detach_and_leaves_on_another_cpu),
	KS_CASE(a_batch_detaches_each_of_its_links),
#ifdef CONFIG_DEBUG_LOCK_ALLOC
	KS_CASE(each_table_has_its_own_lock_class),
#endif
	KS_CASE(the_example_runs),
	{ .name = "known_counts_are_exact_with_every_function_traced",
	  .run = ks_function_table_trace },
	{}
};
