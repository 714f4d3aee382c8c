// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Two holders write to an object and drop it, while a reader under RCU tries to take it. */
#include "lib/refcount.c"
#include <kslots/check.h>

static struct object {
	refcount_t users;
	int written[3];
} __rcu *published;
static struct object *held;
static int releases;

KS_SETUP()
{
	held = kzalloc(sizeof(*held), GFP_KERNEL);
	refcount_set(&held->users, 2);
	RCU_INIT_POINTER(published, held);
}

static void use_and_put(struct object *object, int user)
{
	object->written[user] = 1;
	if (!refcount_dec_and_test(&object->users))
		return;
	ks_assert(object->written[0] && object->written[1]);
	memset(object->written, 0, sizeof(object->written));
	releases++;
	RCU_INIT_POINTER(published, NULL);
	synchronize_rcu();
	kfree(object);
}

KS_THREAD(first, 0) { use_and_put(held, 0); }
KS_THREAD(second, 1) { use_and_put(held, 1); }

KS_THREAD(finder, 2)
{
	struct object *object;

	rcu_read_lock();
	object = rcu_dereference(published);
	if (object && !refcount_inc_not_zero(&object->users))
		object = NULL;
	rcu_read_unlock();
	if (object) {
		ks_reached("found");
		use_and_put(object, 2);
	}
}

KS_REQUIRE("found");
KS_FINALLY() { ks_assert(releases == 1); }
