/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A per-CPU cache: instruction hash to the slot that last held it.
 * Internal: include <kslots/xol.h>.
 *
 * A shortcut spares a hit the choice of a set and the scan of its ways, whose
 * branches no predictor can learn. It is a hint: a wrong one costs that scan.
 */
#ifndef _KSLOTS_XOL_SHORTCUTS_H
#define _KSLOTS_XOL_SHORTCUTS_H

#include "xol_set.h"

/* Four for each way, so that hot instructions seldom share one. */
#define __KS_XOL_SHORTCUTS_PER_SET	32
#define __KS_XOL_FEWEST_SHORTCUTS	64

/* A CPU's shortcuts lead only to records of its own that have a cell. */
struct __ks_xol_shortcuts {
	struct __ks_xol_record ***tables;
	u32 cpus;	/* those that have slots: the first ones */
	u32 shift;	/* from a hash to its place in a table */
};

static inline void __ks_xol_shortcuts_free(struct __ks_xol_shortcuts *shortcuts)
{
	while (shortcuts->cpus)
		kvfree(shortcuts->tables[--shortcuts->cpus]);
	kvfree(shortcuts->tables);
	shortcuts->tables = NULL;
}

/* For @sets shards a CPU. After an error too, the caller frees them. */
static inline int __ks_xol_shortcuts_init(struct __ks_xol_shortcuts *shortcuts,
					  const struct __ks_shards *shards, u32 sets, gfp_t gfp)
{
	u32 cpu, at, len = __KS_XOL_FEWEST_SHORTCUTS;
	u32 cpus = DIV_ROUND_UP(min(shards->count, shards->capacity), sets);
	struct __ks_xol_record **table, *first;

	while (len < sets * __KS_XOL_SHORTCUTS_PER_SET)
		len *= 2;
	shortcuts->shift = 64 - __ffs(len);
	shortcuts->tables = __ks_shards_alloc(cpus * sizeof(table), gfp, NUMA_NO_NODE);
	if (!shortcuts->tables)
		return -ENOMEM;
	for (cpu = 0; cpu < cpus; cpu++) {
		/* kmalloc() aligns a power of two, so no other CPU's data shares its lines. */
		table = __ks_shards_alloc(len * sizeof(*table), gfp, __ks_numa_node(cpu));
		if (!table)
			return -ENOMEM;
		first = __ks_xol_set_record(__ks_xol_directory(shards, cpu * sets), 0);
		for (at = 0; at < len; at++)
			table[at] = first;
		shortcuts->tables[shortcuts->cpus++] = table;
	}
	return 0;
}

/* Takes the way that the shortcut leads to, if that is free and seems to hold the bytes. */
static __always_inline struct __ks_xol_record *
__ks_xol_shortcut_take(const struct __ks_xol_shortcuts *shortcuts, u32 cpu, u64 hint)
{
	struct __ks_xol_record *record;

	if (unlikely(cpu >= shortcuts->cpus))
		return NULL;
	record = READ_ONCE(shortcuts->tables[cpu][hint >> shortcuts->shift]);
	if (unlikely(READ_ONCE(record->hint) != hint))
		return NULL;
	return __ks_shards_take_cell(record->cell, &record->node) ? record : NULL;
}

/* @record is one of @cpu's, and has a cell. */
static __always_inline void __ks_xol_shortcut_point(struct __ks_xol_shortcuts *shortcuts, u32 cpu,
						    u64 hint, struct __ks_xol_record *record)
{
	WRITE_ONCE(shortcuts->tables[cpu][hint >> shortcuts->shift], record);
}

#endif /* _KSLOTS_XOL_SHORTCUTS_H */
