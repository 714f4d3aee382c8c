/* SPDX-License-Identifier: MIT OR Apache-2.0 */
/*
 * The freelist's workloads, which src/freelist/c.rs calls. Whoever includes this has defined
 * struct pool, struct object with a value, create(), destroy(), get() and put(). With
 * POOL_HAS_CACHE it has also defined attach() and detach(), for what each thread keeps to itself.
 * With POOL_HAS_BATCHES it has defined get_batch() and put_batch(), for BATCH objects.
 */
#ifndef POOL_HAS_CACHE
static void *attach(struct pool *pool)
{
	return NULL;
}

static void detach(struct pool *pool, void *cache)
{
}
#endif

#define IN_FLIGHT 256

/* A ring from one thread to another. Each end keeps a copy of the other's place, as rtrb does. */
struct channel {
	unsigned long sent;
	char sent_padding[PADDING - sizeof(long)];
	unsigned long received;
	char received_padding[PADDING - sizeof(long)];
	struct object *objects[IN_FLIGHT];
};

/* Tries again on failure, because some peers report a false empty. */
INLINE struct object *get_and_write(struct pool *pool, void *cache, unsigned long stamp)
{
	struct object *object;

	do {
		object = get(pool, cache);
	} while (__builtin_expect(!object, 0));
	object->value = stamp;
	/* Without an atomic operation between them, a get and its put would cancel out. */
	return opaque(object);
}

#ifndef POOL_HAS_BATCHES
INLINE void get_batch(struct pool *pool, void *cache, struct object **objects)
{
	for (int i = 0; i < BATCH; i++) {
		do {
			objects[i] = get(pool, cache);
		} while (__builtin_expect(!objects[i], 0));
	}
}

INLINE void put_batch(struct pool *pool, void *cache, struct object **objects)
{
	for (int i = 0; i < BATCH; i++)
		put(pool, cache, objects[i]);
}
#endif

static void get_and_put(struct pool *pool, void *cache, unsigned long count)
{
	for (unsigned long stamp = 0; stamp < count; stamp++)
		put(pool, cache, get_and_write(pool, cache, stamp));
}

static void hold(struct pool *pool, void *cache, unsigned long held, unsigned long rounds)
{
	struct object *objects[held];

	for (unsigned long stamp = 0; stamp < rounds; stamp++) {
		for (unsigned long i = 0; i < held; i++)
			objects[i] = get_and_write(pool, cache, stamp);
		for (unsigned long i = held; i--;)
			put(pool, cache, objects[i]);
	}
}

/* Returns whether every get failed. */
static bool poll_empty(struct pool *pool, void *cache, unsigned long count)
{
	while (count--) {
		if (get(opaque(pool), cache))
			return false;
	}
	return true;
}

/* The harness's spin_until(): returns @place once it is no longer @stale. */
unsigned long ks_bench_await_change(const unsigned long *place, unsigned long stale);

static void getter(struct pool *pool, void *cache, struct channel *channel, unsigned long count)
{
	for (unsigned long sent = 0, received = 0; sent < count; sent++) {
		if (received + IN_FLIGHT == sent)
			received = ks_bench_await_change(&channel->received, received);
		channel->objects[sent % IN_FLIGHT] = get_and_write(pool, cache, sent);
		__atomic_store_n(&channel->sent, sent + 1, __ATOMIC_RELEASE);
	}
}

static void putter(struct pool *pool, void *cache, struct channel *channel, unsigned long count)
{
	for (unsigned long sent = 0, received = 0; received < count; received++) {
		struct object *object;

		if (sent == received)
			sent = ks_bench_await_change(&channel->sent, sent);
		object = channel->objects[received % IN_FLIGHT];
		__atomic_store_n(&channel->received, received + 1, __ATOMIC_RELEASE);
		put(pool, cache, object);
	}
}

static void batch_getter(struct pool *pool, void *cache, struct channel *channel,
			 unsigned long rounds)
{
	for (unsigned long sent = 0, received = 0; sent < rounds * BATCH; sent += BATCH) {
		struct object **objects = &channel->objects[sent % IN_FLIGHT];

		if (received + IN_FLIGHT == sent)
			received = ks_bench_await_change(&channel->received, received);
		get_batch(pool, cache, objects);
		for (int i = 0; i < BATCH; i++)
			objects[i]->value = sent;
		__atomic_store_n(&channel->sent, sent + BATCH, __ATOMIC_RELEASE);
	}
}

static void batch_putter(struct pool *pool, void *cache, struct channel *channel,
			 unsigned long rounds)
{
	for (unsigned long sent = 0, received = 0; received < rounds * BATCH; received += BATCH) {
		if (sent == received)
			sent = ks_bench_await_change(&channel->sent, sent);
		put_batch(pool, cache, &channel->objects[received % IN_FLIGHT]);
		__atomic_store_n(&channel->received, received + BATCH, __ATOMIC_RELEASE);
	}
}

static const struct pool_calls {
	typeof(create) *create;
	typeof(destroy) *destroy;
	typeof(attach) *attach;
	typeof(detach) *detach;
	typeof(get) *get;
	typeof(put) *put;
	typeof(get_and_put) *get_and_put;
	typeof(hold) *hold;
	typeof(poll_empty) *poll_empty;
	typeof(getter) *getter;
	typeof(putter) *putter;
	typeof(batch_getter) *batch_getter;
	typeof(batch_putter) *batch_putter;
} pool_calls = {
	create, destroy, attach, detach, get, put, get_and_put, hold, poll_empty, getter, putter,
	batch_getter, batch_putter,
};
