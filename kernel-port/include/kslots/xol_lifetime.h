/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Building and destroying an XOL allocator. Include <kslots/xol.h>. */
#ifndef _KSLOTS_XOL_LIFETIME_H
#define _KSLOTS_XOL_LIFETIME_H

#ifndef _KSLOTS_XOL_H
#error "include <kslots/xol.h>"
#endif

/* Frees the slots of one set, which are those from @number on. Returns the next number. */
static inline u32 __ks_xol_stock(struct ks_xol *xol, u32 set, size_t pitch, u32 number, gfp_t gfp)
{
	u32 way, slots = __ks_shards_share(xol->shards.capacity, xol->shards.count, set);
	struct __ks_xol_directory *directory = __ks_xol_directory(&xol->shards, set);
	struct __ks_xol_record *record;

	directory->pitch = pitch;
	directory->cells = __ks_shards_cell(&xol->shards, set, 0);
	directory->ways = min_t(u32, slots, __KS_XOL_WAYS);
	directory->cpu = set / xol->per_cpu;
	for (way = 0; way < slots; way++, number++) {
		record = __ks_xol_set_record(directory, way);
		record->address = xol->first + (unsigned long)number * xol->slot_size;
		record->directory = directory;
		record->way = way;
		__ks_shards_add(&xol->shards, set, &record->node, number);
		record->cell = __ks_shards_cell(&xol->shards, set, way);
		__ks_maybe_resched(__ks_gfp_sleeps(gfp), number);
	}
	return number;
}

static inline void __ks_xol_free(struct ks_xol *xol)
{
	__ks_xol_shortcuts_free(&xol->shortcuts);
	__ks_shards_free(&xol->shards);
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
 * Return: 0; -EINVAL if there is no write, the slot size is 0, no slot is left
 * to lend, or the addresses wrap; -E2BIG past KS_XOL_MAX_SLOT_SIZE,
 * KS_MAX_OBJECTS or KS_MAX_CPUS; -EOVERFLOW if one set would need 2 GiB; -ENOMEM.
 * After an error nothing is allocated, and destroying @xol is harmless.
 */
static inline __must_check int
ks_xol_init(struct ks_xol *xol, const struct ks_xol_area *area, gfp_t gfp)
{
	size_t align = __alignof__(struct __ks_xol_record), pitch = sizeof(struct __ks_xol_record);
	u32 slots, set, number = 0, cpus = nr_cpu_ids;
	int err;

	memset(xol, 0, sizeof(*xol));
	__ks_xol_waiters_init(&xol->waiters);
	if (!area->write || !area->slot_size || area->size / area->slot_size <= area->reserved ||
	    area->base + area->size < area->base)
		return -EINVAL;
	if (area->slot_size > KS_XOL_MAX_SLOT_SIZE || cpus > KS_MAX_CPUS ||
	    area->size / area->slot_size > KS_MAX_OBJECTS)
		return -E2BIG;
	slots = area->size / area->slot_size - area->reserved;
	if (area->slot_size > __KS_XOL_SHORT)
		pitch += ALIGN(area->slot_size, align);
	/* Past the most shards, the slots that have no way lie on their shard's stack. */
	xol->per_cpu = min_t(u32, DIV_ROUND_UP(slots, __KS_XOL_WAYS * cpus), KS_MAX_CPUS / cpus);
	err = __ks_shards_init(&xol->shards, &(struct __ks_shards_plan){
		.capacity = slots,
		.per_cpu = xol->per_cpu,
		.header = sizeof(struct __ks_xol_directory),
		.size = pitch,
		.align = align,
	}, gfp);
	if (err)
		return err;
	xol->first = area->base + (unsigned long)area->reserved * area->slot_size;
	xol->slot_size = area->slot_size;
	xol->slot_shift = __ffs(area->slot_size);
	xol->shifted_slots = is_power_of_2(area->slot_size) ? slots : 0;
	xol->cpus = cpus;
	atomic64_set(&xol->epoch, __KS_XOL_FIRST_EPOCH);
	xol->write = area->write;
	xol->context = area->context;
	for (set = 0; number < slots; set++)
		number = __ks_xol_stock(xol, set, pitch, number, gfp);
	err = __ks_xol_shortcuts_init(&xol->shortcuts, &xol->shards, xol->per_cpu, gfp);
	if (err)
		__ks_xol_free(xol);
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
	__ks_xol_free(xol);
}

#endif /* _KSLOTS_XOL_LIFETIME_H */
