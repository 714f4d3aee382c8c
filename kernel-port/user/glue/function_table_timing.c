// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The benchmark's loops, in C so that dispatch is inlined as it would be in a trampoline. */
#include <kslots/function_table_links.h>

#if defined(__x86_64__) && __has_attribute(__indirect_branch__) && !defined(__CET__)
#define RETPOLINES __attribute__((__indirect_branch__("thunk")))
const bool ks_timing_has_retpolines = true;
#else
#define RETPOLINES
const bool ks_timing_has_retpolines;
#endif

enum way { BY_ADDRESS, BY_INDEX, DEDICATED };

struct timing {
	struct ks_dispatcher dispatcher;
	struct ks_link link;
	struct ks_link __rcu *dedicated;
};

static void on_entry(struct ks_link *link, const struct ks_hit *hit)
{
}

static void on_exit(struct ks_link *link, const struct ks_hit *hit, u64 result)
{
}

static noinline u64 function(void)
{
	barrier();
	return 0;
}

struct timing *ks_timing_create(const unsigned long *addresses, size_t count, bool with_exit)
{
	struct timing *t = kzalloc(sizeof(*t), GFP_KERNEL);

	BUG_ON(!t || ks_dispatcher_init(&t->dispatcher, (unsigned long)t));
	t->link.entry = on_entry;
	t->link.exit = with_exit ? on_exit : NULL;
	t->dedicated = &t->link;
	BUG_ON(ks_dispatcher_attach(&t->dispatcher, &t->link, addresses, NULL, count));
	return t;
}

void ks_timing_destroy(struct timing *t)
{
	ks_dispatcher_detach(&t->dispatcher, &t->link);
	ks_dispatcher_destroy(&t->dispatcher);
	kfree(t);
}

/* One function and one link, with the same recursion flag and pin. */
static __always_inline void call_dedicated(struct timing *t, unsigned long address)
{
	struct ks_hit hit = { .address = address };
	struct ks_link *link;
	bool *busy, was;
	u64 result;

	preempt_disable_notrace();
	busy = __ks_ft_busy_flag(t->dispatcher.cpus);
	BUG_ON(__ks_ft_set_busy(busy, true));
	link = rcu_dereference_raw(t->dedicated);
	if (link->pins)
		__ks_ft_count(link->pins, 1);
	link->entry(link, &hit);
	__ks_ft_set_busy(busy, false);
	preempt_enable_notrace();
	result = function();
	if (!link->pins)
		return;
	preempt_disable_notrace();
	busy = __ks_ft_busy_flag(t->dispatcher.cpus);
	was = __ks_ft_set_busy(busy, true);
	link->exit(link, &hit, result);
	__ks_ft_count(link->pins, -1);
	__ks_ft_set_busy(busy, was);
	preempt_enable_notrace();
}

static __always_inline void repeat(struct timing *t, enum way route, const unsigned long *hot,
				   u64 count)
{
	struct ks_dispatcher *d = &t->dispatcher;
	int index = ks_dispatcher_index(d, *hot);
	struct ks_call call;
	bool skip;

	BUG_ON(index < 0);
	while (count--) {
		unsigned long address = READ_ONCE(*hot);

		if (route == DEDICATED) {
			call_dedicated(t, address);
			continue;
		}
		skip = route == BY_INDEX ? ks_call_enter_index(d, &call, index, address, NULL) :
					   ks_call_enter(d, &call, address, NULL);
		ks_call_exit(d, &call, NULL, skip ? call.result : function());
	}
}

static __always_inline void run(struct timing *t, enum way route, const unsigned long *hot,
				u64 count)
{
	if (route == BY_ADDRESS)
		repeat(t, BY_ADDRESS, hot, count);
	else if (route == BY_INDEX)
		repeat(t, BY_INDEX, hot, count);
	else
		repeat(t, DEDICATED, hot, count);
}

void ks_timing_run(struct timing *t, enum way route, const unsigned long *hot, u64 count)
{
	run(t, route, hot, count);
}

RETPOLINES void ks_timing_run_retpolines(struct timing *t, enum way route,
					 const unsigned long *hot, u64 count)
{
	run(t, route, hot, count);
}
