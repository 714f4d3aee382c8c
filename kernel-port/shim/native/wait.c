// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Wait queues in user space: one list of sleepers, oldest first. A queue's word counts its own. */
#define _GNU_SOURCE
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include <shim/base.h>
#include <shim/backend.h>

/* The real <linux/futex.h> would include the stand-ins. */
#define FUTEX_WAIT_PRIVATE	128
#define FUTEX_WAKE_PRIVATE	129

struct sleeper {
	struct sleeper *next;
	u32 *queue;
	bool exclusive;
	enum shim_sleep state;
	u32 asleep;
};

static u32 lock;
static struct sleeper *sleepers;
static __thread struct sleeper self;

/* The link that points at @sleeper, or else the list's last. */
static struct sleeper **link_to(const struct sleeper *sleeper)
{
	struct sleeper **link = &sleepers;

	while (*link && *link != sleeper)
		link = &(*link)->next;
	return link;
}

static void take_off(struct sleeper **link)
{
	struct sleeper *sleeper = *link;

	*link = sleeper->next;
	shim_rmw(ADD, sleeper->queue, -1, SHIM_RELAXED);
	shim_store(&sleeper->asleep, 0, SHIM_RELEASE);
}

void shim_enqueue(u32 *queue, bool exclusive, enum shim_sleep state)
{
	shim_lock(&lock);
	if (!*link_to(&self)) {
		self = (struct sleeper){ .queue = queue, .exclusive = exclusive, .asleep = 1 };
		*link_to(NULL) = &self;
		shim_rmw(ADD, queue, 1, SHIM_RELAXED);
	}
	self.state = state;
	shim_unlock(&lock);
	shim_fence(SHIM_FULL);
}

void shim_dequeue(u32 *queue)
{
	shim_lock(&lock);
	if (*link_to(&self))
		take_off(link_to(&self));
	shim_unlock(&lock);
}

int shim_wake(u32 *queue, int exclusives, bool only_interruptible)
{
	struct sleeper *sleeper, **link = &sleepers;
	int woken = 0;

	shim_lock(&lock);
	while ((sleeper = *link)) {
		if (sleeper->queue != queue || (sleeper->exclusive && woken == exclusives) ||
		    (only_interruptible && sleeper->state != SHIM_INTERRUPTIBLE)) {
			link = &sleeper->next;
			continue;
		}
		woken += sleeper->exclusive;
		take_off(link);
		/* Its thread cannot end before it has had the lock, in shim_dequeue(). */
		syscall(SYS_futex, &sleeper->asleep, FUTEX_WAKE_PRIVATE, 1);
	}
	shim_unlock(&lock);
	return woken;
}

u64 shim_milliseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000ULL + now.tv_nsec / 1000000;
}

/* Returns the time left, as schedule_timeout() does. */
long shim_sleep(long ms)
{
	u64 start = shim_milliseconds();
	struct timespec limit;
	long left = ms;

	while (left > 0 && shim_load(&self.asleep, SHIM_ACQUIRE)) {
		limit = (struct timespec){ min(left / 1000, INT_MAX), left % 1000 * 1000000 };
		syscall(SYS_futex, &self.asleep, FUTEX_WAIT_PRIVATE, 1, &limit);
		if (ms != LONG_MAX)
			left = ms - (long)(shim_milliseconds() - start);
	}
	return max(left, 0L);
}
