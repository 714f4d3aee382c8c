// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The recorder in brief. This runs as a self-test. */

#include <linux/sched.h>

#include <kslots/recorder.h>

#include "suite.h"

struct sample {
	u64 address;
	u64 pid;
};

/* This works in any context, even an NMI. It is out of line so that it can be disassembled. */
noinline notrace int ks_recorder_example_write(struct ks_recorder *rec, u64 address)
{
	struct sample sample = { .address = address, .pid = current->pid };

	return ks_recorder_write(rec, &sample, sizeof(sample));
}

static int count_sample(unsigned int cpu, const void *sample, u64 lost, void *samples)
{
	if (lost)
		pr_info("CPU %u lost %llu samples here\n", cpu, lost);
	if (sample)
		++*(int *)samples;
	return 0;
}

/* Returns how many samples it read back, or an error. */
int ks_recorder_example(void)
{
	struct ks_recorder rec;
	struct sample sample;
	int cpu, err, samples = 0;

	err = ks_recorder_init(&rec, 1024, sizeof(sample), KS_RECORDER_DROP_NEWEST, GFP_KERNEL);
	if (err)
		return err;

	ks_recorder_example_write(&rec, _RET_IP_);

	for_each_possible_cpu(cpu) {
		err = ks_recorder_drain(&rec, cpu, &sample, sizeof(sample), count_sample, &samples);
		if (err)
			break;
	}

	ks_recorder_destroy(&rec);
	return err ?: samples;
}
