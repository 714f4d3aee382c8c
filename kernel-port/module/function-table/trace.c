// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * One ftrace_ops on every traceable function, counting calls through a dispatcher.
 * After its test it stays on, until the module is unloaded.
 */

#include <asm/local.h>
#include <kslots/function_table_links.h>
#include <linux/debugfs.h>
#include <linux/ftrace.h>
#include <linux/module.h>
#include <linux/random.h>
#include <linux/seq_file.h>
#include <linux/uio.h>

#include "harness/threads.h"
#include "suite.h"

#ifdef KS_HAVE_HEX
#include <linux/hex.h>
#endif

static bool trace_all;
module_param(trace_all, bool, 0444);
MODULE_PARM_DESC(trace_all, "Count the calls of every kernel function until unloaded");

#ifdef KS_HAVE_FTRACE

#define FUNCTION_LIST "/sys/kernel/tracing/available_filter_functions_addrs"
#define MAX_FUNCTIONS 1000000
#define TOP 20
#define ROUNDS 3

static struct ks_dispatcher dispatcher;
static unsigned long *addresses;
/* Each function's cookie is its place in @addresses. */
static u64 *cookies;
static u32 nr_functions;
/* A row of @nr_functions for each CPU. */
static local_t *counts;
static struct dentry *directory;
static bool tracing;

static void notrace count_call(struct ks_link *link, const struct ks_hit *hit)
{
	local_inc(&counts[(size_t)raw_smp_processor_id() * nr_functions + hit->cookie]);
}

static struct ks_link counting = { .entry = count_call };

static unsigned long calls_of(u32 function)
{
	unsigned long calls = 0;
	unsigned int cpu;

	for_each_possible_cpu(cpu)
		calls += local_read(&counts[(size_t)cpu * nr_functions + function]);
	return calls;
}

/* ftrace shows only a function's entry, so the call leaves at once. */
static void notrace trampoline(unsigned long ip, unsigned long parent_ip, struct ftrace_ops *op,
			       struct ftrace_regs *regs)
{
	struct ks_call call;

	ks_call_enter(&dispatcher, &call, ip, regs);
	ks_call_exit(&dispatcher, &call, regs, 0);
}

/* With no filter, it is on every function. */
static struct ftrace_ops ops = {
	.func = trampoline,
	.flags = FTRACE_OPS_FL_RCU | FTRACE_OPS_FL_RECURSION,
};

static int top_show(struct seq_file *file, void *unused)
{
	struct { unsigned long calls, address; } top[TOP + 1] = {};
	u32 function, place;

	for (function = 0; function < nr_functions; function++) {
		top[TOP].calls = calls_of(function);
		top[TOP].address = addresses[function];
		for (place = TOP; place && top[place].calls > top[place - 1].calls; place--)
			swap(top[place], top[place - 1]);
		if (!(function % 1024))
			cond_resched();
	}
	seq_printf(file, "version: 1\nfunctions: %u\n", nr_functions);
	for (place = 0; place < TOP && top[place].calls; place++)
		seq_printf(file, "%12lu %ps\n", top[place].calls, (void *)top[place].address);
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(top);

/* Each line starts with an address. kernel_read() refuses this file, which has no read_iter. */
static int read_functions(struct file *file)
{
	unsigned long address = 0;
	bool in_address = true;
	struct iov_iter iter;
	struct kiocb request;
	char text[256];
	struct kvec vector = { text, sizeof(text) };
	ssize_t i, len;

	if (file->f_op->read != seq_read)
		return -EOPNOTSUPP;
	init_sync_kiocb(&request, file);
	do {
		cond_resched();
		iov_iter_kvec(&iter, READ, &vector, 1, sizeof(text));
		len = seq_read_iter(&request, &iter);
		for (i = 0; i < len; i++) {
			in_address &= hex_to_bin(text[i]) >= 0;
			if (in_address)
				address = address << 4 | hex_to_bin(text[i]);
			if (text[i] != '\n')
				continue;
			if (nr_functions == MAX_FUNCTIONS)
				return -E2BIG;
			cookies[nr_functions] = nr_functions;
			addresses[nr_functions++] = address;
			address = 0;
			in_address = true;
		}
	} while (len > 0);
	return len;
}

static void free_arrays(void)
{
	kvfree(counts);
	kvfree(cookies);
	kvfree(addresses);
}

static int start_tracing(struct ks_test *t, struct file *list)
{
	ktime_t start;
	int err;

	addresses = kvmalloc_array(MAX_FUNCTIONS, sizeof(*addresses), GFP_KERNEL);
	cookies = kvmalloc_array(MAX_FUNCTIONS, sizeof(*cookies), GFP_KERNEL);
	err = addresses && cookies ? read_functions(list) : -ENOMEM;
	if (err)
		goto free;
	counts = kvcalloc(array_size(nr_cpu_ids, nr_functions), sizeof(*counts),
			  GFP_KERNEL | __GFP_NOWARN);
	err = counts ? ks_dispatcher_init(&dispatcher, get_random_u64()) : -ENOMEM;
	if (err)
		goto free;
	err = ks_dispatcher_attach(&dispatcher, &counting, addresses, cookies, nr_functions);
	if (err)
		goto destroy;
	ks_note(t, "patching %u functions", nr_functions);
	start = ktime_get();
	err = register_ftrace_function(&ops);
	if (!err) {
		ks_note(t, "patched in %lld ms", ktime_ms_delta(ktime_get(), start));
		directory = debugfs_create_dir("kslots-function-table", NULL);
		debugfs_create_file("top", 0400, directory, NULL, &top_fops);
		tracing = true;
		return 0;
	}
	ks_dispatcher_detach(&dispatcher, &counting);
destroy:
	ks_dispatcher_destroy(&dispatcher);
free:
	free_arrays();
	return err;
}

void ks_function_table_untrace(void)
{
	if (!tracing)
		return;
	debugfs_remove(directory);
	unregister_ftrace_function(&ops);
	ks_dispatcher_detach(&dispatcher, &counting);
	ks_dispatcher_destroy(&dispatcher);
	free_arrays();
}

static DEFINE_PER_CPU(unsigned long, known_calls);
static DEFINE_PER_CPU(unsigned long, transient_entries);
static DEFINE_PER_CPU(unsigned long, transient_exits);

/* The team calls it through a pointer, so no compiler can inline or clone it. */
static void known_function(void *data, unsigned int thread)
{
	this_cpu_inc(known_calls);
}

/* Its traced address is the first at or after its start. */
static u32 find_known_function(void)
{
	unsigned long start = (unsigned long)known_function;
	u32 function, best = 0;

	for (function = 0; function < nr_functions; function++) {
		if (addresses[function] - start < addresses[best] - start)
			best = function;
	}
	return best;
}

static void notrace transient_entry(struct ks_link *link, const struct ks_hit *hit)
{
	this_cpu_inc(transient_entries);
}

static void notrace transient_exit(struct ks_link *link, const struct ks_hit *hit, u64 result)
{
	this_cpu_inc(transient_exits);
}

static unsigned long total(unsigned long __percpu *counter)
{
	unsigned long sum = 0;
	unsigned int cpu;

	for_each_possible_cpu(cpu)
		sum += *per_cpu_ptr(counter, cpu);
	return sum;
}

static void count_while_links_change(struct ks_test *t)
{
	static struct ks_link passing = { .entry = transient_entry, .exit = transient_exit };
	struct ks_team *team = ks_team_start(t, t->threads, known_function, NULL);
	unsigned int round;

	if (!team)
		return;
	for (round = 0; round < ROUNDS; round++) {
		if (!KS_EXPECT(t, !ks_dispatcher_attach(&dispatcher, &passing, addresses, NULL,
							nr_functions)))
			break;
		ks_dispatcher_detach(&dispatcher, &passing);
		while (ks_dispatcher_reap(&dispatcher))
			msleep(20);
	}
	ks_team_stop(team);
	KS_EXPECT(t, total(&known_calls) && total(&transient_entries));
	KS_EXPECT_EQ(t, calls_of(find_known_function()), total(&known_calls));
	KS_EXPECT_EQ(t, total(&transient_exits), total(&transient_entries));
	ks_note(t, "functions=%u known_calls=%lu transient_calls=%lu missed=%lu", nr_functions,
		total(&known_calls), total(&transient_entries), ks_dispatcher_missed(&dispatcher));
}

static void trace_everything(struct ks_test *t)
{
	struct file *list = filp_open(FUNCTION_LIST, O_RDONLY, 0);
	int err;

	if (IS_ERR(list)) {
		ks_skip(t, "cannot open " FUNCTION_LIST);
		return;
	}
	err = start_tracing(t, list);
	filp_close(list, NULL);
	if (KS_EXPECT_EQ(t, err, 0))
		count_while_links_change(t);
}

#else

static void trace_everything(struct ks_test *t)
{
	ks_skip(t, "this kernel has no dynamic ftrace");
}

void ks_function_table_untrace(void)
{
}

#endif

void ks_function_table_trace(struct ks_test *t)
{
	if (trace_all)
		trace_everything(t);
	else
		ks_skip(t, "it needs trace_all=1");
}
