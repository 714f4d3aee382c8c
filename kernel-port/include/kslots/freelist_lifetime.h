/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Building and destroying a freelist. Include <kslots/freelist.h>. */
#ifndef _KSLOTS_FREELIST_LIFETIME_H
#define _KSLOTS_FREELIST_LIFETIME_H

#ifndef _KSLOTS_FREELIST_H
#error "include <kslots/freelist.h>"
#endif

/* The longest that teardown waits between two looks for the last objects. */
#define __KS_FREELIST_MAX_POLL_MS	128

static inline bool __ks_freelist_gfp_sleeps(gfp_t gfp)
{
	return (gfp & GFP_KERNEL) == GFP_KERNEL;
}

/* Lets others run now and then, in a loop that may have millions of objects to visit. */
static inline void __ks_freelist_breathe(const struct ks_freelist *fl, u32 visited)
{
	if (fl->may_sleep && visited % 1024 == 1023)
		cond_resched();
}

/* Zeroed memory, which may be vmalloc'ed only if @gfp allows that. */
static inline void *__ks_freelist_alloc(size_t size, gfp_t gfp, int numa_node)
{
	if (__ks_freelist_gfp_sleeps(gfp))
		return kvzalloc_node(size, gfp, numa_node);
	return kzalloc_node(size, gfp | __GFP_NOWARN, numa_node);
}

static inline int __ks_freelist_numa_node(u32 cpu)
{
	return cpu_possible(cpu) ? cpu_to_node(cpu) : NUMA_NO_NODE;
}

/* Releases the objects, in the order of adding, and frees the strides. */
static inline void
__ks_freelist_free(struct ks_freelist *fl, ks_freelist_release_fn release, void *context)
{
	u32 index, cpu;

	for (index = 0; release && index < fl->added; index++) {
		release(__ks_stride_node(fl->strides[index % fl->cpus], index / fl->cpus), context);
		__ks_freelist_breathe(fl, index);
	}
	for (cpu = 0; cpu < fl->cpus; cpu++)
		kvfree(fl->strides[cpu]->allocation);
	kvfree(fl->strides);
	fl->strides = NULL;
	fl->cpus = 0;
	fl->capacity = 0;
	fl->added = 0;
}

/*
 * Gives each slot @size bytes, aligned to @align. Each CPU gets @per_cpu strides
 * in a row, and each stride is followed by @annex zeroes, which are the caller's.
 */
static inline int __ks_freelist_lay_out(struct ks_freelist *fl, u32 capacity, size_t size,
					size_t align, u32 per_cpu, size_t annex, gfp_t gfp)
{
	u32 cpu, slot, slots, cpus = nr_cpu_ids * per_cpu;
	struct __ks_stride *stride;
	void *allocation;
	size_t header, bytes;

	*fl = (struct ks_freelist){};
	if (capacity > KS_MAX_OBJECTS || cpus > KS_MAX_CPUS)
		return -E2BIG;
	if (align > INT_MAX / 4)
		return -EOVERFLOW;
	align = max_t(size_t, align, SMP_CACHE_BYTES);
	header = ALIGN(sizeof(*stride) + annex, align);
	/* Past INT_MAX, kvmalloc() warns and refuses. */
	if (size_mul((capacity + cpus - 1) / cpus, size) > INT_MAX - header - 2 * align)
		return -EOVERFLOW;

	fl->strides = __ks_freelist_alloc(cpus * sizeof(*fl->strides), gfp, NUMA_NO_NODE);
	if (!fl->strides)
		return -ENOMEM;
	for (cpu = 0; cpu < cpus; cpu++) {
		slots = capacity / cpus + (cpu < capacity % cpus);
		/* kmalloc() aligns only some sizes, so take enough to align by hand. */
		bytes = header + ALIGN(slots * size, align) + align - 1;
		allocation = __ks_freelist_alloc(bytes, gfp,
						 __ks_freelist_numa_node(cpu / per_cpu));
		if (!allocation) {
			__ks_freelist_free(fl, NULL, NULL);
			return -ENOMEM;
		}
		stride = PTR_ALIGN(allocation, align);
		for (slot = 0; slot < __KS_HOME_CELLS; slot++)
			stride->cells[slot] = __KS_FIRST_CELL;
		stride->first = __KS_FIRST_HEAD;
		stride->second = __KS_FIRST_HEAD;
		stride->nodes = (void *)stride + header;
		stride->allocation = allocation;
		stride->cpu = cpu;
		stride->ticket = __ks_home_ticket(cpu, 0, 0);
		stride->slots = slots;
		/* Starting at the next CPU spreads the thieves out. */
		stride->lucky = cpu + 1;
		fl->strides[fl->cpus++] = stride;
	}
	fl->capacity = capacity;
	fl->slots = fl->strides[0]->slots;
	return 0;
}

/**
 * ks_freelist_init - make an empty list, for objects that the caller owns
 * @fl: the list
 * @capacity: how many objects ks_freelist_try_add() will take; 0 is allowed
 * @gfp: how to allocate. Short of GFP_KERNEL, a stride must fit in kmalloc().
 *
 * Context: Any that @gfp allows.
 * Return: 0; -E2BIG past KS_MAX_OBJECTS or KS_MAX_CPUS; -ENOMEM. After an error
 * nothing is allocated, and destroying @fl is harmless.
 */
static inline __must_check int ks_freelist_init(struct ks_freelist *fl, u32 capacity, gfp_t gfp)
{
	return __ks_freelist_lay_out(fl, capacity, sizeof(void *), __alignof__(void *), 1, 0, gfp);
}

/**
 * struct ks_freelist_objects - the inline objects of a list
 * @size: an object's size
 * @align: its alignment: a power of two
 * @node_offset: where its &struct ks_freelist_node is
 * @init: optional; prepares zeroed object number @index, and returns 0 or a
 *	negative error
 * @release: optional; undoes @init for the earlier objects if a later one fails
 * @context: passed to both
 *
 * KS_FREELIST_OBJECTS() fills in the first three.
 */
struct ks_freelist_objects {
	size_t size;
	size_t align;
	size_t node_offset;
	ks_freelist_init_fn init;
	ks_freelist_release_fn release;
	void *context;
};

/**
 * KS_FREELIST_OBJECTS - describe inline objects by their type
 * @type: the objects' type
 * @member: the name of its &struct ks_freelist_node
 * @...: further initializers, such as ".init = fn"
 *
 * Return: a pointer to a &struct ks_freelist_objects, valid in the enclosing block.
 */
#define KS_FREELIST_OBJECTS(type, member, ...)		\
	(&(const struct ks_freelist_objects){		\
		.size = sizeof(type),			\
		.align = __alignof__(type),		\
		.node_offset = offsetof(type, member),	\
		__VA_ARGS__				\
	})

/**
 * ks_freelist_init_inline - make a full list, which holds its objects itself
 * @fl: the list
 * @capacity: how many objects; 0 is allowed
 * @objects: what they are
 * @gfp: as for ks_freelist_init()
 *
 * Context: Any that @gfp allows.
 * Return: as for ks_freelist_init(), or: -EINVAL if the alignment is not a power
 * of two or the node does not fit, aligned, in the object; -EOVERFLOW if one
 * CPU's objects would reach 2 GiB; or the error of @objects->init.
 */
static inline __must_check int
ks_freelist_init_inline(struct ks_freelist *fl, u32 capacity,
			const struct ks_freelist_objects *objects, gfp_t gfp)
{
	size_t align = max_t(size_t, objects->align, __alignof__(struct ks_freelist_node));
	size_t pitch = ALIGN(objects->size, align);
	struct ks_freelist_node *node;
	struct __ks_stride *stride;
	u32 index, cpu;
	int err;

	*fl = (struct ks_freelist){};
	if (!is_power_of_2(objects->align) ||
	    !IS_ALIGNED(objects->node_offset, __alignof__(*node)) ||
	    size_add(objects->node_offset, sizeof(*node)) > objects->size)
		return -EINVAL;
	if (objects->size > INT_MAX)
		return -EOVERFLOW;
	err = __ks_freelist_lay_out(fl, capacity, pitch, align, 1, 0, gfp);
	if (err)
		return err;
	fl->may_sleep = __ks_freelist_gfp_sleeps(gfp);
	for (cpu = 0; cpu < fl->cpus; cpu++) {
		fl->strides[cpu]->nodes += objects->node_offset;
		fl->strides[cpu]->pitch = pitch;
	}
	for (index = 0; index < capacity; index++) {
		stride = fl->strides[index % fl->cpus];
		node = __ks_stride_node(stride, index / fl->cpus);
		err = objects->init ? objects->init(node, index, objects->context) : 0;
		if (err) {
			__ks_freelist_free(fl, objects->release, objects->context);
			return err;
		}
		__ks_stride_admit(stride, index / fl->cpus, node);
		fl->added++;
		__ks_freelist_breathe(fl, index);
	}
	fl->may_sleep = false;
	return 0;
}

/**
 * ks_freelist_try_destroy - destroy a list if all its objects are back
 * @fl: the list. From the first call on, only ks_freelist_put() and, one at a
 *	time, the destroy calls may use it.
 * @release: optional; called once for each object, and may free one that the
 *	caller owns
 * @context: passed to @release
 *
 * Collects the objects that are back. None is released until all are, because
 * a put that is under way may still look at another object's node.
 *
 * Context: Any in which kvfree() and @release may be called.
 * Return: true if @fl is destroyed; false if some object is still out.
 */
static inline __must_check bool
ks_freelist_try_destroy(struct ks_freelist *fl, ks_freelist_release_fn release, void *context)
{
	struct ks_freelist_node *node;
	u64 seen = 0;
	u32 cpu;

	for (cpu = 0; cpu < __ks_freelist_stocked(fl); cpu++) {
		while ((node = __ks_stride_take(fl->strides[cpu], fl->slots, &seen))) {
			/* No ticket: a double put must not count the object twice. */
			WRITE_ONCE(node->word, 0);
			__ks_freelist_breathe(fl, fl->collected++);
		}
	}
	if (fl->collected < fl->added)
		return false;
	__ks_freelist_free(fl, release, context);
	return true;
}

/**
 * ks_freelist_destroy - destroy a list, sleeping until its objects are back
 * @fl: as for ks_freelist_try_destroy()
 * @release: likewise
 * @context: likewise
 *
 * It polls, because a put signals nothing: that keeps a put to one store.
 *
 * Context: Process context. May sleep.
 */
static inline void
ks_freelist_destroy(struct ks_freelist *fl, ks_freelist_release_fn release, void *context)
{
	unsigned int ms = 1;

	fl->may_sleep = true;
	while (!ks_freelist_try_destroy(fl, release, context)) {
		msleep(ms);
		ms = min_t(unsigned int, 2 * ms, __KS_FREELIST_MAX_POLL_MS);
	}
}

static inline void __ks_freelist_destroy_work(struct work_struct *work)
{
	struct ks_freelist *fl = container_of(to_delayed_work(work), struct ks_freelist, work);
	ks_freelist_done_fn done = fl->done;
	void *context = fl->context;

	if (!ks_freelist_try_destroy(fl, fl->release, context)) {
		fl->delay = min(2 * fl->delay + 1, msecs_to_jiffies(__KS_FREELIST_MAX_POLL_MS));
		queue_delayed_work(fl->queue, &fl->work, fl->delay);
	} else if (done) {
		done(context);
	}
}

/**
 * ks_freelist_destroy_async - destroy a list once its objects are back
 * @fl: as for ks_freelist_try_destroy(). It must stay valid until @done, and
 *	no other destroy call may follow.
 * @queue: the workqueue that collects the objects and runs the callbacks
 * @release: as for ks_freelist_try_destroy()
 * @done: optional; called last, and may free the memory that holds @fl
 * @context: passed to both callbacks
 *
 * The work's code is in the caller's module. Before that unloads, wait for
 * @done, and then flush or destroy @queue.
 *
 * Context: Any but NMI.
 */
static inline void
ks_freelist_destroy_async(struct ks_freelist *fl, struct workqueue_struct *queue,
			  ks_freelist_release_fn release, ks_freelist_done_fn done, void *context)
{
	fl->release = release;
	fl->done = done;
	fl->context = context;
	fl->queue = queue;
	fl->may_sleep = true;
	INIT_DELAYED_WORK(&fl->work, __ks_freelist_destroy_work);
	queue_delayed_work(queue, &fl->work, 0);
}

#endif /* _KSLOTS_FREELIST_LIFETIME_H */
