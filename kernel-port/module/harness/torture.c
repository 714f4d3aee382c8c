// SPDX-License-Identifier: GPL-2.0 OR MIT

#include <linux/cpuhotplug.h>
#include <linux/hash.h>
#include <linux/hrtimer.h>
#include <linux/sched/clock.h>
#include <linux/slab.h>
#include <linux/smp.h>

#include "nmi.h"
#include "threads.h"
#include "torture.h"

#define STEPS_BETWEEN_RESCHEDULES 64
#define MIN_PERIOD_NS (100 * NSEC_PER_USEC)
#define MAX_PERIOD_NS (4 * NSEC_PER_MSEC)
#define POLL_MS 100
/* How much longer a slow or crowded machine gets to show what a test is about. */
#define OVERTIME_SECONDS 20

DEFINE_PER_CPU(struct task_struct *, ks_op_task[KS_NR_CONTEXTS]);

static const char *const context_names[] = { "task", "softirq", "hardirq", "nmi" };

struct timer {
	struct hrtimer hrtimer;
	struct run *run;
	struct ks_actor *actor;
};

struct cpu_timers {
	struct timer soft;
	struct timer hard;
};

struct run {
	const struct ks_torture *torture;
	/* The threads', then each CPU's for each kind of interrupt. */
	struct ks_actor *actors;
	unsigned int nr_actors;
	unsigned int threads;
	void *states;
	struct cpu_timers __percpu *timers;
	bool has_nmi;
	/* The hotplug state that keeps the timers going, and how often a CPU has left it. */
	int hotplug;
	unsigned int departures;
	/* Set once an interrupt of this kind has made a nested call. */
	bool nested[KS_NR_CONTEXTS];
	bool failed;
};

/**
 * ks_torture_actors() - how many actors ks_torture_run() has, at most
 * @t: the case
 *
 * Return: the number, for sizing the structure.
 */
unsigned int ks_torture_actors(const struct ks_test *t)
{
	return t->threads + (KS_NR_CONTEXTS - KS_SOFTIRQ) * nr_cpu_ids;
}

static struct ks_actor *interrupt_actor(struct run *run, enum ks_context context, unsigned int cpu)
{
	return &run->actors[run->threads + (context - KS_SOFTIRQ) * nr_cpu_ids + cpu];
}

static bool interrupted_an_op(enum ks_context context)
{
	int below;

	/* There a softirq has a thread of its own, and preempts the caller. */
	if (IS_ENABLED(CONFIG_PREEMPT_RT) && context == KS_SOFTIRQ)
		return this_cpu_read(ks_op_task[KS_TASK]);
	/* A call by a task that is switched out does not count. */
	for (below = KS_TASK; below < context; below++) {
		if (this_cpu_read(ks_op_task[below]) == current)
			return true;
	}
	return false;
}

static void step(struct run *run, struct ks_actor *actor)
{
	actor->interrupted_op = interrupted_an_op(actor->context);
	run->torture->step(actor);
	if (actor->nested_ops && !READ_ONCE(run->nested[actor->context]))
		WRITE_ONCE(run->nested[actor->context], true);
	if (actor->failure)
		WRITE_ONCE(run->failed, true);
}

static void on_thread(void *data, unsigned int thread)
{
	struct run *run = data;
	int i;

	for (i = 0; i < STEPS_BETWEEN_RESCHEDULES; i++)
		step(run, &run->actors[thread]);
}

static void on_nmi(void *data)
{
	step(data, interrupt_actor(data, KS_NMI, smp_processor_id()));
}

static enum hrtimer_restart on_timer(struct hrtimer *hrtimer)
{
	struct timer *timer = container_of(hrtimer, struct timer, hrtimer);
	u64 period, start = local_clock();

	if (timer->actor->context == KS_HARDIRQ && timer->run->has_nmi) {
		unsigned int next = cpumask_next(smp_processor_id(), cpu_online_mask);

		ks_nmi_send(next < nr_cpu_ids ? next : cpumask_first(cpu_online_mask));
	}
	step(timer->run, timer->actor);

	/* Leave a slow machine most of its time, and keep the timers out of step. */
	period = clamp_t(u64, 16 * (local_clock() - start), MIN_PERIOD_NS, MAX_PERIOD_NS);
	period += ks_actor_random(timer->actor, period);
	hrtimer_set_expires(hrtimer, ktime_add_ns(ktime_get(), period));
	return HRTIMER_RESTART;
}

static enum hrtimer_mode timer_mode(const struct timer *timer)
{
	return timer->actor->context == KS_SOFTIRQ ? HRTIMER_MODE_REL_PINNED_SOFT :
						     HRTIMER_MODE_REL_PINNED_HARD;
}

static void init_timer(struct timer *timer, struct run *run, struct ks_actor *actor)
{
	timer->run = run;
	timer->actor = actor;
#ifdef KS_HAVE_HRTIMER_SETUP
	hrtimer_setup(&timer->hrtimer, on_timer, CLOCK_MONOTONIC, timer_mode(timer));
#else
	hrtimer_init(&timer->hrtimer, CLOCK_MONOTONIC, timer_mode(timer));
	timer->hrtimer.function = on_timer;
#endif
}

/* For the hotplug callbacks, which get no argument. Cases run one at a time. */
static struct run *current_run;

static void start_here(struct timer *timer)
{
	/* While its CPU was offline, it ran on another. */
	hrtimer_cancel(&timer->hrtimer);
	hrtimer_start(&timer->hrtimer, MIN_PERIOD_NS, timer_mode(timer));
}

static int on_cpu_online(unsigned int cpu)
{
	start_here(&per_cpu_ptr(current_run->timers, cpu)->soft);
	start_here(&per_cpu_ptr(current_run->timers, cpu)->hard);
	return 0;
}

/* The timers stay on, so that the CPU is in use until its last moment. */
static int on_cpu_offline(unsigned int cpu)
{
	current_run->departures++;
	return 0;
}

static void start_interrupts(struct ks_test *t, struct run *run)
{
	int cpu, err = ks_nmi_start(on_nmi, run);

	run->has_nmi = !err;
	/* On x86 a probe that has gone stale must not pass for a machine without NMIs. */
	if (err && IS_ENABLED(CONFIG_X86_LOCAL_APIC))
		KS_FAIL(t, "cannot send NMIs: error %d", err);

	for_each_possible_cpu(cpu) {
		struct cpu_timers *timers = per_cpu_ptr(run->timers, cpu);

		init_timer(&timers->soft, run, interrupt_actor(run, KS_SOFTIRQ, cpu));
		init_timer(&timers->hard, run, interrupt_actor(run, KS_HARDIRQ, cpu));
	}
	current_run = run;
	run->hotplug = cpuhp_setup_state(CPUHP_AP_ONLINE_DYN, "kslots:torture", on_cpu_online,
					 on_cpu_offline);
	if (run->hotplug < 0)
		KS_FAIL(t, "cannot start the timers: error %d", run->hotplug);
}

static void stop_interrupts(struct run *run)
{
	int cpu;

	if (run->hotplug >= 0)
		cpuhp_remove_state_nocalls(run->hotplug);
	for_each_possible_cpu(cpu) {
		hrtimer_cancel(&per_cpu_ptr(run->timers, cpu)->soft.hrtimer);
		hrtimer_cancel(&per_cpu_ptr(run->timers, cpu)->hard.hrtimer);
	}
	if (run->has_nmi)
		ks_nmi_stop();
}

static enum ks_context last_context(const struct run *run)
{
	return run->has_nmi ? KS_NMI : KS_HARDIRQ;
}

static bool all_nested(const struct run *run)
{
	int context;

	for (context = KS_SOFTIRQ; context <= last_context(run); context++) {
		if (!READ_ONCE(run->nested[context]))
			return false;
	}
	return true;
}

/**
 * ks_torture_continues() - sleep a little, unless a test's time is up
 * @t: the case
 * @start: when the test began, in jiffies
 * @shown: whether what it is about has happened. Until then it gets overtime.
 *
 * Return: whether to call again.
 */
bool ks_torture_continues(struct ks_test *t, unsigned long start, bool shown)
{
	unsigned long seconds = t->seconds + (shown ? 0 : OVERTIME_SECONDS);

	return time_before(jiffies, start + seconds * HZ) && ks_sleep(t, POLL_MS);
}

static void wait_for_end(struct ks_test *t, const struct run *run, void *data)
{
	bool (*has_coverage)(void *data) = run->torture->has_coverage;
	unsigned long start = jiffies;
	bool shown = false;

	while (ks_torture_continues(t, start, shown) && !READ_ONCE(run->failed))
		shown = shown || (all_nested(run) && (!has_coverage || has_coverage(data)));
}

static void report(struct ks_test *t, const struct run *run)
{
	u64 ops[KS_NR_CONTEXTS] = {}, nested[KS_NR_CONTEXTS] = {};
	unsigned int i;

	for (i = 0; i < run->nr_actors; i++) {
		const struct ks_actor *actor = &run->actors[i];

		ops[actor->context] += actor->ops;
		nested[actor->context] += actor->nested_ops;
		if (actor->failure)
			KS_FAIL(t, "%s (%s actor %u)", actor->failure,
				context_names[actor->context], i);
	}

	ks_note(t, "%-7s %10llu calls by %u threads", context_names[KS_TASK], ops[KS_TASK],
		run->threads);
	for (i = KS_SOFTIRQ; i <= last_context(run); i++) {
		ks_note(t, "%-7s %10llu calls, %llu inside another", context_names[i], ops[i],
			nested[i]);
		if (!nested[i] && !t->failures)
			KS_FAIL(t, "no %s landed inside another call", context_names[i]);
	}
	if (run->departures)
		ks_note(t, "CPUs went offline %u times", run->departures);
}

static bool allocate(struct run *run, void *data)
{
	size_t stride = L1_CACHE_ALIGN(run->torture->state_size);
	unsigned int i;

	run->actors = kvcalloc(run->nr_actors, sizeof(*run->actors), GFP_KERNEL);
	run->states = kvcalloc(run->nr_actors, stride, GFP_KERNEL);
	run->timers = alloc_percpu(struct cpu_timers);
	if (!run->actors || !run->states || !run->timers)
		return false;

	for (i = 0; i < run->nr_actors; i++) {
		struct ks_actor *actor = &run->actors[i];

		actor->id = i;
		if (i >= run->threads)
			actor->context = KS_SOFTIRQ + (i - run->threads) / nr_cpu_ids;
		actor->data = data;
		actor->state = run->states + i * stride;
		prandom_seed_state(&actor->random, hash_32(i + 1, 32));
	}
	return true;
}

/**
 * ks_torture_run() - run a torture test for the case's threads and seconds
 * @t: the case
 * @torture: the test
 * @data: becomes &ks_actor.data
 *
 * It ends early if an actor fails.
 *
 * Return: whether the case has no failure so far.
 */
bool ks_torture_run(struct ks_test *t, const struct ks_torture *torture, void *data)
{
	struct run run = {
		.torture = torture,
		.nr_actors = ks_torture_actors(t),
		.threads = t->threads,
	};
	struct ks_team *team = NULL;
	unsigned int i;

	if (KS_EXPECT(t, allocate(&run, data)))
		team = ks_team_start(t, run.threads, on_thread, &run);
	if (team) {
		start_interrupts(t, &run);
		wait_for_end(t, &run, data);
		stop_interrupts(&run);
		ks_team_stop(team);

		for (i = 0; torture->finish && i < run.nr_actors; i++) {
			run.actors[i].interrupted_op = false;
			torture->finish(&run.actors[i]);
		}
		report(t, &run);
	}
	free_percpu(run.timers);
	kvfree(run.states);
	kvfree(run.actors);
	return !t->failures;
}
