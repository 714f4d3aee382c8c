/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Files, perf events, threads and processes, for the checks and the experiments. */
#ifndef SUPPORT_H
#define SUPPORT_H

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

/* The CPUs that we may run on: one of each core, and then the rest. */
extern int cpus, cpu_ids[CPU_SETSIZE];

/* Finds those, and allows as many open files as it can. */
void set_up_process(void);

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

/* Appends to a file, and returns 0 or an errno. */
int put(const char *path, const char *format, ...);

int perf_open(struct perf_event_attr *attr, pid_t task, int cpu);
long perf_count(int event);

/* Enables a trace event, named GROUP/EVENT, and counts it on each CPU. */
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
