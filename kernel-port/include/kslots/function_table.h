/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A map from a function's address to its metadata, read on every traced call.
 *
 * Contexts: lookups work in any, NMIs and ftrace callbacks included. Writers sleep.
 * The entries are the caller's. kslots' docs/function-table.md has the contract:
 * what a lookup finds, and what each call costs.
 *
 * A reader must be inside a section that synchronize_rcu() waits for: under
 * rcu_read_lock(), or with preemption off while RCU is watching. An ftrace
 * callback therefore needs FTRACE_OPS_FL_RCU. Free an entry that has left the
 * table only after such a grace period.
 */
#ifndef _KSLOTS_FUNCTION_TABLE_H
#define _KSLOTS_FUNCTION_TABLE_H

#include "function_table_writer.h"

/* Leaves the lock alone. */
static inline __must_check int __ks_ft_init(struct ks_function_table *table, bool has_directs,
					    u64 seed)
{
	struct __ks_ft_generation *g;

	g = __ks_ft_new(__KS_FT_MIN_CAPACITY, __KS_FT_MIN_CAPACITY, has_directs, seed);
	RCU_INIT_POINTER(table->generation, g);
	table->count = 0;
	table->shrink_below = 0;
	table->published_count = 0;
	table->retired = NULL;
	table->retired_bytes = 0;
	return g ? 0 : -ENOMEM;
}

/**
 * ks_function_table_init() - make an empty table
 * @table: the table
 * @seed: the hash's first seed, such as get_random_u64(). Whoever knows it and
 *	chooses the addresses can make inserts slow, but not lookups.
 *
 * It is a macro, so that each place that uses it has its own lockdep class.
 *
 * Context: May sleep.
 * Return: 0, or -ENOMEM, after which destroying @table is harmless.
 */
#define ks_function_table_init(table, seed) ({		\
	struct ks_function_table *__ks_table = (table);	\
							\
	mutex_init(&__ks_table->lock);			\
	__ks_ft_init(__ks_table, false, seed);		\
})

/**
 * typedef ks_function_table_release_fn - tears down one entry, once
 * @function: the entry
 * @context: the caller's
 */
typedef void (*ks_function_table_release_fn)(struct ks_function *function, void *context);

/**
 * ks_function_table_destroy() - free a table that no reader or writer can reach
 * @table: the table
 * @release: if not NULL, called for each entry that is left
 * @context: for @release
 *
 * Context: May sleep. No callback into the module is left queued, so it needs no rcu_barrier().
 */
static inline void ks_function_table_destroy(struct ks_function_table *table,
					     ks_function_table_release_fn release, void *context)
{
	struct __ks_ft_generation *g = rcu_dereference_protected(table->generation, true);
	u32 index;
	int slot;

	if (!g)
		return;
	for (index = 0; release && index < g->indices; index++) {
		cond_resched();
		slot = __ks_ft_slot_at(g, index);
		if (slot >= 0)
			release(__ks_ft_value_in(g, slot), context);
	}
	RCU_INIT_POINTER(table->generation, NULL);
	kvfree(g);
	__ks_ft_free_retired(__ks_ft_take_retired(table));
	mutex_destroy(&table->lock);
}

static __always_inline struct __ks_ft_generation *__ks_ft_read(struct ks_function_table *table)
{
	/* ORDER generation: pairs with __ks_ft_rebuild(), so the slots are visible. */
	return rcu_dereference_raw(table->generation);
}

/**
 * ks_function_table_lookup() - find a function by its address
 * @table: the table
 * @address: any value
 *
 * Like rcu_dereference(), it orders only what is reached through the entry. Two
 * lookups may see two replacements out of order, unless smp_rmb() parts them.
 *
 * Context: Any, inside an RCU read-side section.
 * Return: The entry, or NULL.
 */
static __always_inline struct ks_function *
ks_function_table_lookup(struct ks_function_table *table, unsigned long address)
{
	return __ks_ft_lookup(__ks_ft_read(table), address);
}

/**
 * ks_function_table_lookup_index() - find a function by its stable index
 * @table: the table
 * @index: any value
 * @address: the function's address. A removed function's index goes to another
 *	in time, and this keeps a caller with a stale index from getting that one.
 *
 * Context: Any, inside an RCU read-side section.
 * Return: The entry with this index and address, or NULL.
 */
static __always_inline struct ks_function *
ks_function_table_lookup_index(struct ks_function_table *table, u32 index, unsigned long address)
{
	const struct __ks_ft_slot *slot = __ks_ft_lookup_index(__ks_ft_read(table), index);

	return likely(slot && slot->address == address) ? __ks_ft_value(slot) : NULL;
}

/**
 * ks_function_table_next() - iterate, in the order of the indices
 * @table: the table
 * @cursor: 0 at first
 *
 * A function that is present throughout comes exactly once, even if the caller
 * leaves its read-side section between calls.
 *
 * Context: Any, inside an RCU read-side section.
 * Return: The next entry, or NULL at the end.
 */
static __always_inline struct ks_function *
ks_function_table_next(struct ks_function_table *table, u32 *cursor)
{
	struct __ks_ft_generation *g = __ks_ft_read(table);
	const struct __ks_ft_slot *slot = NULL;

	while (!slot && *cursor < g->indices)
		slot = __ks_ft_lookup_index(g, (*cursor)++);
	return slot ? __ks_ft_value(slot) : NULL;
}

/**
 * ks_function_table_insert() - add all these functions, or none
 * @table: the table
 * @functions: the entries, each with its address set. They get their indices.
 * @count: how many
 *
 * Readers may see part of a batch that is succeeding, here and below.
 *
 * Context: May sleep, and wait for a grace period.
 * Return: 0; -EINVAL for the address 0; -ENOTUNIQ if one comes twice; -EEXIST if
 * one is present; -E2BIG past %KS_MAX_OBJECTS; or -ENOMEM.
 */
static inline __must_check int ks_function_table_insert(struct ks_function_table *table,
							struct ks_function **functions,
							size_t count)
{
	return __ks_ft_write(table, functions, count, __KS_FT_ABSENT);
}

/**
 * ks_function_table_replace() - give all these functions new entries, or none
 * @table: the table
 * @functions: the new entries. On success the array holds the old ones.
 * @count: how many
 *
 * A lookup finds the old entry or the new, and the index stays. An entry that
 * replaces itself is both, and must not be freed.
 *
 * Context: May sleep, and wait for a grace period.
 * Return: 0; -ENOENT if an address is absent; or -EINVAL, -ENOTUNIQ or -E2BIG.
 */
static inline __must_check int ks_function_table_replace(struct ks_function_table *table,
							 struct ks_function **functions,
							 size_t count)
{
	return __ks_ft_write(table, functions, count, __KS_FT_PRESENT);
}

/**
 * ks_function_table_remove() - remove all these functions, or none
 * @table: the table
 * @addresses: the functions
 * @count: how many
 * @removed: if not NULL, gets their entries
 *
 * Context: May sleep, and wait for a grace period. It needs no memory.
 * Return: 0; -ENOENT if an address is absent; or -EINVAL or -ENOTUNIQ.
 */
static inline __must_check int
ks_function_table_remove(struct ks_function_table *table, const unsigned long *addresses,
			 size_t count, struct ks_function **removed)
{
	struct ks_function *function;
	int slot, err = 0;
	size_t i = 0;

	mutex_lock(&table->lock);
	while (!err && i < count) {
		slot = __ks_ft_stage_one(__ks_ft_current(table), addresses[i], __KS_FT_PRESENT);
		err = min(slot, 0);
		i += !err;
	}
	while (err && i--) {
		cond_resched();
		__ks_ft_unclaim(__ks_ft_current(table), addresses[i]);
	}
	for (i = 0; !err && i < count; i++) {
		function = __ks_ft_remove_one(table, addresses[i]);
		if (removed)
			removed[i] = function;
	}
	if (!err)
		__ks_ft_finish_write(table);
	mutex_unlock(&table->lock);
	return err;
}

/**
 * ks_function_table_synchronize() - wait for a grace period, and free old copies of the table
 * @table: the table
 *
 * Writers do this by themselves, once 4 MiB is waiting.
 *
 * Context: Sleeps.
 */
static inline void ks_function_table_synchronize(struct ks_function_table *table)
{
	mutex_lock(&table->lock);
	__ks_ft_unlock_and_synchronize(table);
}

/**
 * ks_function_table_count() - how many functions there were when the last write ended
 * @table: the table
 *
 * Context: Any.
 * Return: The count.
 */
static __always_inline u32 ks_function_table_count(const struct ks_function_table *table)
{
	return READ_ONCE(table->published_count);
}

#endif /* _KSLOTS_FUNCTION_TABLE_H */
