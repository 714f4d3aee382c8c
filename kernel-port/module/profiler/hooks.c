// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The scheduler's events, as the starts and ends of spans.
 *
 * The hooks run under run-queue locks. They write only to their own CPU's
 * memory, wake the reader only through an irq_work, and keep nothing for a task:
 * the report pairs the records.
 */
#define pr_fmt(format) KBUILD_MODNAME ": " format

#include <linux/kprobes.h>
#include <linux/ktime.h>
#include <linux/moduleparam.h>
#include <linux/percpu.h>
#include <linux/ptrace.h>
#include <linux/sched.h>
#include <linux/sched/idle.h>
#include <linux/tracepoint.h>
#include <trace/events/sched.h>

#include "profiler.h"

static char *balancer;
module_param(balancer, charp, 0444);
MODULE_PARM_DESC(balancer, "The function that balances a domain (default: sched_balance_rq or load_balance)");

/* Set only while every hook is attached, so that all start and stop together. */
static struct ks_recording *target __read_mostly;

static void write_record(struct ks_capture_record *record)
{
	/* ORDER target: pairs with the release in ks_hooks_attach(). */
	struct ks_recording *recording = smp_load_acquire(&target);

	/* A wait may start on one CPU and end on another, which rules out local_clock(). */
	if (recording)
		ks_recorder_write_timed(&recording->recorders[record->metric], record,
					sizeof(*record), &record->native_time,
					ktime_get_mono_fast_ns);
}

static void write_task(enum ks_kind kind, struct task_struct *task)
{
	struct ks_capture_record record = {
		.kind = kind,
		.metric = KS_WAIT,
		.pid = cpu_to_le32(task->pid),
		.birth = cpu_to_le32(task->start_time),
		/* It rises as the task leaves a CPU, so both ends of a wait see the same. */
		.turn = cpu_to_le32(task->nvcsw + task->nivcsw),
	};

	/* The idle tasks never wait. */
	if (!task->pid)
		return;
	memcpy(record.name, task->comm, sizeof(record.name));
	write_record(&record);
}

static void on_wakeup(void *unused, struct task_struct *task)
{
	/* One that is woken before it got to sleep just runs on. */
#ifdef CONFIG_SMP
	if (READ_ONCE(task->on_cpu))
		return;
#endif
	if (task != current)
		write_task(KS_START, task);
}

/* Such a scheduler may come and go during a recording, so each switch looks. */
static void note_sched_ext(struct task_struct *task)
{
#ifdef CONFIG_SCHED_CLASS_EXT
	struct ks_recording *recording = READ_ONCE(target);

	if (recording && (task->scx.flags & SCX_TASK_QUEUED) &&
	    !READ_ONCE(recording->saw_sched_ext))
		WRITE_ONCE(recording->saw_sched_ext, true);
#endif
}

static void on_switch(void *unused, bool preempt, struct task_struct *prev,
		      struct task_struct *next, unsigned int prev_state)
{
	/* @prev_state is stale if a signal or a wake-up has cancelled the sleep. */
	if (preempt || task_is_running(prev))
		write_task(KS_START, prev);
	else if (prev_state & TASK_DEAD)
		write_task(KS_EXIT, prev);
	write_task(KS_END, next);
	note_sched_ext(next);
}

static DEFINE_PER_CPU(u32, balance_turn);

static int on_balance(struct kretprobe_instance *call, struct pt_regs *regs)
{
	struct ks_capture_record *record = (void *)call->data;
	enum cpu_idle_type why = regs_get_kernel_argument(regs, 3);

	*record = (struct ks_capture_record){
		.kind = KS_START,
		.metric = why == CPU_NEWLY_IDLE ? KS_IDLE_BALANCE : KS_PERIODIC_BALANCE,
		.turn = cpu_to_le32(this_cpu_inc_return(balance_turn)),
	};
	write_record(record);
	return 0;
}

static int on_balanced(struct kretprobe_instance *call, struct pt_regs *regs)
{
	struct ks_capture_record *record = (void *)call->data;

	record->kind = KS_END;
	write_record(record);
	return 0;
}

static struct tracepoint_hook {
	const char *name;
	void *handler;
	struct tracepoint *tracepoint;
} hooks[KS_PROBE_BALANCE] = {
	[KS_PROBE_SWITCH] = { "sched_switch", on_switch },
	[KS_PROBE_WAKEUP] = { "sched_wakeup", on_wakeup },
	[KS_PROBE_WAKEUP_NEW] = { "sched_wakeup_new", on_wakeup },
};

#ifdef CONFIG_TRACEPOINTS
/* The scheduler's tracepoints are not exported, so they are found by name. */
static void match_tracepoint(struct tracepoint *tracepoint, void *data)
{
	struct tracepoint_hook *hook = data;

	if (!strcmp(tracepoint->name, hook->name))
		hook->tracepoint = tracepoint;
}

static int attach_tracepoint(struct tracepoint_hook *hook)
{
	check_trace_callback_type_sched_switch(on_switch);
	check_trace_callback_type_sched_wakeup(on_wakeup);
	check_trace_callback_type_sched_wakeup_new(on_wakeup);

	for_each_kernel_tracepoint(match_tracepoint, hook);
	if (!hook->tracepoint)
		return -ENOENT;
	return tracepoint_probe_register(hook->tracepoint, hook->handler, NULL);
}

static void detach_tracepoint(struct tracepoint_hook *hook)
{
	tracepoint_probe_unregister(hook->tracepoint, hook->handler, NULL);
}
#else
static int attach_tracepoint(struct tracepoint_hook *hook)
{
	return -EOPNOTSUPP;
}

static void detach_tracepoint(struct tracepoint_hook *hook)
{
}
#endif

static struct kretprobe balance_probe;

static int attach_balancer_as(const char *name)
{
	balance_probe = (struct kretprobe){
		.kp.symbol_name = name,
		.entry_handler = on_balance,
		.handler = on_balanced,
		.data_size = sizeof(struct ks_capture_record),
		/* One of each kind on each CPU, and as many again on their way to being free. */
		.maxactive = 4 * num_possible_cpus(),
	};
	return register_kretprobe(&balance_probe);
}

/* Only exact names will do: a compiler's clone may have its arguments elsewhere. */
static int attach_balancer(void)
{
	int error;

	if (balancer)
		return attach_balancer_as(balancer);
	error = attach_balancer_as("sched_balance_rq");
	return error == -ENOENT ? attach_balancer_as("load_balance") : error;
}

const char *ks_probe_name(enum ks_probe_point point)
{
	if (point < KS_PROBE_BALANCE)
		return hooks[point].name;
	return balancer ?: "sched_balance_rq or load_balance";
}

int ks_hooks_attach(struct ks_recording *recording)
{
	enum ks_probe_point point;
	int error;

	for (point = 0; point < KS_NR_PROBES; point++) {
		if (point < KS_PROBE_BALANCE)
			error = attach_tracepoint(&hooks[point]);
		else
			error = attach_balancer();
		if (error) {
			pr_warn("cannot probe %s: %pe\n", ks_probe_name(point), ERR_PTR(error));
			recording->missing |= BIT(point);
		}
	}
	if (recording->missing == BIT(KS_NR_PROBES) - 1)
		return -EOPNOTSUPP;
	recording->started = ktime_get_mono_fast_ns();
	/* ORDER target: a hook that sees the recording sees its buffers. */
	smp_store_release(&target, recording);
	return 0;
}

/* When this returns, no hook is running. */
void ks_hooks_detach(struct ks_recording *recording)
{
	enum ks_probe_point point;

	WRITE_ONCE(target, NULL);
	recording->stopped = ktime_get_mono_fast_ns();
	for (point = 0; point < KS_PROBE_BALANCE; point++) {
		if (!(recording->missing & BIT(point)))
			detach_tracepoint(&hooks[point]);
	}
	if (!(recording->missing & BIT(KS_PROBE_BALANCE))) {
		unregister_kretprobe(&balance_probe);
		recording->missed = balance_probe.nmissed + balance_probe.kp.nmissed;
	}
	tracepoint_synchronize_unregister();
}
