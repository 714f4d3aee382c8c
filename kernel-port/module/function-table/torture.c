// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Traced calls from every context, while links come and go and the table grows and shrinks. */

#include <kslots/function_table_links.h>
#include <linux/random.h>

#include "harness/torture.h"
#include "suite.h"

/* The first have a link throughout. All have one at times. */
#define STEADY 16
#define FUNCTIONS 512

struct shared {
	struct ks_dispatcher dispatcher;
	unsigned long addresses[FUNCTIONS];
	u64 cookies[FUNCTIONS];
	struct ks_link steady;
	/* Guards the next two. */
	struct mutex lock;
	struct ks_link *passing;
	unsigned int attaches;
};

/* What the handlers saw of one call. */
struct seen {
	u64 cookie;
	int steady, open, wrong;
};

static void steady_entry(struct ks_link *link, const struct ks_hit *hit)
{
	struct seen *seen = hit->args;

	seen->steady++;
	seen->wrong += hit->cookie != seen->cookie;
}

static void transient_entry(struct ks_link *link, const struct ks_hit *hit)
{
	struct seen *seen = hit->args;

	seen->open++;
	seen->wrong += hit->cookie != seen->cookie;
}

static void transient_exit(struct ks_link *link, const struct ks_hit *hit, u64 result)
{
	struct seen *seen = hit->args;

	seen->open--;
}

/* A call that still had the link would now skip its exit. */
static void transient_release(struct ks_link *link)
{
	kfree_sensitive(link);
}

static bool toggle(struct shared *s)
{
	struct ks_link *link = s->passing;

	if (link) {
		s->passing = NULL;
		ks_dispatcher_detach(&s->dispatcher, link);
		return true;
	}
	link = kzalloc(sizeof(*link), GFP_KERNEL);
	if (!link)
		return false;
	link->entry = transient_entry;
	link->exit = transient_exit;
	link->release = transient_release;
	if (ks_dispatcher_attach(&s->dispatcher, link, s->addresses, s->cookies, FUNCTIONS)) {
		kfree(link);
		return false;
	}
	s->passing = link;
	s->attaches++;
	return true;
}

static void step(struct ks_actor *actor)
{
	u32 number = ks_actor_random(actor, ks_actor_random(actor, 2) ? STEADY : FUNCTIONS);
	struct seen seen = { .cookie = number };
	struct shared *s = actor->data;
	struct ks_call call;

	ks_op_begin(actor);
	ks_call_enter(&s->dispatcher, &call, s->addresses[number], &seen);
	ks_op_end(actor);
	/* The traced function itself attaches and detaches, and so sleeps. */
	if (actor->context == KS_TASK && !ks_actor_random(actor, 4096) && mutex_trylock(&s->lock)) {
		ks_actor_expect(actor, toggle(s), "an attach failed");
		mutex_unlock(&s->lock);
	}
	ks_op_begin(actor);
	ks_call_exit(&s->dispatcher, &call, &seen, 0);
	ks_op_end(actor);
	ks_actor_expect(actor, seen.steady == (number < STEADY), "a steady link was missed");
	ks_actor_expect(actor, !seen.wrong, "a handler got another function's cookie");
	ks_actor_expect(actor, !seen.open, "a call did not leave as it entered");
}

static void calls_are_whole_while_links_come_and_go(struct ks_test *t)
{
	static const struct ks_torture torture = { .step = step };
	struct shared *s = kvzalloc(sizeof(*s), GFP_KERNEL);
	unsigned int i;

	if (!KS_EXPECT(t, s && !ks_dispatcher_init(&s->dispatcher, get_random_u64())))
		goto free;
	for (i = 0; i < FUNCTIONS; i++) {
		s->addresses[i] = ks_test_address(i);
		s->cookies[i] = i;
	}
	mutex_init(&s->lock);
	s->steady.entry = steady_entry;
	if (KS_EXPECT(t, !ks_dispatcher_attach(&s->dispatcher, &s->steady, s->addresses,
					       s->cookies, STEADY))) {
		if (ks_torture_run(t, &torture, s))
			KS_EXPECT(t, s->attaches > 0);
		ks_note(t, "attaches=%u", s->attaches);
		if (s->passing)
			toggle(s);
		ks_dispatcher_detach(&s->dispatcher, &s->steady);
	}
	ks_dispatcher_destroy(&s->dispatcher);
free:
	kvfree(s);
}

const struct ks_case ks_function_table_tortures[] = {
	KS_CASE(calls_are_whole_while_links_come_and_go),
	KS_FAIL_ALLOC_CASE(ks_function_table_fail_alloc),
	{}
};
