// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What the user-space backend needs from the C library. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <shim/base.h>
#include <shim/backend.h>

__thread struct shim_script shim_script = { .cpu = -1, .fail_after = -1 };

struct shim_script *shim_own_script(void)
{
	return &shim_script;
}

unsigned int shim_real_cpu(void)
{
	return max(sched_getcpu(), 0);
}

unsigned int shim_cpus(void)
{
	return shim_script.cpus ?: sysconf(_SC_NPROCESSORS_CONF);
}

int shim_hooked_numa_node(unsigned int cpu)
{
	const struct shim_hooks *hooks = shim_script.hooks;

	return hooks ? hooks->numa_node(hooks->context, cpu) : 0;
}

void shim_hooked_warn(const char *format, ...)
{
	const struct shim_hooks *hooks = shim_script.hooks;
	va_list arguments;
	char line[256];

	if (!hooks)
		return;
	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	hooks->warn(hooks->context, line);
}

void shim_fail(const char *why)
{
	fprintf(stderr, "%s\n", why);
	abort();
}

static void *allocate(size_t size, size_t align)
{
	void *memory;

	if (shim_script.fail_after >= 0 && shim_script.fail_after-- == 0)
		return NULL;
	if (size > INT_MAX || posix_memalign(&memory, align, size ?: 1))
		return NULL;
	shim_script.live++;
	shim_script.bytes += size > 1 ? 2UL << (63 - __builtin_clzl(size - 1)) : 1;
	return memory;
}

void *shim_alloc(size_t size, bool zero)
{
	void *memory = allocate(size, min_t(size_t, max(size & -size, sizeof(void *)), 4096));

	return memory ? shim_memset(memory, zero ? 0 : 0xa5, size) : NULL;
}

void shim_free(const void *memory)
{
	shim_script.live -= !!memory;
	free((void *)memory);
}

void *shim_alloc_percpu(size_t size)
{
	unsigned int cpu, cpus = shim_cpus();
	void *memory = NULL;

	if (size <= SHIM_PER_CPU_UNIT)
		memory = allocate((size_t)cpus * SHIM_PER_CPU_UNIT, SMP_CACHE_BYTES);
	for (cpu = 0; memory && cpu < cpus; cpu++)
		shim_memset(shim_percpu(memory, cpu), 0, size);
	return memory;
}

void shim_free_percpu(void *memory)
{
	shim_free(memory);
}

void shim_delay(unsigned long ms)
{
	const struct shim_hooks *hooks = shim_script.hooks;

	if (hooks)
		hooks->delay(hooks->context, ms);
	else
		usleep(ms * 1000);
}

struct deferred {
	void (*fn)(void *argument);
	void *argument;
	unsigned long ms;
	const struct shim_hooks *hooks;
	struct deferred *next;
};

/* The work that has not ended. */
static struct deferred *unfinished;
static pthread_mutex_t unfinished_lock = PTHREAD_MUTEX_INITIALIZER;

static void *run_deferred(void *pointer)
{
	struct deferred *work = pointer, **link = &unfinished;

	shim_script.hooks = work->hooks;
	shim_delay(work->ms);
	work->fn(work->argument);
	pthread_mutex_lock(&unfinished_lock);
	while (*link != work)
		link = &(*link)->next;
	*link = work->next;
	pthread_mutex_unlock(&unfinished_lock);
	free(work);
	return NULL;
}

void shim_flush_work(const void *argument)
{
	struct deferred *work;

	do {
		pthread_mutex_lock(&unfinished_lock);
		for (work = unfinished; work && work->argument != argument; work = work->next)
			;
		pthread_mutex_unlock(&unfinished_lock);
		shim_delay(!!work);
	} while (work);
}

/* Each piece of work gets a thread of its own. */
void shim_defer(void (*fn)(void *), void *argument, unsigned long ms)
{
	struct deferred *work = malloc(sizeof(*work));
	pthread_t thread;

	if (!work)
		shim_fail("no memory for deferred work");
	pthread_mutex_lock(&unfinished_lock);
	*work = (struct deferred){ fn, argument, ms, shim_script.hooks, unfinished };
	unfinished = work;
	pthread_mutex_unlock(&unfinished_lock);
	if (pthread_create(&thread, NULL, run_deferred, work))
		shim_fail("no thread for deferred work");
	pthread_detach(thread);
}
