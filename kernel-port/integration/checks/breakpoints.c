// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Hardware breakpoints from perf_event_open(), which threads inherit. */

#include <linux/hw_breakpoint.h>
#include <sys/ioctl.h>

#include "checks.h"

#define MOST_REGISTERS	16
#define ACCESSES	25

/* Far apart, since arm64 gives an access to the nearest watchpoint. */
static struct {
	_Alignas(64) atomic_long word;
} watched[MOST_REGISTERS + 1];

static int events[MOST_REGISTERS + 1], registers;
static pthread_barrier_t meeting;

static struct perf_event_attr breakpoint(int type, const void *address)
{
	return (struct perf_event_attr){
		.type = PERF_TYPE_BREAKPOINT,
		.size = sizeof(struct perf_event_attr),
		.bp_type = type,
		.bp_addr = (unsigned long)address,
		.bp_len = sizeof(long),
		.inherit = 1,
		.exclude_kernel = 1,
	};
}

/* Returns the event, or minus the error. */
static int watch(int word, pid_t task, int cpu)
{
	struct perf_event_attr attr = breakpoint(HW_BREAKPOINT_W, &watched[word]);
	int event = perf_open(&attr, task, cpu);

	return event < 0 ? -errno : event;
}

static void write_to(int word, int times)
{
	while (times--)
		atomic_store_explicit(&watched[word].word, times, memory_order_relaxed);
}

static void *write_to_all(void *unused)
{
	/* In step: QEMU's x86 reports a later register's last hit again with an earlier one's. */
	for (int word = 0; word < registers; word++) {
		write_to(word, ACCESSES + word);
		pthread_barrier_wait(&meeting);
	}
	/* What it inherited fills its registers. */
	expect(watch(registers, 0, -1), ==, -ENOSPC);
	/* perf swaps cloned contexts, so an exit may release what another thread is charged for. */
	pthread_barrier_wait(&meeting);
	return NULL;
}

static void breakpoints_that_threads_inherit_all_fire(void)
{
	long threads = 4 * cpus;

	while (registers < MOST_REGISTERS && (events[registers] = watch(registers, 0, -1)) >= 0)
		registers++;
	note("%d registers, %ld threads", registers, threads);
	expect(registers, >=, 2);
	expect(watch(registers, 0, -1), ==, -ENOSPC);
	/* Nor has any CPU room of its own, while we might run there. */
	for (int i = 0; i < cpus; i++)
		expect(watch(registers, -1, cpu_ids[i]), ==, -ENOSPC);

	must(!pthread_barrier_init(&meeting, NULL, threads));
	team_join(team_start(threads, write_to_all));
	for (int word = 0; word < registers; word++) {
		expect(perf_count(events[word]), ==, threads * (ACCESSES + word));
		close(events[word]);
	}
	expect(counted("ledger_reserves"), ==, registers * (threads + 1));

	await(counted("ledger_releases"), ==, counted("ledger_reserves"));
	for (int word = 0; word < registers; word++)
		must((events[word] = watch(word, -1, cpu_ids[0])) >= 0);
	expect(watch(registers, 0, -1), ==, -ENOSPC);
	for (int word = 0; word < registers; word++)
		close(events[word]);
}

static long target(long number)
{
	return number + 1;
}

/* Called through this, so that it is not inlined. */
static long (*_Atomic call_target)(long) = target;

static void *write_and_call_twice(void *unused)
{
	for (int phase = 0; phase < 2; phase++) {
		write_to(0, ACCESSES);
		for (long i = 0; i < 2 * ACCESSES; i++)
			expect(call_target(i), ==, i + 1);
		pthread_barrier_wait(&meeting);
		pthread_barrier_wait(&meeting);
	}
	return NULL;
}

static void breakpoint_changes_kind_in_every_thread_that_has_it(void)
{
	struct perf_event_attr attr = breakpoint(HW_BREAKPOINT_X, target);
	int event = watch(0, 0, -1);
	long threads = 2 * cpus;
	struct team team;

	must(event >= 0 && !pthread_barrier_init(&meeting, NULL, threads + 1));
	team = team_start(threads, write_and_call_twice);
	pthread_barrier_wait(&meeting);
	expect(perf_count(event), ==, threads * ACCESSES);

	must(!ioctl(event, PERF_EVENT_IOC_MODIFY_ATTRIBUTES, &attr));
	expect(counted("ledger_modifies"), ==, threads + 1);
	pthread_barrier_wait(&meeting);
	pthread_barrier_wait(&meeting);
	expect(perf_count(event), ==, threads * 3 * ACCESSES);
	pthread_barrier_wait(&meeting);
	team_join(team);
	close(event);
}

/* Two at once always fit. */
static void *watch_the_first_thread(void *unused)
{
	for (int i = 0; i < 200; i++) {
		int event = watch(0, getpid(), -1);

		must(event >= 0);
		close(event);
	}
	return NULL;
}

static void breakpoints_on_one_task_come_and_go_from_two_cpus(void)
{
	team_join(team_start(2, watch_the_first_thread));
	expect(counted("ledger_reserves"), >=, 2 * 200);
	expect(counted("ledger_refusals"), ==, 0);
}

static void breakpoint_survives_each_failed_allocation(void)
{
	bool failed = true;
	int refused = 0;

	for (int nth = 1; failed; nth++) {
		int event;

		fail_allocation(nth);
		event = watch(0, 0, -1);
		failed = allocation_failed();
		if (event >= 0) {
			close(event);
			continue;
		}
		expect(event, ==, -ENOMEM);
		refused++;
	}
	note("%d refused", refused);
	/* These are perf's own, some of them after the event has its register. */
	expect(refused, >=, 2);
	expect(counted("ledger_reserves"), >=, 2);
}

const struct check breakpoint_checks[] = {
	CHECK(breakpoints_that_threads_inherit_all_fire),
	CHECK(breakpoint_changes_kind_in_every_thread_that_has_it),
	CHECK(breakpoints_on_one_task_come_and_go_from_two_cpus),
	CHECK(breakpoint_survives_each_failed_allocation),
	{}
};
