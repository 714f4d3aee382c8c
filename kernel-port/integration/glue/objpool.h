/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A bounded pool of equal objects, kept in a kslots freelist.
 *
 * Pop and push work in any context, NMI included, and mask nothing. A pop fails
 * only if every object was out at once. lib/objpool.c describes each call.
 */
#ifndef _LINUX_OBJPOOL_H
#define _LINUX_OBJPOOL_H

#include <linux/refcount.h>
#include <linux/types.h>

#define OBJPOOL_NR_OBJECT_MAX 0x1000000
#define OBJPOOL_OBJECT_SIZE_MAX 0x10000

struct objpool_store;

/**
 * struct objpool_head - a pool
 * @store: private; NULL unless the pool has objects
 * @nr_objs: how many objects it was made with
 * @context: the owner that it was made with
 */
struct objpool_head {
	struct objpool_store *store;
	int nr_objs;
	void *context;
};

typedef int (*objpool_init_obj_cb)(void *object, void *owner);
typedef int (*objpool_fini_cb)(struct objpool_head *head, void *owner);

int objpool_init(struct objpool_head *head, int count, int size, gfp_t gfp, void *owner,
		 objpool_init_obj_cb prepare, objpool_fini_cb done);
void *objpool_pop(struct objpool_head *head);
int objpool_push(void *object, struct objpool_head *head);
int objpool_drop(void *object, struct objpool_head *head);
void objpool_fini(struct objpool_head *head);
void objpool_free(struct objpool_head *head);

#endif /* _LINUX_OBJPOOL_H */
