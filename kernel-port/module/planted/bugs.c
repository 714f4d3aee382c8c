// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * One misuse of our structures for each of the kernel's detectors, to show that
 * it is awake. A bug runs only when named, and only if the kernel has its detector.
 */
#define pr_fmt(format) KBUILD_MODNAME ": " format

#include <kslots/freelist.h>
#include <kslots/function_table.h>
#include <kslots/recorder.h>
#include <linux/module.h>

#define RACE_SECONDS 2

static char *bug = "";
module_param(bug, charp, 0444);
MODULE_PARM_DESC(bug, "The bug to commit: race, leak, use_after_free, rcu, sleep or lock_order");

struct item {
	struct ks_freelist_node node;
};

static struct ks_recorder recorder;

/* A buffer has one reader at a time. Here two CPUs read one. */
static void planted_race_reader(struct work_struct *work)
{
	unsigned long end = jiffies + RACE_SECONDS * HZ;
	u64 record, lost;

	while (time_before(jiffies, end) &&
	       ks_recorder_read(&recorder, 0, &record, sizeof(record), &lost) >= 0)
		cond_resched();
}

static int planted_race(void)
{
	static struct work_struct readers[2];
	int i, err;

	if (num_online_cpus() < ARRAY_SIZE(readers))
		return -ENODEV;
	err = ks_recorder_init(&recorder, 1, sizeof(u64), KS_RECORDER_DROP_NEWEST, GFP_KERNEL);
	if (err)
		return err;
	for (i = 0; i < ARRAY_SIZE(readers); i++) {
		INIT_WORK(&readers[i], planted_race_reader);
		queue_work_on(cpumask_local_spread(i, NUMA_NO_NODE), system_long_wq, &readers[i]);
	}
	for (i = 0; i < ARRAY_SIZE(readers); i++)
		flush_work(&readers[i]);
	ks_recorder_destroy(&recorder);
	return 0;
}

/* The list is never destroyed. */
static int planted_leak(void)
{
	struct ks_freelist list;
	int err = ks_freelist_init(&list, 1, GFP_KERNEL);

	memzero_explicit(&list, sizeof(list));
	return err;
}

/* An object is used after its put, and after the end of its list. */
static int planted_use_after_free(void)
{
	struct ks_freelist_node *node;
	struct ks_freelist list;
	int err;

	err = ks_freelist_init_inline(&list, 1, KS_FREELIST_OBJECTS(struct item, node), GFP_KERNEL);
	if (err)
		return err;
	node = ks_freelist_get(&list);
	ks_freelist_put(&list, node);
	ks_freelist_destroy(&list, NULL, NULL);
	pr_info("a freed node holds %llx\n", node->word);
	return 0;
}

static int with_table(void (*misuse)(struct ks_function_table *table))
{
	struct ks_function_table table;
	int err = ks_function_table_init(&table, 0);

	if (!err) {
		misuse(&table);
		ks_function_table_destroy(&table, NULL, NULL);
	}
	return err;
}

static void peek_without_the_lock(struct ks_function_table *table)
{
	pr_info("the table has room for %u\n", __ks_ft_current(table)->room);
}

static int planted_rcu(void)
{
	return with_table(peek_without_the_lock);
}

static void write_while_atomic(struct ks_function_table *table)
{
	preempt_disable();
	WARN_ON(ks_function_table_remove(table, NULL, 0, NULL));
	preempt_enable();
}

static int planted_sleep(void)
{
	return with_table(write_while_atomic);
}

static void lock_both_ways(struct ks_function_table *table)
{
	static DEFINE_MUTEX(planted_lock);

	mutex_lock(&planted_lock);
	WARN_ON(ks_function_table_remove(table, NULL, 0, NULL));
	mutex_unlock(&planted_lock);

	mutex_lock(&table->lock);
	mutex_lock(&planted_lock);
	mutex_unlock(&planted_lock);
	mutex_unlock(&table->lock);
}

static int planted_lock_order(void)
{
	return with_table(lock_both_ways);
}

static const struct {
	const char *name;
	int (*commit)(void);
	bool detectable;
} bugs[] = {
	{ "race", planted_race, IS_ENABLED(CONFIG_KCSAN) },
	{ "leak", planted_leak, IS_ENABLED(CONFIG_DEBUG_KMEMLEAK) },
	{ "use_after_free", planted_use_after_free, IS_ENABLED(CONFIG_KASAN) },
	{ "rcu", planted_rcu, IS_ENABLED(CONFIG_PROVE_RCU) },
	{ "sleep", planted_sleep, IS_ENABLED(CONFIG_DEBUG_ATOMIC_SLEEP) },
	{ "lock_order", planted_lock_order, IS_ENABLED(CONFIG_PROVE_LOCKING) },
};

static int __init planted_init(void)
{
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(bugs); i++) {
		if (strcmp(bugs[i].name, bug))
			continue;
		if (bugs[i].detectable)
			return bugs[i].commit();
		pr_err("this kernel has no detector for \"%s\"\n", bug);
		return -EOPNOTSUPP;
	}
	pr_err("no bug \"%s\"\n", bug);
	return -EINVAL;
}

static void __exit planted_exit(void)
{
}

module_init(planted_init);
module_exit(planted_exit);

MODULE_DESCRIPTION("Planted bugs, which show that a debug kernel's detectors work");
MODULE_LICENSE("Dual MIT/GPL");
