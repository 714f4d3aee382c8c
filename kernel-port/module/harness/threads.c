// SPDX-License-Identifier: GPL-2.0 OR MIT

#include <linux/completion.h>
#include <linux/cpu.h>
#include <linux/kthread.h>
#include <linux/sched/signal.h>
#include <linux/sched/task.h>
#include <linux/slab.h>
#include <linux/topology.h>

#include "threads.h"

/* Far longer than any piece, and shorter than the kernel's own limit for a hung task. */
#define STOP_SECONDS 100

struct member {
	struct ks_team *team;
	struct task_struct *task;
	struct completion stopped;
	unsigned int cpu;
};

struct ks_team {
	struct ks_test *t;
	ks_team_fn work;
	void *data;
	struct completion go;
	bool stop;
	unsigned int size;
	struct member members[];
};

static int member_main(void *arg)
{
	struct member *self = arg;
	struct ks_team *team = self->team;

	allow_kernel_signal(SIGKILL);
	wait_for_completion(&team->go);
	while (!READ_ONCE(team->stop)) {
		/* A CPU that goes offline unpins its threads. They return when it does. */
		if (raw_smp_processor_id() != self->cpu && cpu_active(self->cpu))
			set_cpus_allowed_ptr(current, cpumask_of(self->cpu));
		team->work(team->data, self - team->members);
		/*
		 * A CPU that is going waits for its threads, and moves one only in schedule().
		 * One that last came in with migration disabled, and is now alone, would stay.
		 */
		if (!cpu_active(raw_smp_processor_id()))
			schedule();
		cond_resched();
	}
	complete(&self->stopped);
	return 0;
}

/* One thread for each core, then the cores' other CPUs, then round again. */
static void choose_cpus(struct ks_team *team, unsigned int threads)
{
	unsigned int cpu, chosen = 0;
	bool want_first = true;

	while (chosen < threads) {
		for_each_online_cpu(cpu) {
			bool first = cpu == cpumask_first(topology_sibling_cpumask(cpu));

			if (first == want_first && chosen < threads)
				team->members[chosen++].cpu = cpu;
		}
		want_first = !want_first;
	}
}

static int add_member(struct ks_team *team)
{
	struct member *member = &team->members[team->size];
	struct task_struct *task;

	member->team = team;
	init_completion(&member->stopped);
	task = kthread_create_on_node(member_main, member, cpu_to_node(member->cpu), "kslots/%u",
				      team->size);
	if (IS_ERR(task))
		return PTR_ERR(task);
	/* It may return before kthread_stop() is called. */
	member->task = get_task_struct(task);
	kthread_bind(task, member->cpu);
	/* The machine's own work, and the task that stops the team, come first. */
	set_user_nice(task, MAX_NICE);
	wake_up_process(task);
	team->size++;
	return 0;
}

/**
 * ks_team_start() - start threads, spread over the online CPUs
 * @t: the case
 * @threads: how many
 * @work: what each does
 * @data: passed to @work
 *
 * Return: the team, or NULL after failing the case. Then @work was never called.
 */
struct ks_team *ks_team_start(struct ks_test *t, unsigned int threads, ks_team_fn work, void *data)
{
	struct ks_team *team = kvzalloc(struct_size(team, members, threads), GFP_KERNEL);
	int err = 0;

	if (!KS_EXPECT(t, team))
		return NULL;
	team->t = t;
	team->work = work;
	team->data = data;
	init_completion(&team->go);

	cpus_read_lock();
	choose_cpus(team, threads);
	while (!err && team->size < threads)
		err = add_member(team);
	cpus_read_unlock();

	team->stop = err;
	complete_all(&team->go);
	if (!err)
		return team;
	KS_FAIL(t, "cannot start thread %u: error %d", team->size, err);
	ks_team_stop(team);
	return NULL;
}

/**
 * ks_team_stop() - wait for each thread to finish its piece, and free the team
 * @team: the team
 *
 * A thread that is still asleep in its piece long afterwards fails the case, and is
 * killed, since what it waits for may never come.
 */
void ks_team_stop(struct ks_team *team)
{
	unsigned int i;

	WRITE_ONCE(team->stop, true);
	/* Before kthread_stop(), whose wake-up would make up for one that was lost. */
	for (i = 0; i < team->size; i++) {
		if (!wait_for_completion_timeout(&team->members[i].stopped, STOP_SECONDS * HZ))
			break;
	}
	if (i < team->size) {
		KS_FAIL(team->t, "thread %u did not stop in %d s: was a slot or a wake-up lost?",
			i, STOP_SECONDS);
		for (i = 0; i < team->size; i++)
			send_sig(SIGKILL, team->members[i].task, 1);
	}
	for (i = 0; i < team->size; i++) {
		kthread_stop(team->members[i].task);
		put_task_struct(team->members[i].task);
	}
	kvfree(team);
}
