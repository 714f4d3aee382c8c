/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Building a freelist. Include <kslots/freelist.h>. */
#ifndef _KSLOTS_FREELIST_INIT_H
#define _KSLOTS_FREELIST_INIT_H

#ifndef _KSLOTS_FREELIST_H
#error "include <kslots/freelist.h>"
#endif

#include <linux/align.h>
#include <linux/cache.h>
#include <linux/cpumask.h>
#include <linux/errno.h>
#include <linux/limits.h>
#include <linux/log2.h>
#include <linux/minmax.h>
#include <linux/overflow.h>

/*
 * The most inline objects for each CPU that get cache lines of their own. In a
 * small share they are the likeliest to move, and would then share lines with
 * another CPU's.
 */
#define __KS_FREELIST_SMALL_SHARE 32

/* Releases the objects, in the order of adding, and frees the shards. */
static inline void __ks_freelist_free(struct ks_freelist *fl, ks_freelist_release_fn release,
				      void *context, bool may_sleep)
{
	u32 index;

	for (index = 0; release && index < fl->added; index++) {
		release(__ks_shards_node(&fl->shards, index), context);
		__ks_maybe_resched(may_sleep, index);
	}
	__ks_shards_free(&fl->shards);
	fl->added = 0;
	fl->teardown.collected = 0;
}

/* With room for inline objects of this @size, which may be 0. */
static inline int
__ks_freelist_init(struct ks_freelist *fl, u32 capacity, size_t size, size_t align, gfp_t gfp)
{
	struct __ks_shards_plan plan = { .capacity = capacity, .size = size, .align = align };

	*fl = (struct ks_freelist){};
	return __ks_shards_init(&fl->shards, &plan, gfp);
}

/**
 * ks_freelist_init - make an empty list, for objects that the caller owns
 * @fl: the list
 * @capacity: how many objects ks_freelist_try_add() will take; 0 is allowed
 * @gfp: how to allocate. Short of GFP_KERNEL, 16 bytes for each object must fit
 *	in one kmalloc(), and so must each CPU's inline objects.
 *
 * Context: Any that @gfp allows.
 * Return: 0; -E2BIG past KS_MAX_OBJECTS or KS_MAX_CPUS; -ENOMEM. After an error
 * nothing is allocated, and destroying @fl is harmless.
 */
static inline __must_check int ks_freelist_init(struct ks_freelist *fl, u32 capacity, gfp_t gfp)
{
	return __ks_freelist_init(fl, capacity, 0, 1, gfp);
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
	u32 index, cpu;
	int err;

	*fl = (struct ks_freelist){};
	if (!is_power_of_2(objects->align) ||
	    !IS_ALIGNED(objects->node_offset, __alignof__(*node)) ||
	    size_add(objects->node_offset, sizeof(*node)) > objects->size)
		return -EINVAL;
	if (objects->size > INT_MAX)
		return -EOVERFLOW;
	if (capacity <= __KS_FREELIST_SMALL_SHARE * nr_cpu_ids)
		pitch = ALIGN(pitch, SMP_CACHE_BYTES);
	err = __ks_freelist_init(fl, capacity, pitch, align, gfp);
	if (err)
		return err;
	for (index = 0; index < capacity; index++) {
		cpu = index % fl->shards.count;
		node = __ks_shards_room(&fl->shards, cpu, align) +
		       index / fl->shards.count * pitch + objects->node_offset;
		err = objects->init ? objects->init(node, index, objects->context) : 0;
		if (err) {
			__ks_freelist_free(fl, objects->release, objects->context,
					   __ks_gfp_sleeps(gfp));
			return err;
		}
		__ks_shards_add(&fl->shards, cpu, node, index);
		fl->added++;
		__ks_maybe_resched(__ks_gfp_sleeps(gfp), index);
	}
	return 0;
}

#endif /* _KSLOTS_FREELIST_INIT_H */
