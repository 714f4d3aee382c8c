// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Files, perf events, threads and processes. */

#include <stdarg.h>
#include <sys/resource.h>

#include "support.h"

int cpus, cpu_ids[CPU_SETSIZE];

static bool first_of_its_core(int cpu)
{
	char path[96];
	int first = cpu;
	FILE *file;

	snprintf(path, sizeof(path), "/sys/devices/system/cpu/cpu%d/topology/thread_siblings_list",
		 cpu);
	file = fopen(path, "r");
	if (file) {
		must(fscanf(file, "%d", &first) == 1);
		fclose(file);
	}
	return first == cpu;
}

void set_up_process(void)
{
	struct rlimit files;
	cpu_set_t allowed;

	must(!sched_getaffinity(0, sizeof(allowed), &allowed));
	for (int siblings = 0; siblings < 2; siblings++)
		for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
			if (CPU_ISSET(cpu, &allowed) && first_of_its_core(cpu) != siblings)
				cpu_ids[cpus++] = cpu;
	must(!getrlimit(RLIMIT_NOFILE, &files));
	files.rlim_cur = files.rlim_max;
	must(!setrlimit(RLIMIT_NOFILE, &files));
}

void fail(const char *file, int line, const char *what, long got, long want)
{
	note("%s:%d: expected %s, but they are %ld and %ld (last errno: %m)",
	     file, line, what, got, want);
	_exit(1);
}

int put(const char *path, const char *format, ...)
{
	int file = open(path, O_WRONLY | O_APPEND), err;
	char text[512];
	va_list values;

	if (file < 0)
		return errno;
	va_start(values, format);
	vsnprintf(text, sizeof(text), format, values);
	va_end(values);
	err = write(file, text, strlen(text)) < 0 ? errno : 0;
	close(file);
	return err;
}

int perf_open(struct perf_event_attr *attr, pid_t task, int cpu)
{
	attr->size = sizeof(*attr);
	return syscall(SYS_perf_event_open, attr, task, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

long perf_count(int event)
{
	long count;

	must(read(event, &count, sizeof(count)) == sizeof(count));
	return count;
}

void tally_open(struct tally *tally, const char *name)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_TRACEPOINT };
	char path[128];
	FILE *id;

	snprintf(path, sizeof(path), TRACING "events/%s/id", name);
	id = fopen(path, "r");
	must(id && fscanf(id, "%llu", &attr.config) == 1);
	fclose(id);
	for (int i = 0; i < cpus; i++) {
		tally->events[i] = perf_open(&attr, -1, cpu_ids[i]);
		must(tally->events[i] >= 0);
	}
}

long tally_sum(const struct tally *tally)
{
	long sum = 0;

	for (int i = 0; i < cpus; i++)
		sum += perf_count(tally->events[i]);
	return sum;
}

void tally_close(struct tally *tally)
{
	for (int i = 0; i < cpus; i++)
		close(tally->events[i]);
}

struct team team_start(int size, void *(*work)(void *))
{
	struct team team = { size, calloc(size, sizeof(pthread_t)) };
	pthread_attr_t attr;
	cpu_set_t cpu;

	must(team.threads && !pthread_attr_init(&attr));
	must(!pthread_attr_setstacksize(&attr, 128 << 10));
	for (long i = 0; i < size; i++) {
		CPU_ZERO(&cpu);
		CPU_SET(cpu_ids[i % cpus], &cpu);
		must(!pthread_attr_setaffinity_np(&attr, sizeof(cpu), &cpu));
		expect(pthread_create(&team.threads[i], &attr, work, (void *)i), ==, 0);
	}
	pthread_attr_destroy(&attr);
	return team;
}

void team_join(struct team team)
{
	for (int i = 0; i < team.size; i++)
		expect(pthread_join(team.threads[i], NULL), ==, 0);
	free(team.threads);
}

void reap(pid_t child, int status)
{
	int ended_with;

	must(child > 0 && waitpid(child, &ended_with, 0) == child);
	expect(ended_with, ==, status);
}

void in_child(void (*work)(void))
{
	pid_t child = fork();

	if (!child) {
		work();
		_exit(0);
	}
	reap(child, 0);
}
