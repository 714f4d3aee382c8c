// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The experiments whose work is in ks_experiments.ko. */

#include <sys/ioctl.h>

#include "experiments.h"
#include "module/interface.h"

/* With a subject: attach it to every function, and not only to the hot one. */
#define ALL 0x100

static int device, maxactive;
static unsigned long addresses[KS_MAX_FUNCTIONS];

static int by_address(const void *a, const void *b)
{
	unsigned long left = *(const unsigned long *)a, right = *(const unsigned long *)b;

	return (left > right) - (left < right);
}

/* Fills @addresses, with each once. Gives 0 if the kernel does not list them. */
static int list_functions(bool all, unsigned int hot)
{
	FILE *list = fopen(TRACING "available_filter_functions_addrs", "r");
	int count = 0, distinct = 0;
	unsigned long address;
	char name[512], wanted[32];

	if (!list)
		return 0;
	snprintf(wanted, sizeof(wanted), KS_HOT_FUNCTION, hot);
	while (fscanf(list, "%lx %511s%*[^\n]", &address, name) == 2) {
		if (all ? !strstr(name, "__ftrace_invalid") : !strcmp(name, wanted)) {
			expect(count, <, KS_MAX_FUNCTIONS);
			addresses[count++] = address;
		}
	}
	fclose(list);
	expect(count, >, 0);
	qsort(addresses, count, sizeof(*addresses), by_address);
	for (int i = 0; i < count; i++)
		if (!i || addresses[i] != addresses[i - 1])
			addresses[distinct++] = addresses[i];
	if (all)
		note("attaching to %d functions", distinct);
	return distinct;
}

static bool set_up(int variant)
{
	struct ks_setup setup = {
		.subject = variant & ~ALL,
		.addresses = (long)addresses,
		.hot = this_round % KS_HOT_FUNCTIONS,
	};

	if (setup.subject >= KS_FTRACE_OPS && setup.subject <= KS_DISPATCHER) {
		setup.count = list_functions(variant & ALL, setup.hot);
		if (!setup.count)
			return false;
	}
	device = open("/dev/ks_experiments", O_RDWR);
	must(device >= 0);
	maxactive = ioctl(device, KS_SET_UP, &setup);
	must(maxactive >= 0 || errno == EOPNOTSUPP);
	if (maxactive > 0)
		note("maxactive is %d", maxactive);
	return maxactive >= 0;
}

static struct counts run(int count, int depth)
{
	struct ks_batch batch = { .count = count, .depth = depth };

	must(!ioctl(device, KS_RUN, &batch));
	return (struct counts){ batch.hits, batch.misses };
}

static struct counts even_calls(int thread, int threads)
{
	return run(512, 1);
}

/* The first thread holds all the instances that the others leave, so there are just enough. */
static struct counts uneven_calls(int thread, int threads)
{
	int depth = thread ? 1 : maxactive - (threads - 1);

	if (depth > KS_MAX_DEPTH)
		depth = KS_MAX_DEPTH;
	return run(512 / depth, depth);
}

static struct counts traced_calls(int thread, int threads)
{
	return run(KS_MAX_BATCH, 1);
}

static struct counts switches(int thread, int threads)
{
	return run(64, 1);
}

const struct experiment kernel_experiments[] = {
	{ "kretprobe/even", set_up, even_calls, .variant = KS_KRETPROBE },
	{ "kretprobe/uneven", set_up, uneven_calls, .variant = KS_KRETPROBE },
	{ "trace/untraced", set_up, traced_calls, .variant = KS_UNTRACED, .is_base = true },
	{ "trace/ftrace_ops-one", set_up, traced_calls, .variant = KS_FTRACE_OPS },
	{ "trace/fprobe-one", set_up, traced_calls, .variant = KS_FPROBE },
	{ "trace/dispatcher-one", set_up, traced_calls, .variant = KS_DISPATCHER },
	{ "trace/ftrace_ops-all", set_up, traced_calls, .variant = KS_FTRACE_OPS | ALL },
	{ "trace/fprobe-all", set_up, traced_calls, .variant = KS_FPROBE | ALL },
	{ "trace/dispatcher-all", set_up, traced_calls, .variant = KS_DISPATCHER | ALL },
	{ "sched/unrecorded", set_up, switches, .variant = KS_UNRECORDED, .is_base = true },
	{ "sched/ring_buffer", set_up, switches, .variant = KS_RING_BUFFER },
	{ "sched/recorder", set_up, switches, .variant = KS_RECORDER },
	{}
};
