/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Building and destroying an XOL allocator. Include <kslots/xol.h>. */
#ifndef _KSLOTS_XOL_LIFETIME_H
#define _KSLOTS_XOL_LIFETIME_H

#ifndef _KSLOTS_XOL_H
#error "include <kslots/xol.h>"
#endif

/* Frees the slots of one set, which are those from @number on. Returns the next number. */
static inline u32 __ks_xol_stock(struct ks_xol *xol, u32 set, size_t pitch, u32 number)
{
	struct __ks_stride *stride = xol->list.strides[set];
	struct __ks_xol_directory *directory = __ks_xol_directory_of(stride);
	struct __ks_xol_record *record;
	u32 way;

	stride->pitch = pitch;
	directory->ways = min_t(u32, stride->slots, __KS_XOL_WAYS);
	directory->cpu = set / xol->per_cpu;
	for (way = 0; way < stride->slots; way++, number++) {
		record = __ks_xol_record_of(__ks_stride_node(stride, way));
		record->address = xol->first + (unsigned long)number * xol->slot_size;
		record->cell = way < __KS_HOME_CELLS ? &stride->cells[way] : NULL;
		record->stride = stride;
		record->way = way;
		xol->records[number] = record;
		__ks_stride_admit(stride, way, &record->node);
		__ks_freelist_breathe(&xol->list, number);
	}
	return number;
}

static inline void __ks_xol_free(struct ks_xol *xol)
{
	__ks_xol_shortcuts_free(&xol->shortcuts);
	__ks_freelist_free(&xol->list, NULL, NULL);
	kvfree(xol->records);
	xol->records = NULL;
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

	BUILD_BUG_ON(offsetof(struct __ks_xol_record, node));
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
	/* Past the most strides, the slots that have no way lie on their stride's stack. */
	xol->per_cpu = min_t(u32, DIV_ROUND_UP(slots, __KS_XOL_WAYS * cpus), KS_MAX_CPUS / cpus);
	err = __ks_freelist_lay_out(&xol->list, slots, pitch, align, xol->per_cpu,
				    sizeof(struct __ks_xol_directory), gfp);
	if (err)
		return err;
	xol->list.may_sleep = __ks_freelist_gfp_sleeps(gfp);
	xol->records = __ks_freelist_alloc(slots * sizeof(*xol->records), gfp, NUMA_NO_NODE);
	if (!xol->records) {
		__ks_xol_free(xol);
		return -ENOMEM;
	}
	xol->first = area->base + (unsigned long)area->reserved * area->slot_size;
	xol->slot_size = area->slot_size;
	xol->slot_shift = __ffs(area->slot_size);
	xol->shifted_slots = is_power_of_2(area->slot_size) ? slots : 0;
	xol->cpus = cpus;
	atomic64_set(&xol->epoch, __KS_XOL_FIRST_EPOCH);
	xol->write = area->write;
	xol->context = area->context;
	for (set = 0; set < xol->list.cpus; set++)
		number = __ks_xol_stock(xol, set, pitch, number);
	err = __ks_xol_shortcuts_init(&xol->shortcuts, &xol->list, xol->per_cpu, gfp);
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
	irq_work_sync(&xol->waiters.work);
	__ks_xol_free(xol);
}

#endif /* _KSLOTS_XOL_LIFETIME_H */
