// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Grace periods in user space. */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include <shim/base.h>
#include <shim/backend.h>

struct callback {
	void (*fn)(void *argument);
	void *argument;
	struct callback *next;
};

__thread struct shim_reader shim_reader;
u64 shim_epoch = 1;

static __thread struct callback *callbacks;

/* Guards the list of readers, and is held through a grace period. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct shim_reader *readers;
static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_key_t at_exit;

static void unlist_reader(void *reader)
{
	struct shim_reader **place = &readers;

	if (callbacks)
		shim_synchronize_rcu();
	pthread_mutex_lock(&lock);
	while (*place != reader)
		place = &(*place)->next;
	*place = shim_reader.next;
	shim_reader.listed = false;
	pthread_mutex_unlock(&lock);
}

static void create_key(void)
{
	if (pthread_key_create(&at_exit, unlist_reader))
		shim_fail("no key for RCU");
}

void shim_list_reader(void)
{
	pthread_once(&once, create_key);
	pthread_setspecific(at_exit, &shim_reader);
	pthread_mutex_lock(&lock);
	shim_reader.next = readers;
	shim_reader.listed = true;
	readers = &shim_reader;
	pthread_mutex_unlock(&lock);
}

static void wait_for(struct shim_reader *reader, u64 epoch)
{
	unsigned int turns = 0;
	u64 word;

	while ((word = shim_load(&reader->word, SHIM_ACQUIRE)) && (word ^ epoch) > SHIM_RCU_DEPTH) {
		if (++turns > 1000)
			usleep(50);
	}
}

void shim_synchronize_rcu(void)
{
	struct callback *next, *ready = callbacks;
	struct shim_reader *reader;

	callbacks = NULL;
	pthread_mutex_lock(&lock);
	shim_heavy_barrier();
	shim_store(&shim_epoch, shim_epoch + SHIM_RCU_DEPTH + 1, SHIM_RELAXED);
	for (reader = readers; reader; reader = reader->next)
		wait_for(reader, shim_epoch);
	pthread_mutex_unlock(&lock);
	for (; ready; ready = next) {
		next = ready->next;
		ready->fn(ready->argument);
		free(ready);
	}
}

void shim_call_rcu(void (*fn)(void *), void *argument)
{
	struct callback *callback = malloc(sizeof(*callback));

	if (!callback)
		shim_fail("no memory for an RCU callback");
	if (!shim_reader.listed)
		shim_list_reader();
	*callback = (struct callback){ fn, argument, callbacks };
	callbacks = callback;
}

/* A reader may have read the phase long ago, so both counts must be seen at 0. */
void shim_synchronize_srcu(struct shim_srcu *domain)
{
	u32 phase;

	shim_lock(&domain->lock);
	shim_fence(SHIM_FULL);
	phase = domain->phase;
	while (shim_load(&domain->readers[!phase], SHIM_ACQUIRE))
		usleep(50);
	shim_store(&domain->phase, !phase, SHIM_RELAXED);
	while (shim_load(&domain->readers[phase], SHIM_ACQUIRE))
		usleep(50);
	shim_fence(SHIM_FULL);
	shim_unlock(&domain->lock);
}
