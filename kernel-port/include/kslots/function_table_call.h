/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The dispatch that a global trampoline makes on every call, and what it reads.
 * Include <kslots/function_table_links.h>, not this.
 *
 * Contexts: entering and leaving a call work in any where RCU is watching, NMIs
 * included, so an ftrace callback needs FTRACE_OPS_FL_RCU.
 * kslots' docs/function-table.md has the contract: which handlers run, and when.
 */
#ifndef _KSLOTS_FUNCTION_TABLE_CALL_H
#define _KSLOTS_FUNCTION_TABLE_CALL_H

#include <linux/container_of.h>

#include "function_table.h"
#include "function_table_cpu.h"

/* The most links on one function. A call keeps three words for each. */
#define KS_MAX_LINKS	16

/**
 * struct ks_hit - what a handler is told of a call
 * @address: the function's address
 * @cookie: what the link was given for this function
 * @args: what the caller passed
 * @data: a word that this link's handlers share during this call. It starts as 0.
 */
struct ks_hit {
	unsigned long address;
	u64 cookie;
	void *args;
	u64 *data;
};

/**
 * struct ks_link - handlers, to embed in their state
 * @entry: runs before the function
 * @modify_return: runs after every link's @entry. If it returns true, its result
 *	is the call's, and the function and later handlers of this kind are skipped.
 * @exit: runs after the function, with the call's result
 * @release: runs once the link is detached and no call is under it, and may free
 *	it. It may sleep, and attach or detach other links.
 *
 * Each may be NULL. The first three run with preemption off.
 */
struct ks_link {
	void (*entry)(struct ks_link *link, const struct ks_hit *hit);
	bool (*modify_return)(struct ks_link *link, const struct ks_hit *hit, u64 *result);
	void (*exit)(struct ks_link *link, const struct ks_hit *hit, u64 result);
	void (*release)(struct ks_link *link);
	/* private: */
	/* Counts the calls in flight. NULL with only @entry, which RCU protects. */
	unsigned long __percpu *pins;
	unsigned long *addresses;
	u32 count;
	struct ks_link *next;
};

/* One link on one function. Detaching clears it in place, and so needs no memory. */
struct __ks_ft_hook {
	struct ks_link *link;
	u64 cookie;
};

struct __ks_ft_chain {
	struct __ks_ft_retired retired;
	struct ks_function function;
	/* The entry handler of the only link, if that has no other. */
	void (*sole_entry)(struct ks_link *link, const struct ks_hit *hit);
	u32 count;
	struct __ks_ft_hook hooks[];
};

/* A link that a call entered under, and will leave under. */
struct __ks_ft_pin {
	struct ks_link *link;
	u64 cookie, data;
};

/**
 * struct ks_call - one call in flight, kept by the caller from entry to exit
 * @result: the call's result, if entering returned true
 */
struct ks_call {
	u64 result;
	/* private: */
	unsigned long address;
	u32 count;
	struct __ks_ft_pin pinned[KS_MAX_LINKS];
};

/**
 * struct ks_dispatcher - the links of all functions
 *
 * Every field is private.
 */
struct ks_dispatcher {
	/* private: */
	struct __ks_ft_cpu __percpu *cpus;
	struct ks_function_table table;
	/* Links past their grace period that calls still pin. Under the table's lock. */
	struct ks_link *detached;
};

static __always_inline struct __ks_ft_chain *__ks_ft_chain(struct ks_function *function)
{
	return function ? container_of(function, struct __ks_ft_chain, function) : NULL;
}

/**
 * ks_dispatcher_index() - the index for ks_call_enter_index()
 * @d: the dispatcher
 * @address: a function, which keeps its index while it has any link
 *
 * Context: Any where RCU is watching.
 * Return: The index, or -ENOENT.
 */
static __always_inline int ks_dispatcher_index(struct ks_dispatcher *d, unsigned long address)
{
	struct ks_function *function;
	int index;

	preempt_disable_notrace();
	function = ks_function_table_lookup(&d->table, address);
	index = function ? (int)function->index : -ENOENT;
	preempt_enable_notrace();
	return index;
}

/**
 * ks_dispatcher_missed() - how many calls were not traced because a handler made them
 * @d: the dispatcher
 *
 * Return: The count.
 */
static inline unsigned long ks_dispatcher_missed(struct ks_dispatcher *d)
{
	return __ks_ft_sum(&d->cpus->missed);
}

/* Given a constant @count of 1, here and on exit, the loops fold away. */
static __always_inline bool __ks_ft_run(struct __ks_ft_hook *hooks, u32 count,
					struct ks_call *call, unsigned long address, void *args)
{
	struct ks_hit *hit = &(struct ks_hit){ .address = address, .args = args };
	struct ks_link *link;
	u32 i, pinned = 0;

	call->address = address;
	for (i = 0; i < count; i++) {
		link = READ_ONCE(hooks[i].link);
		if (unlikely(!link))
			continue;
		hit->cookie = hooks[i].cookie;
		/* A link with no pins only borrows the next place. */
		hit->data = &call->pinned[pinned].data;
		*hit->data = 0;
		if (link->pins) {
			__ks_ft_count(link->pins, 1);
			call->pinned[pinned].link = link;
			call->pinned[pinned++].cookie = hit->cookie;
		}
		if (link->entry)
			link->entry(link, hit);
	}
	call->count = pinned;
	for (i = 0; i < pinned; i++) {
		link = call->pinned[i].link;
		if (!link->modify_return)
			continue;
		hit->cookie = call->pinned[i].cookie;
		hit->data = &call->pinned[i].data;
		if (link->modify_return(link, hit, &call->result))
			return true;
	}
	return false;
}

static __always_inline void __ks_ft_leave(struct ks_call *call, u32 count, struct ks_hit *hit,
					  u64 result)
{
	struct ks_link *link;
	u32 i;

	for (i = 0; i < count; i++) {
		link = call->pinned[i].link;
		hit->cookie = call->pinned[i].cookie;
		hit->data = &call->pinned[i].data;
		if (link->exit)
			link->exit(link, hit, result);
		__ks_ft_count(link->pins, -1);
	}
}

/* Runs the only link's entry handler, if that is all there is to run. */
static __always_inline bool __ks_ft_run_sole_entry(struct __ks_ft_chain *chain,
						   unsigned long address, void *args)
{
	typeof(chain->sole_entry) entry = READ_ONCE(chain->sole_entry);
	struct __ks_ft_hook *hook = chain->hooks;

	if (unlikely(!entry))
		return false;
	entry(hook->link, &(struct ks_hit){ address, hook->cookie, args, &(u64){ 0 } });
	return true;
}

/* With no @index, by address. */
static __always_inline struct ks_function *
__ks_ft_find_traced(struct ks_dispatcher *d, const u32 *index, unsigned long address)
{
	struct ks_function *function;

	if (!index)
		return ks_function_table_lookup(&d->table, address);
	function = __ks_ft_lookup_direct(__ks_ft_read(&d->table), *index);
	return likely(function && function->address == address) ? function : NULL;
}

static __always_inline bool __ks_ft_enter(struct ks_dispatcher *d, struct ks_call *call,
					  const u32 *index, unsigned long address, void *args)
{
	struct __ks_ft_chain *chain;
	struct ks_function *function;
	bool *busy, modified = false;

	preempt_disable_notrace();
	/* First, since a retpoline waits for these loads and not for the flag's. */
	function = __ks_ft_find_traced(d, index, address);
	chain = __ks_ft_chain(function);
	busy = __ks_ft_busy_flag(d->cpus);
	call->count = 0;
	if (unlikely(__ks_ft_set_busy(busy, true))) {
		__ks_ft_count(&d->cpus->missed, 1);
	} else {
		if (likely(function) && !__ks_ft_run_sole_entry(chain, address, args))
			modified = likely(chain->count == 1) ?
				   __ks_ft_run(chain->hooks, 1, call, address, args) :
				   __ks_ft_run(chain->hooks, chain->count, call, address, args);
		__ks_ft_clear_busy(busy);
	}
	preempt_enable_notrace();
	return modified;
}

/**
 * ks_call_enter() - run a function's entry and modify-return handlers
 * @d: the dispatcher
 * @call: need not be initialized. Pass it to ks_call_exit(), whatever this returns.
 * @address: the function
 * @args: for the handlers
 *
 * A call that a handler makes is not traced, and counts as missed. One from an
 * interrupt that strikes a handler is traced.
 *
 * Context: Any where RCU is watching. The function itself may then sleep and migrate.
 * Return: True if the function is to be skipped, with &ks_call.result as its result.
 */
static __always_inline bool ks_call_enter(struct ks_dispatcher *d, struct ks_call *call,
					  unsigned long address, void *args)
{
	return __ks_ft_enter(d, call, NULL, address, args);
}

/**
 * ks_call_enter_index() - like ks_call_enter(), with no hashing
 * @d: the dispatcher
 * @call: see ks_call_enter()
 * @index: from ks_dispatcher_index(). With a stale one, no handler runs.
 * @address: the function
 * @args: for the handlers
 *
 * Return: See ks_call_enter().
 */
static __always_inline bool ks_call_enter_index(struct ks_dispatcher *d, struct ks_call *call,
						u32 index, unsigned long address, void *args)
{
	return __ks_ft_enter(d, call, &index, address, args);
}

/**
 * ks_call_exit() - run the exit handlers of the links that a call entered under
 * @d: the dispatcher
 * @call: what entering filled in
 * @args: for the handlers
 * @result: the call's result
 *
 * Context: Any where RCU is watching, on any CPU.
 */
static __always_inline void ks_call_exit(struct ks_dispatcher *d, struct ks_call *call, void *args,
					 u64 result)
{
	struct ks_hit hit;
	bool *busy, was;

	if (likely(!call->count))
		return;
	hit.address = call->address;
	hit.args = args;
	preempt_disable_notrace();
	busy = __ks_ft_busy_flag(d->cpus);
	was = __ks_ft_set_busy(busy, true);
	if (likely(call->count == 1))
		__ks_ft_leave(call, 1, &hit, result);
	else
		__ks_ft_leave(call, call->count, &hit, result);
	__ks_ft_set_busy(busy, was);
	preempt_enable_notrace();
}

#endif /* _KSLOTS_FUNCTION_TABLE_CALL_H */
