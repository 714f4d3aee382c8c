// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Context switches between the caller and a partner thread on its CPU. A hook on
 * sched_switch records each, with its time, over the oldest record in the buffer.
 */

#include <kslots/recorder.h>
#include <linux/completion.h>
#include <linux/kthread.h>
#include <linux/ring_buffer.h>
#include <linux/sched/clock.h>
#include <linux/tracepoint.h>

#include "subjects.h"

#define RECORDS_PER_CPU 8192

/* What Linux's own sched_switch event holds. */
struct switch_event {
	struct {
		char name[TASK_COMM_LEN];
		pid_t pid;
		int priority;
	} prev, next;
	long prev_state;
};

struct timed_event {
	u64 time;
	struct switch_event event;
};

struct switch_cpu {
	struct task_struct *partner;
	struct completion ping, pong;
	unsigned long hits, misses;
};

static DEFINE_PER_CPU_ALIGNED(struct switch_cpu, switch_cpus);
static struct tracepoint *tracepoint;
static struct trace_buffer *ring __read_mostly;
static struct ks_recorder recorder;
static bool stopping __read_mostly;

static __always_inline void describe(struct switch_event *event, struct task_struct *prev,
				     struct task_struct *next, unsigned int prev_state)
{
	memcpy(event->prev.name, prev->comm, TASK_COMM_LEN);
	event->prev.pid = prev->pid;
	event->prev.priority = prev->prio;
	memcpy(event->next.name, next->comm, TASK_COMM_LEN);
	event->next.pid = next->pid;
	event->next.priority = next->prio;
	event->prev_state = prev_state;
}

static __always_inline void count(bool recorded)
{
	if (recorded)
		__this_cpu_inc(switch_cpus.hits);
	else
		__this_cpu_inc(switch_cpus.misses);
}

static void to_nowhere(void *unused, bool preempt, struct task_struct *prev,
		       struct task_struct *next, unsigned int prev_state)
{
	count(true);
}

/* In place, as trace events do. The buffer adds the time. */
static void to_ring_buffer(void *unused, bool preempt, struct task_struct *prev,
			   struct task_struct *next, unsigned int prev_state)
{
	struct ring_buffer_event *room;

	room = ring_buffer_lock_reserve(ring, sizeof(struct switch_event));
	if (room) {
		describe(ring_buffer_event_data(room), prev, next, prev_state);
		ring_buffer_unlock_commit(ring);
	}
	count(room);
}

static void to_recorder(void *unused, bool preempt, struct task_struct *prev,
			struct task_struct *next, unsigned int prev_state)
{
	struct timed_event record;

	describe(&record.event, prev, next, prev_state);
	count(!ks_recorder_write_timed(&recorder, &record, sizeof(record), &record.time,
				       local_clock));
}

static void *hook_of(enum ks_subject subject)
{
	if (subject == KS_UNRECORDED)
		return to_nowhere;
	return subject == KS_RING_BUFFER ? to_ring_buffer : to_recorder;
}

static int answer_pings(void *data)
{
	struct switch_cpu *own = data;

	while (!wait_for_completion_interruptible(&own->ping) && !READ_ONCE(stopping))
		complete(&own->pong);
	return 0;
}

void ks_switches_run(struct ks_batch *batch)
{
	struct switch_cpu *own = raw_cpu_ptr(&switch_cpus);
	unsigned long hits = READ_ONCE(own->hits), misses = READ_ONCE(own->misses);
	/* A CPU that has come online since the start has no partner. */
	u32 left = own->partner ? batch->count : 0;

	while (left--) {
		complete(&own->ping);
		wait_for_completion(&own->pong);
	}
	batch->hits = READ_ONCE(own->hits) - hits;
	batch->misses = READ_ONCE(own->misses) - misses;
}

static int start_partners(void)
{
	unsigned int cpu;

	stopping = false;
	for_each_online_cpu(cpu) {
		struct switch_cpu *own = per_cpu_ptr(&switch_cpus, cpu);
		struct task_struct *task;

		init_completion(&own->ping);
		init_completion(&own->pong);
		task = kthread_create(answer_pings, own, "ks_partner/%u", cpu);
		if (IS_ERR(task))
			return PTR_ERR(task);
		own->partner = get_task_struct(task);
		kthread_bind(task, cpu);
		wake_up_process(task);
	}
	return 0;
}

static void free_all(enum ks_subject subject)
{
	unsigned int cpu;

	WRITE_ONCE(stopping, true);
	for_each_possible_cpu(cpu) {
		struct switch_cpu *own = per_cpu_ptr(&switch_cpus, cpu);

		if (!own->partner)
			continue;
		complete(&own->ping);
		kthread_stop(own->partner);
		put_task_struct(own->partner);
		own->partner = NULL;
	}
	if (subject == KS_RING_BUFFER)
		ring_buffer_free(ring);
	if (subject == KS_RECORDER)
		ks_recorder_destroy(&recorder);
}

static void find_tracepoint(struct tracepoint *candidate, void *unused)
{
	if (!strcmp(candidate->name, "sched_switch"))
		tracepoint = candidate;
}

int ks_switches_start(enum ks_subject subject)
{
	int err = 0;

	for_each_kernel_tracepoint(find_tracepoint, NULL);
	if (!tracepoint)
		return -EOPNOTSUPP;
	if (subject == KS_RING_BUFFER) {
		ring = ring_buffer_alloc(RECORDS_PER_CPU * sizeof(struct timed_event),
					 RB_FL_OVERWRITE);
		err = ring ? 0 : -ENOMEM;
	} else if (subject == KS_RECORDER) {
		err = ks_recorder_init(&recorder, RECORDS_PER_CPU, sizeof(struct timed_event),
				       KS_RECORDER_OVERWRITE_OLDEST, GFP_KERNEL);
	}
	if (err)
		return err;
	err = start_partners() ?: tracepoint_probe_register(tracepoint, hook_of(subject), NULL);
	if (err)
		free_all(subject);
	return err;
}

void ks_switches_stop(enum ks_subject subject)
{
	tracepoint_probe_unregister(tracepoint, hook_of(subject), NULL);
	tracepoint_synchronize_unregister();
	free_all(subject);
}
