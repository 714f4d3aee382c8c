// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The recorder header behind a table of functions, which src/recorder.rs mirrors. */
#include <linux/cpumask.h>

/* To the header, every CPU but the first is offline: it may come up later, or have gone down. */
#undef for_each_online_cpu
#define for_each_online_cpu(cpu)	for ((cpu) = 0; (cpu) < 1; (cpu)++)

#include <kslots/recorder.h>
#include <linux/hardirq.h>
#include <linux/mutex.h>

/* The header leaves it to its caller to keep readers apart. */
struct locked {
	struct ks_recorder rec;
	/* One for each CPU's buffer. */
	struct mutex readers[];
};

/* With a @size of ANY_LENGTH, the capacity is in bytes. */
#define ANY_LENGTH	((size_t)-1)

static int create(struct locked **made, u32 capacity, size_t size, int mode)
{
	struct locked *locked = kzalloc(struct_size(locked, readers, nr_cpu_ids), GFP_KERNEL);
	unsigned int cpu;
	int err;

	if (!locked)
		return -ENOMEM;
	for_each_possible_cpu(cpu)
		mutex_init(&locked->readers[cpu]);
	if (size == ANY_LENGTH)
		err = ks_recorder_init_bytes(&locked->rec, capacity, mode, GFP_KERNEL);
	else
		err = ks_recorder_init(&locked->rec, capacity, size, mode, GFP_KERNEL);
	if (err) {
		ks_recorder_destroy(&locked->rec);
		kfree(locked);
	} else {
		*made = locked;
	}
	return err;
}

static u32 capacity(struct locked *locked)
{
	return ks_recorder_capacity(&locked->rec);
}

static int write_one(struct locked *locked, const void *record, size_t size)
{
	return ks_recorder_write(&locked->rec, record, size);
}

/* The time is the record's first word. */
static int write_timed(struct locked *locked, u64 *record, size_t size, u64 (*clock)(void))
{
	return ks_recorder_write_timed(&locked->rec, record, size, record, clock);
}

/* With a clock, the time is the header's first word. */
static int write_parts(struct locked *locked, void *header, size_t header_length,
		       const void *payload, size_t payload_length, u64 (*clock)(void))
{
	if (!clock)
		return ks_recorder_write_parts(&locked->rec, header, header_length, payload,
					       payload_length);
	return ks_recorder_write_parts_timed(&locked->rec, header, header_length, payload,
					     payload_length, header, clock);
}

static const void *peek(struct locked *locked, unsigned int cpu, u64 *lost)
{
	return ks_recorder_peek(&locked->rec, cpu, lost);
}

static void consume(struct locked *locked, unsigned int cpu)
{
	ks_recorder_consume(&locked->rec, cpu);
}

static long wait_for(struct locked *locked, size_t watermark, long milliseconds)
{
	long timeout = milliseconds < 0 ? MAX_SCHEDULE_TIMEOUT : msecs_to_jiffies(milliseconds);

	return ks_recorder_wait(&locked->rec, watermark, timeout);
}

static size_t length(const void *record)
{
	return ks_recorder_length(record);
}

static int read_one(struct locked *locked, unsigned int cpu, void *record, size_t size, u64 *lost)
{
	return ks_recorder_read(&locked->rec, cpu, record, size, lost);
}

static int drain(struct locked *locked, unsigned int cpu, void *record, size_t size,
		 ks_recorder_visit_fn visit, void *context)
{
	return ks_recorder_drain(&locked->rec, cpu, record, size, visit, context);
}

/* A handler cannot wait, so it reads only where nobody else does. */
static void lock(struct locked *locked, unsigned int cpu)
{
	if (in_task())
		mutex_lock(&locked->readers[cpu]);
}

static void unlock(struct locked *locked, unsigned int cpu)
{
	if (in_task())
		mutex_unlock(&locked->readers[cpu]);
}

static int drain_merged(struct locked *locked, size_t time_offset, ks_recorder_visit_fn visit,
			void *context)
{
	return ks_recorder_drain_merged(&locked->rec, time_offset, visit, context, GFP_KERNEL);
}

static void destroy(struct locked *locked)
{
	ks_recorder_destroy(&locked->rec);
	kfree(locked);
}

const struct {
	typeof(create) *create;
	typeof(capacity) *capacity;
	typeof(write_one) *write;
	typeof(write_timed) *write_timed;
	typeof(read_one) *read;
	typeof(drain) *drain;
	typeof(lock) *lock;
	typeof(unlock) *unlock;
	typeof(drain_merged) *drain_merged;
	typeof(destroy) *destroy;
	typeof(write_parts) *write_parts;
	typeof(peek) *peek;
	typeof(length) *length;
	typeof(consume) *consume;
	typeof(wait_for) *wait;
} ks_glue_recorder = {
	create, capacity, write_one, write_timed, read_one, drain, lock, unlock, drain_merged,
	destroy, write_parts, peek, length, consume, wait_for,
};
