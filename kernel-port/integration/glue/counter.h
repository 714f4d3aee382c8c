/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Event counts in /sys/kernel/debug/kslots/, one a file. */
#ifndef _KSLOTS_COUNTER_H
#define _KSLOTS_COUNTER_H

#ifdef CONFIG_KSLOTS_COUNTERS

#include <linux/debugfs.h>
#include <linux/init.h>
#include <linux/percpu.h>
#include <linux/seq_file.h>

static int ks_counter_show(struct seq_file *file, void *unused)
{
	u64 __percpu *counter = (u64 __percpu __force *)file->private;
	u64 sum = 0;
	int cpu;

	for_each_possible_cpu(cpu)
		sum += READ_ONCE(*per_cpu_ptr(counter, cpu));
	seq_printf(file, "%llu\n", sum);
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(ks_counter);

static int __init ks_counter_publish(const char *name, u64 __percpu *counter)
{
	struct dentry *found = debugfs_lookup("kslots", NULL);

	debugfs_create_file(name, 0400, found ?: debugfs_create_dir("kslots", NULL),
			    (void __force *)counter, &ks_counter_fops);
	dput(found);
	return 0;
}

#define DEFINE_KS_COUNTER(name)						\
	static DEFINE_PER_CPU(u64, ks_count_##name);			\
	static int __init ks_publish_##name(void)			\
	{								\
		return ks_counter_publish(#name, &ks_count_##name);	\
	}								\
	late_initcall(ks_publish_##name)

#define ks_count(name, events)	this_cpu_add(ks_count_##name, events)

#else

#define DEFINE_KS_COUNTER(name)	struct ks_count_##name
#define ks_count(name, events)	((void)sizeof(struct ks_count_##name *), (void)sizeof(events))

#endif

#endif /* _KSLOTS_COUNTER_H */
