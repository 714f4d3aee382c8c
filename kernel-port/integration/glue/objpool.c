// SPDX-License-Identifier: GPL-2.0 OR MIT
/* objpool's interface, on a kslots freelist. */

#include <linux/export.h>
#include <linux/kprobes.h>
#include <linux/objpool.h>
#include <linux/slab.h>

#include <kslots/counter.h>
#include <kslots/freelist.h>

DEFINE_KS_COUNTER(pool_made);
DEFINE_KS_COUNTER(pool_refused);
DEFINE_KS_COUNTER(pool_freed);
DEFINE_KS_COUNTER(pool_gets);
DEFINE_KS_COUNTER(pool_misses);
DEFINE_KS_COUNTER(pool_puts);
DEFINE_KS_COUNTER(pool_drops);

/* Callers keep state in an object while it is free, so the node lies before it. */
struct objpool_item {
	struct ks_freelist_node node;
	unsigned long object[];
};

struct objpool_store {
	struct ks_freelist list;
	/* One for each object that has not retired, and one until objpool_fini(). */
	refcount_t unretired;
	objpool_init_obj_cb prepare;
	objpool_fini_cb done;
	void *owner;
};

static __always_inline void *objpool_object(struct ks_freelist_node *node)
{
	return container_of(node, struct objpool_item, node)->object;
}

static int objpool_prepare(struct ks_freelist_node *node, u32 index, void *context)
{
	struct objpool_store *store = context;

	return store->prepare ? store->prepare(objpool_object(node), store->owner) : 0;
}

/**
 * objpool_init() - make a pool, with every object free
 * @head: the pool
 * @count: how many objects
 * @size: the bytes in each. An object is aligned as a long is.
 * @gfp: how to allocate
 * @owner: passed to both callbacks
 * @prepare: optional; called for each zeroed object, and may fail the call
 * @done: optional; called once the objects are freed, and may free @head
 *
 * Return: 0; -EINVAL for a count or size out of range; -ENOMEM; or @prepare's error.
 */
int objpool_init(struct objpool_head *head, int count, int size, gfp_t gfp, void *owner,
		 objpool_init_obj_cb prepare, objpool_fini_cb done)
{
	struct ks_freelist_objects objects = {
		.size = sizeof(struct objpool_item) + size,
		.align = __alignof__(struct objpool_item),
		.node_offset = offsetof(struct objpool_item, node),
		.init = objpool_prepare,
	};
	struct objpool_store *store;
	int err;

	if (count < 1 || count > OBJPOOL_NR_OBJECT_MAX ||
	    size < 1 || size > OBJPOOL_OBJECT_SIZE_MAX)
		return -EINVAL;
	*head = (struct objpool_head){};
	store = kzalloc_obj(*store, gfp);
	if (!store) {
		ks_count(pool_refused, 1);
		return -ENOMEM;
	}
	refcount_set(&store->unretired, count + 1);
	store->prepare = prepare;
	store->done = done;
	store->owner = owner;
	objects.context = store;
	err = ks_freelist_init_inline(&store->list, count, &objects, gfp);
	if (err) {
		kfree(store);
		ks_count(pool_refused, 1);
		return err == -EOVERFLOW ? -ENOMEM : err;
	}
	*head = (struct objpool_head){ .store = store, .nr_objs = count, .context = owner };
	ks_count(pool_made, 1);
	return 0;
}
EXPORT_SYMBOL_GPL(objpool_init);

/**
 * objpool_pop() - borrow an object
 * @head: the pool
 *
 * Context: Any.
 * Return: the object, or NULL if all were out at once.
 */
notrace void *objpool_pop(struct objpool_head *head)
{
	struct ks_freelist_node *node = ks_freelist_get(&head->store->list);

	if (unlikely(!node)) {
		ks_count(pool_misses, 1);
		return NULL;
	}
	ks_count(pool_gets, 1);
	return objpool_object(node);
}
EXPORT_SYMBOL_GPL(objpool_pop);
NOKPROBE_SYMBOL(objpool_pop);

/**
 * objpool_push() - give an object back
 * @object: what objpool_pop() gave
 * @head: the pool, on which objpool_fini() has not begun
 *
 * Context: Any.
 * Return: 0, or after a warning the error of ks_freelist_put().
 */
notrace int objpool_push(void *object, struct objpool_head *head)
{
	struct objpool_item *item = object - offsetof(struct objpool_item, object);
	int err = ks_freelist_put(&head->store->list, &item->node);

	if (!WARN_ON_ONCE(err))
		ks_count(pool_puts, 1);
	return err;
}
EXPORT_SYMBOL_GPL(objpool_push);
NOKPROBE_SYMBOL(objpool_push);

/**
 * objpool_free() - free a pool now, whoever still has its objects
 * @head: the pool, which nothing uses any more
 */
void objpool_free(struct objpool_head *head)
{
	struct objpool_store *store = head->store;

	if (!store)
		return;
	ks_freelist_force_destroy(&store->list, NULL, NULL);
	head->store = NULL;
	if (store->done)
		store->done(head, store->owner);
	kfree(store);
	ks_count(pool_freed, 1);
}
EXPORT_SYMBOL_GPL(objpool_free);

static bool objpool_retire(struct objpool_head *head, int count)
{
	bool last = refcount_sub_and_test(count, &head->store->unretired);

	if (last)
		objpool_free(head);
	return last;
}

/**
 * objpool_drop() - retire a borrowed object, in place of pushing it
 * @object: what objpool_pop() gave
 * @head: the pool, before, during or after objpool_fini()
 *
 * Return: 0 if that freed the pool; -EAGAIN if not yet; -EINVAL for a NULL.
 */
int objpool_drop(void *object, struct objpool_head *head)
{
	if (!object || !head)
		return -EINVAL;
	ks_count(pool_drops, 1);
	return objpool_retire(head, 1) ? 0 : -EAGAIN;
}
EXPORT_SYMBOL_GPL(objpool_drop);

/**
 * objpool_fini() - retire the free objects, and free the pool once the rest are dropped
 * @head: the pool, on which no pop or push is under way or will be
 */
void objpool_fini(struct objpool_head *head)
{
	int retired = 0;

	while (ks_freelist_get(&head->store->list))
		retired++;
	objpool_retire(head, retired + 1);
}
EXPORT_SYMBOL_GPL(objpool_fini);
