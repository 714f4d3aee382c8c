/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the checks share. Each case is a process of its own, which a failure ends. */
#ifndef CHECKS_H
#define CHECKS_H

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define TRACING "/sys/kernel/tracing/"
#define COUNT_OF(array) (sizeof(array) / sizeof(*(array)))

struct check {
	const char *name;
	void (*run)(void);
};

#define CHECK(function) { #function, function }

/* Each list ends with an empty entry. */
extern const struct check kretprobe_checks[], uprobe_checks[], breakpoint_checks[];

/* What this program does when a uprobe check execs it. */
int uprobe_after_exec(void);

/* The CPUs that we may run on. */
extern int cpus, cpu_ids[CPU_SETSIZE];

_Noreturn void fail(const char *file, int line, const char *what, long got, long want);

#define __expect(got, holds, want, tries) do {					\
	long __got, __want;							\
										\
	for (int __try = 1; __got = (got), __want = (want), !(__got holds __want); __try++) { \
		if (__try == (tries))						\
			fail(__FILE__, __LINE__, #got " " #holds " " #want, __got, __want); \
		usleep(20000);							\
	}									\
} while (0)

/* expect(a, ==, b) fails the case unless that holds. await() gives it two minutes to. */
#define expect(got, holds, want)	__expect(got, holds, want, 1)
#define await(got, holds, want)		__expect(got, holds, want, 6000)
#define must(condition)			expect(!!(condition), ==, true)

#define note(format, ...) printf("    # " format "\n", ##__VA_ARGS__)

/* How far one of the grafts' counters has moved since the case began. */
long counted(const char *name);

/* Appends to a file, and returns 0 or an errno. */
int put(const char *path, const char *format, ...);

/* Makes this thread's @nth slab allocation from now fail. */
void fail_allocation(int nth);
/* Ends that, and says whether the allocation was reached. */
bool allocation_failed(void);

int perf_open(struct perf_event_attr *attr, pid_t task, int cpu);
long perf_count(int event);

/* Enables the trace event ks_checks/@name, and counts it on each CPU. */
struct tally {
	int events[CPU_SETSIZE];
};

void tally_open(struct tally *tally, const char *name);
long tally_sum(const struct tally *tally);
void tally_close(struct tally *tally);

/* Threads that are dealt out to the CPUs. Each gets its number. */
struct team {
	int size;
	pthread_t *threads;
};

struct team team_start(int size, void *(*work)(void *));
void team_join(struct team team);

/* Runs @work in a child process, which must succeed. */
void in_child(void (*work)(void));
void reap(pid_t child, int status);

#endif
