/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Building and destroying an XOL allocator. Include <kslots/xol.h>. */
#ifndef _KSLOTS_XOL_LIFETIME_H
#define _KSLOTS_XOL_LIFETIME_H

#ifndef _KSLOTS_XOL_H
#error "include <kslots/xol.h>"
#endif

#include <linux/align.h>

#include "alloc.h"

/* The records in one allocation. */
#define __KS_XOL_CHUNK		8
/* The blocks of cache that the CPUs divide between them, however small their shares are. */
#define __KS_XOL_SPARE_BLOCKS	256

/*
 * The slots that a CPU starts with. They are neighbours, so that CPUs seldom write to
 * one page of code. For a CPU with none, @first says where its searches start.
 */
struct __ks_xol_share {
	u32 first;
	u32 len;
};

static inline struct __ks_xol_share __ks_xol_share_of(u32 cpu, u32 cpus, u32 slots)
{
	u32 each = slots / cpus, over = slots % cpus;

	return (struct __ks_xol_share){
		.first = each ? cpu * each + min(cpu, over) : cpu % slots,
		.len = each + (cpu < over),
	};
}

/* The blocks in a cache of this many entries. */
static inline u32 __ks_xol_blocks(u32 entries)
{
	return DIV_ROUND_UP(entries + sizeof(struct __ks_xol_cache) / sizeof(u32), __KS_XOL_BLOCK);
}

/* Sizes are whole cache lines, so that kmalloc() aligns them. Nothing but speed needs it to. */
static inline int
__ks_xol_caches_init(struct __ks_xol_caches *caches, u32 cpus, u32 slots, gfp_t gfp)
{
	/* Room to grow to several times a share, and for sparse entries: most are then at home. */
	u32 wanted = max_t(u32, __ks_xol_blocks(8 * (slots / cpus)), __KS_XOL_SPARE_BLOCKS / cpus);
	struct __ks_xol_cache *cache;
	struct __ks_xol_share share;
	u32 cpu;

	caches->pitch = min(wanted, __ks_xol_blocks(4 * slots)) * __KS_XOL_BLOCK * sizeof(u32);
	caches->len = min_t(u32, (caches->pitch - sizeof(*cache)) / sizeof(u32), __KS_XOL_WAYS);
	caches->first = __ks_zalloc(cpus * caches->pitch, gfp, NUMA_NO_NODE);
	if (!caches->first)
		return -ENOMEM;
	caches->cpus = cpus;
	for (cpu = 0; cpu < cpus; cpu++) {
		cache = __ks_xol_cache_of(caches, cpu);
		share = __ks_xol_share_of(cpu, cpus, slots);
		cache->credit = share.len;
		cache->cursor = share.first;
		cache->watched = (share.first + share.len) % slots;
		cache->watched_count = 1;
	}
	return 0;
}

/* Each chunk is on the NUMA node of the CPU that starts with its first slot. */
static inline int __ks_xol_records_init(struct ks_xol *xol, u32 slots, gfp_t gfp)
{
	size_t copy = xol->max_len > __KS_XOL_SHORT ? xol->max_len : 0;
	size_t pitch = ALIGN(sizeof(struct __ks_xol_record) + copy, SMP_CACHE_BYTES);
	struct __ks_xol_records *records = &xol->caches.records;
	struct __ks_xol_record *record = NULL;
	struct __ks_xol_share share;
	u32 number, cpu = 0;

	records->all = __ks_zalloc(slots * sizeof(*records->all), gfp, NUMA_NO_NODE);
	if (!records->all)
		return -ENOMEM;
	for (number = 0; number < slots; number++) {
		share = __ks_xol_share_of(cpu, xol->caches.cpus, slots);
		cpu += number == share.first + share.len;
		if (number % __KS_XOL_CHUNK)
			record = (void *)record + pitch;
		else
			record = __ks_zalloc(min_t(u32, slots - number, __KS_XOL_CHUNK) * pitch,
					     gfp, __ks_numa_node(cpu));
		if (!record)
			return -ENOMEM;
		record->label = __ks_xol_label(0, cpu);
		record->address = xol->first + (unsigned long)number * xol->slot_size;
		record->number = number;
		records->all[records->count++] = record;
		__ks_maybe_resched(__ks_gfp_sleeps(gfp), number);
	}
	return 0;
}

static inline void __ks_xol_free(struct ks_xol *xol, bool may_sleep)
{
	struct __ks_xol_records *records = &xol->caches.records;
	u32 number;

	for (number = 0; number < records->count; number += __KS_XOL_CHUNK) {
		kvfree(records->all[number]);
		__ks_maybe_resched(may_sleep, number / __KS_XOL_CHUNK);
	}
	kvfree(records->all);
	kvfree(xol->caches.first);
	kvfree(xol->waiters.modes);
	xol->caches = (struct __ks_xol_caches){};
	xol->waiters.modes = NULL;
	xol->max_len = 0;
	xol->slot_size = 0;
	xol->shifted_slots = 0;
}

/**
 * ks_xol_init - make an allocator, with every slot free and its content unknown
 * @xol: the allocator
 * @area: its memory. The description is copied.
 * @gfp: how to allocate
 *
 * Context: Any that @gfp allows.
 * Return: 0; -EINVAL if there is no write, the slot size is 0 or below the longest
 * instruction, no slot is left to lend, or the addresses wrap; -E2BIG past
 * KS_XOL_MAX_SLOT_SIZE, KS_MAX_OBJECTS or KS_MAX_CPUS; -ENOMEM.
 * After an error nothing is allocated, and destroying @xol is harmless.
 */
static inline __must_check int
ks_xol_init(struct ks_xol *xol, const struct ks_xol_area *area, gfp_t gfp)
{
	u32 slots, cpus = nr_cpu_ids;
	int err;

	memset(xol, 0, sizeof(*xol));
	__ks_xol_waiters_init(&xol->waiters);
	if (!area->write || !area->slot_size || area->size / area->slot_size <= area->reserved ||
	    area->base + area->size < area->base || area->max_len > area->slot_size)
		return -EINVAL;
	if (area->slot_size > KS_XOL_MAX_SLOT_SIZE || cpus > KS_MAX_CPUS ||
	    area->size / area->slot_size > KS_MAX_OBJECTS)
		return -E2BIG;
	slots = area->size / area->slot_size - area->reserved;
	xol->first = area->base + (unsigned long)area->reserved * area->slot_size;
	xol->max_len = area->max_len ?: area->slot_size;
	xol->slot_size = area->slot_size;
	xol->slot_shift = __ffs(area->slot_size);
	xol->shifted_slots = is_power_of_2(area->slot_size) ? slots : 0;
	atomic64_set(&xol->epoch, __KS_XOL_FIRST_EPOCH);
	xol->write = area->write;
	xol->context = area->context;
	xol->waiters.cpus = cpus;
	xol->waiters.modes = __ks_zalloc(ALIGN(cpus * sizeof(u32), SMP_CACHE_BYTES), gfp,
					 NUMA_NO_NODE);
	err = xol->waiters.modes ? __ks_xol_caches_init(&xol->caches, cpus, slots, gfp) : -ENOMEM;
	if (!err)
		err = __ks_xol_records_init(xol, slots, gfp);
	if (err)
		__ks_xol_free(xol, __ks_gfp_sleeps(gfp));
	return err;
}

/**
 * ks_xol_destroy - free an allocator, and forget any slot that is still held
 * @xol: the allocator. Every other call on it must have returned: a release
 *	looks for sleepers after it has freed its slot.
 *
 * Afterwards, acquires and releases give -EINVAL.
 *
 * Context: Process context.
 */
static inline void ks_xol_destroy(struct ks_xol *xol)
{
	__ks_xol_waiters_destroy(&xol->waiters);
	__ks_xol_free(xol, true);
}

#endif /* _KSLOTS_XOL_LIFETIME_H */
