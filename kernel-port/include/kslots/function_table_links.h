/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Tracing links: attaching handlers to many functions at once, and detaching them.
 * function_table_call.h, which this includes, has the link and runs its handlers.
 *
 * Contexts: everything here may sleep.
 *
 * Invariant (pinned): a link is released only after a grace period, and with no
 * call pinning it.
 */
#ifndef _KSLOTS_FUNCTION_TABLE_LINKS_H
#define _KSLOTS_FUNCTION_TABLE_LINKS_H

#include <linux/delay.h>
#include <linux/err.h>

#include "function_table_call.h"

static inline __must_check int __ks_ft_dispatcher_init(struct ks_dispatcher *d, u64 seed)
{
	int err = __ks_ft_init(&d->table, true, seed);

	d->detached = NULL;
	d->cpus = err ? NULL : alloc_percpu(struct __ks_ft_cpu);
	if (d->cpus)
		return 0;
	ks_function_table_destroy(&d->table, NULL, NULL);
	return -ENOMEM;
}

/**
 * ks_dispatcher_init() - make a dispatcher with no links
 * @d: the dispatcher
 * @seed: see ks_function_table_init()
 *
 * It is a macro, so that each place that uses it has its own lockdep class.
 *
 * Context: May sleep.
 * Return: 0, or -ENOMEM, after which destroying @d is harmless.
 */
#define ks_dispatcher_init(d, seed) ({			\
	struct ks_dispatcher *__ks_d = (d);		\
							\
	mutex_init(&__ks_d->table.lock);		\
	__ks_ft_dispatcher_init(__ks_d, seed);		\
})

/* A chain of the links in @old that are still attached, and then any @link. */
static inline struct __ks_ft_chain *__ks_ft_extend(struct __ks_ft_chain *old, struct ks_link *link,
						   unsigned long address, u64 cookie)
{
	struct __ks_ft_chain *chain;
	struct __ks_ft_hook kept[KS_MAX_LINKS];
	u32 i, count = 0;

	for (i = 0; old && i < old->count; i++) {
		kept[count].link = READ_ONCE(old->hooks[i].link);
		kept[count].cookie = old->hooks[i].cookie;
		count += !!kept[count].link;
	}
	if (link && count == KS_MAX_LINKS)
		return ERR_PTR(-EMLINK);
	if (link)
		kept[count++] = (struct __ks_ft_hook){ link, cookie };
	chain = kmalloc(struct_size(chain, hooks, count), GFP_KERNEL);
	if (!chain)
		return ERR_PTR(-ENOMEM);
	chain->function.address = address;
	chain->sole_entry = count == 1 && !kept[0].link->pins ? kept[0].link->entry : NULL;
	chain->count = count;
	memcpy(chain->hooks, kept, count * sizeof(*kept));
	return chain;
}

static inline void __ks_ft_retire(struct ks_dispatcher *d, struct ks_function *function)
{
	struct __ks_ft_chain *chain = __ks_ft_chain(function);

	if (chain)
		__ks_ft_defer_free(&d->table, chain, &chain->retired,
				   struct_size(chain, hooks, chain->count));
}

static inline int __ks_ft_hook_all(struct ks_dispatcher *d, struct ks_link *link,
				   const u64 *cookies, struct ks_function **batch)
{
	struct __ks_ft_chain *chain;
	int err = 0;
	u32 i, made;

	for (made = 0; made < link->count; made++) {
		cond_resched();
		chain = __ks_ft_chain(__ks_ft_get(&d->table, link->addresses[made]));
		chain = __ks_ft_extend(chain, link, link->addresses[made],
				       cookies ? cookies[made] : 0);
		if (IS_ERR(chain)) {
			err = PTR_ERR(chain);
			break;
		}
		batch[made] = &chain->function;
	}
	err = err ?: __ks_ft_put(&d->table, batch, made, __KS_FT_EITHER);
	for (i = 0; i < made; i++) {
		cond_resched();
		if (err)
			kfree(__ks_ft_chain(batch[i]));
		else
			__ks_ft_retire(d, batch[i]);
	}
	if (!err)
		__ks_ft_finish_write(&d->table);
	return err;
}

static inline void __ks_ft_free_link(struct ks_link *link)
{
	free_percpu(link->pins);
	kvfree(link->addresses);
}

/**
 * ks_dispatcher_attach() - attach a link to all these functions, or to none
 * @d: the dispatcher
 * @link: a link that is new or has been released, with its handlers set
 * @addresses: the functions, which are copied
 * @cookies: one for each, or NULL for zeroes
 * @count: how many
 *
 * On each function the link's handlers run after those attached before. After a
 * failure none has run, and &ks_link.release is not called.
 *
 * Context: May sleep, and wait for a grace period.
 * Return: 0; -EINVAL for the address 0; -ENOTUNIQ if one comes twice; -EMLINK if
 * one has %KS_MAX_LINKS links; -E2BIG past %KS_MAX_OBJECTS; or -ENOMEM.
 */
static inline __must_check int ks_dispatcher_attach(struct ks_dispatcher *d, struct ks_link *link,
						    const unsigned long *addresses,
						    const u64 *cookies, size_t count)
{
	bool outlasts_section = link->modify_return || link->exit;
	struct ks_function **batch;
	int err = -ENOMEM;

	if (count > KS_MAX_OBJECTS)
		return -E2BIG;
	link->count = count;
	link->pins = NULL;
	if (outlasts_section)
		link->pins = alloc_percpu(unsigned long);
	link->addresses = kvmalloc_array(count, sizeof(*addresses), GFP_KERNEL);
	batch = kvmalloc_array(count, sizeof(*batch), GFP_KERNEL);
	if (batch && link->addresses && (link->pins || !outlasts_section)) {
		memcpy(link->addresses, addresses, count * sizeof(*addresses));
		mutex_lock(&d->table.lock);
		err = __ks_ft_hook_all(d, link, cookies, batch);
		mutex_unlock(&d->table.lock);
	}
	kvfree(batch);
	if (err)
		__ks_ft_free_link(link);
	return err;
}

/* Drops the table's lock before it releases any link, since a release may detach another. */
static inline unsigned int __ks_ft_free_unpinned(struct ks_dispatcher *d)
{
	struct ks_link *link, *unpinned = NULL, **place = &d->detached;
	unsigned int pinned = 0;
	bool had_pins = false;

	while ((link = *place)) {
		cond_resched();
		/* Past its grace period its counters only fall, so the sum is never too low. */
		if (link->pins && __ks_ft_sum(link->pins)) {
			place = &link->next;
			pinned++;
			continue;
		}
		*place = link->next;
		link->next = unpinned;
		unpinned = link;
		had_pins |= !!link->pins;
	}
	/* The sections that dropped the pins must end too. That spares them a barrier. */
	if (had_pins)
		synchronize_rcu();
	mutex_unlock(&d->table.lock);
	while ((link = unpinned)) {
		cond_resched();
		unpinned = link->next;
		__ks_ft_free_link(link);
		if (link->release)
			link->release(link);
	}
	return pinned;
}

/* Drops a function's cleared hooks, if memory allows: a call is fastest with one hook. */
static inline void __ks_ft_compact(struct ks_dispatcher *d, unsigned long address)
{
	struct ks_function *function;
	struct __ks_ft_chain *chain;

	cond_resched();
	function = __ks_ft_get(&d->table, address);
	if (!function)
		return;
	chain = __ks_ft_extend(__ks_ft_chain(function), NULL, address, 0);
	if (IS_ERR(chain))
		return;
	function = &chain->function;
	/* One function that is present cannot be refused. */
	__ks_ft_put(&d->table, &function, 1, __KS_FT_PRESENT);
	__ks_ft_retire(d, function);
}

static inline void __ks_ft_unhook(struct ks_dispatcher *d, struct ks_link *link)
{
	struct __ks_ft_chain *chain;
	struct ks_link *hooked;
	u32 i, hook, others;

	for (i = 0; i < link->count; i++) {
		cond_resched();
		chain = __ks_ft_chain(__ks_ft_get(&d->table, link->addresses[i]));
		/* A chain with one hook goes as it is. */
		for (hook = 0, others = 0; chain->count > 1 && hook < chain->count; hook++) {
			hooked = READ_ONCE(chain->hooks[hook].link);
			if (hooked == link)
				WRITE_ONCE(chain->hooks[hook].link, NULL);
			else
				others += !!hooked;
		}
		if (!others)
			__ks_ft_retire(d, __ks_ft_remove_one(&d->table, link->addresses[i]));
	}
	for (i = 0; i < link->count; i++)
		__ks_ft_compact(d, link->addresses[i]);
}

/**
 * ks_dispatcher_detach_batch() - detach many links, as ks_dispatcher_detach() would
 * @d: the dispatcher
 * @links: different links that are attached to it
 * @count: how many
 *
 * Context: Waits for three grace periods at most, however many links there are.
 */
static inline void ks_dispatcher_detach_batch(struct ks_dispatcher *d,
					      struct ks_link *const *links, size_t count)
{
	size_t i;

	mutex_lock(&d->table.lock);
	for (i = 0; i < count; i++)
		__ks_ft_unhook(d, links[i]);
	__ks_ft_finish_write(&d->table);
	__ks_ft_unlock_and_synchronize(&d->table);
	mutex_lock(&d->table.lock);
	for (i = 0; i < count; i++) {
		links[i]->next = d->detached;
		d->detached = links[i];
	}
	__ks_ft_free_unpinned(d);
}

/**
 * ks_dispatcher_detach() - detach a link
 * @d: the dispatcher
 * @link: a link that is attached to it
 *
 * It cannot fail, and after it no call enters under the link. It does not wait
 * for the calls that did: each still runs &ks_link.exit. If there are none, the
 * link is released before this returns; otherwise by a later detach or reap.
 *
 * Context: Waits for grace periods.
 */
static inline void ks_dispatcher_detach(struct ks_dispatcher *d, struct ks_link *link)
{
	ks_dispatcher_detach_batch(d, &link, 1);
}

/**
 * ks_dispatcher_reap() - release each detached link whose calls have all left
 * @d: the dispatcher
 *
 * Context: May sleep, and wait for grace periods.
 * Return: How many detached links still have a call under them.
 */
static inline unsigned int ks_dispatcher_reap(struct ks_dispatcher *d)
{
	mutex_lock(&d->table.lock);
	return __ks_ft_free_unpinned(d);
}

/**
 * ks_dispatcher_destroy() - free a dispatcher
 * @d: one with every link detached, which no call is entering or will enter
 *
 * Context: Sleeps until every call under a link has left.
 */
static inline void ks_dispatcher_destroy(struct ks_dispatcher *d)
{
	if (!d->cpus)
		return;
	while (ks_dispatcher_reap(d))
		msleep(20);
	WARN_ON_ONCE(d->table.count);
	ks_function_table_destroy(&d->table, NULL, NULL);
	free_percpu(d->cpus);
	d->cpus = NULL;
}

#endif /* _KSLOTS_FUNCTION_TABLE_LINKS_H */
