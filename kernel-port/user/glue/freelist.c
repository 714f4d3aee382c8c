// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The freelist header behind a table of functions, which src/freelist.rs mirrors. */
#include <kslots/freelist.h>

struct object {
	u64 value;
	struct ks_freelist_node node;
};

static struct object *object_of(struct ks_freelist_node *node)
{
	return ks_freelist_entry(node, struct object, node);
}

static int number(struct ks_freelist_node *node, u32 index, void *context)
{
	object_of(node)->value = index;
	return 0;
}

static int create(struct ks_freelist **list, u32 capacity, bool full)
{
	struct ks_freelist *fl = kmalloc(sizeof(*fl), GFP_KERNEL);
	int err;

	if (!fl)
		return -ENOMEM;
	if (full)
		err = ks_freelist_init_inline(fl, capacity,
					      KS_FREELIST_OBJECTS(struct object, node,
								  .init = number),
					      GFP_KERNEL);
	else
		err = ks_freelist_init(fl, capacity, GFP_KERNEL);
	if (err)
		kfree(fl);
	else
		*list = fl;
	return err;
}

static int try_add(struct ks_freelist *fl, u64 value)
{
	struct object *object = kmalloc_nolock(sizeof(*object), 0, NUMA_NO_NODE);
	int err;

	if (!object)
		return -ENOMEM;
	object->value = value;
	err = ks_freelist_try_add(fl, &object->node);
	if (err)
		kfree_nolock(object);
	return err;
}

static struct object *get(struct ks_freelist *fl)
{
	return object_of(ks_freelist_get(fl));
}

static u32 get_batch(struct ks_freelist *fl, void **objects, u32 count)
{
	u32 i, got = ks_freelist_get_batch(fl, (struct ks_freelist_node **)objects, count);

	for (i = 0; i < got; i++)
		objects[i] = object_of(objects[i]);
	return got;
}

static int put(struct ks_freelist *fl, struct object *object)
{
	return ks_freelist_put(fl, &object->node);
}

static u64 replace(struct object *object, u64 value)
{
	u64 old = object->value;

	object->value = value;
	return old;
}

static u32 free_estimate(struct ks_freelist *fl)
{
	return ks_freelist_free_estimate(fl);
}

static u64 misses(struct ks_freelist *fl)
{
	return ks_freelist_misses(fl);
}

static void free_object(struct ks_freelist_node *node, void *context)
{
	kfree(object_of(node));
}

static void destroy(struct ks_freelist *fl, bool full)
{
	ks_freelist_destroy(fl, full ? NULL : free_object, NULL);
	kfree(fl);
}

static void free_list(void *fl)
{
	kfree(fl);
}

static void destroy_async(struct ks_freelist *fl, bool full)
{
	ks_freelist_destroy_async(fl, system_wq, full ? NULL : free_object, free_list, fl);
}

const struct {
	typeof(create) *create;
	typeof(try_add) *try_add;
	typeof(get) *get;
	typeof(get_batch) *get_batch;
	typeof(put) *put;
	typeof(replace) *replace;
	typeof(free_estimate) *free_estimate;
	typeof(misses) *misses;
	typeof(destroy) *destroy;
	typeof(destroy_async) *destroy_async;
} ks_glue_freelist = {
	create, try_add, get, get_batch, put, replace, free_estimate, misses, destroy,
	destroy_async,
};
