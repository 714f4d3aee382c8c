// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A hot function, under a kretprobe or a tracer. Every handler does the same: it counts. */

#include <kslots/function_table_links.h>
#include <linux/fprobe.h>
#include <linux/ftrace.h>
#include <linux/kprobes.h>
#include <linux/percpu.h>
#include <linux/random.h>

#include "subjects.h"

static DEFINE_PER_CPU_ALIGNED(unsigned long, hits);

/*
 * Each level of the recursion holds one of a kretprobe's instances. The barrier names @n,
 * so that the compiler cannot merge the functions.
 */
#define DEFINE_HOT(n)								\
	static noinline __noclone void ks_hot_function_##n(unsigned int depth)	\
	{									\
		if (depth > 1)							\
			ks_hot_function_##n(depth - 1);				\
		asm volatile("" : : "i" (n) : "memory");			\
	}									\
	static void repeat_##n(u32 left, unsigned int depth)			\
	{									\
		for (; left; left--)						\
			ks_hot_function_##n(depth);				\
	}

DEFINE_HOT(0)  DEFINE_HOT(1)  DEFINE_HOT(2)  DEFINE_HOT(3)
DEFINE_HOT(4)  DEFINE_HOT(5)  DEFINE_HOT(6)  DEFINE_HOT(7)
DEFINE_HOT(8)  DEFINE_HOT(9)  DEFINE_HOT(10) DEFINE_HOT(11)
DEFINE_HOT(12) DEFINE_HOT(13) DEFINE_HOT(14) DEFINE_HOT(15)

static void (*const repeats[])(u32 left, unsigned int depth) = {
	repeat_0, repeat_1, repeat_2, repeat_3, repeat_4, repeat_5, repeat_6, repeat_7,
	repeat_8, repeat_9, repeat_10, repeat_11, repeat_12, repeat_13, repeat_14, repeat_15,
};

static_assert(ARRAY_SIZE(repeats) == KS_HOT_FUNCTIONS);

static u32 chosen __read_mostly;

void ks_calls_run(enum ks_subject subject, struct ks_batch *batch)
{
	unsigned long before = this_cpu_read(hits);
	u64 calls = batch->count * batch->depth;

	repeats[chosen](batch->count, batch->depth);
	/* With every function attached, an interrupt's calls are counted too. */
	batch->hits = min_t(u64, calls, this_cpu_read(hits) - before);
	if (subject == KS_UNTRACED)
		batch->hits = calls;
	batch->misses = calls - batch->hits;
}

static struct kretprobe kretprobe;

static int on_return(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	this_cpu_inc(hits);
	return 0;
}

static int start_kretprobe(void)
{
	static char name[32];

	snprintf(name, sizeof(name), KS_HOT_FUNCTION, chosen);
	kretprobe = (struct kretprobe){ .kp.symbol_name = name, .handler = on_return };
	return register_kretprobe(&kretprobe) ?: kretprobe.maxactive;
}

#ifdef CONFIG_DYNAMIC_FTRACE

static struct ftrace_ops ops;
static struct ks_dispatcher dispatcher;
static struct ks_link link;

/* It calls nothing, so it needs no guard against recursion: this is the least that ftrace costs. */
static void notrace on_own_call(unsigned long ip, unsigned long parent_ip, struct ftrace_ops *op,
				struct ftrace_regs *regs)
{
	this_cpu_inc(hits);
}

static void notrace on_linked_call(struct ks_link *link, const struct ks_hit *hit)
{
	this_cpu_inc(hits);
}

/*
 * The dispatcher has its own guard against recursion, where fprobe takes ftrace's.
 * ftrace shows only a function's entry, so the call leaves at once. Without noinline, gcc
 * splits this in two, and each half saves registers.
 */
static noinline void notrace dispatch(unsigned long ip, unsigned long parent_ip,
				      struct ftrace_ops *op, struct ftrace_regs *regs)
{
	/* A hardened kernel would clear all of it on every call. */
	struct ks_call call __uninitialized;

	if (unlikely(!rcu_is_watching()))
		return;
	ks_call_enter(&dispatcher, &call, ip, regs);
	ks_call_exit(&dispatcher, &call, regs, 0);
}

static int start_ops(ftrace_func_t callback, unsigned long *addresses, u32 count)
{
	int err;

	ops = (struct ftrace_ops){ .func = callback };
	err = ftrace_set_filter_ips(&ops, addresses, count, 0, 0) ?: register_ftrace_function(&ops);
	if (err)
		ftrace_free_filter(&ops);
	return err;
}

static void stop_ops(void)
{
	unregister_ftrace_function(&ops);
	ftrace_free_filter(&ops);
}

static void destroy_dispatcher(void)
{
	ks_dispatcher_detach(&dispatcher, &link);
	ks_dispatcher_destroy(&dispatcher);
}

static int start_dispatcher(unsigned long *addresses, u32 count)
{
	int err = ks_dispatcher_init(&dispatcher, get_random_u64());

	if (err)
		return err;
	link = (struct ks_link){ .entry = on_linked_call };
	err = ks_dispatcher_attach(&dispatcher, &link, addresses, NULL, count);
	if (err) {
		ks_dispatcher_destroy(&dispatcher);
		return err;
	}
	err = start_ops(dispatch, addresses, count);
	if (err)
		destroy_dispatcher();
	return err;
}

#endif

static struct fprobe fprobe;

/* fprobe's handlers took another type when it moved to the function-graph tracer. */
#ifdef MAX_FPROBE_DATA_SIZE
#define fprobe_regs ftrace_regs
#else
#define fprobe_regs pt_regs
#endif

static int notrace on_fprobe_call(struct fprobe *probe, unsigned long ip, unsigned long parent_ip,
				  struct fprobe_regs *regs, void *data)
{
	this_cpu_inc(hits);
	return 0;
}

int ks_calls_start(enum ks_subject subject, u32 hot, unsigned long *addresses, u32 count)
{
	chosen = hot;
	switch (subject) {
	case KS_UNTRACED:
		return 0;
	case KS_KRETPROBE:
		return start_kretprobe();
	case KS_FPROBE:
		fprobe = (struct fprobe){ .entry_handler = on_fprobe_call };
		return register_fprobe_ips(&fprobe, addresses, count);
#ifdef CONFIG_DYNAMIC_FTRACE
	case KS_FTRACE_OPS:
		return count ? start_ops(on_own_call, addresses, count) : -EINVAL;
	case KS_DISPATCHER:
		return count ? start_dispatcher(addresses, count) : -EINVAL;
#endif
	default:
		return -EOPNOTSUPP;
	}
}

void ks_calls_stop(enum ks_subject subject)
{
	switch (subject) {
	case KS_KRETPROBE:
		unregister_kretprobe(&kretprobe);
		break;
	case KS_FPROBE:
		unregister_fprobe(&fprobe);
		break;
#ifdef CONFIG_DYNAMIC_FTRACE
	case KS_FTRACE_OPS:
		stop_ops();
		break;
	case KS_DISPATCHER:
		stop_ops();
		destroy_dispatcher();
		break;
#endif
	default:
		break;
	}
	/* A handler may still be running, and the next set-up rewrites what it reads. */
	synchronize_rcu();
}
