/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef _KSLOTS_XOL_H
#define _KSLOTS_XOL_H

#include <linux/bitops.h>
#include <linux/jiffies.h>
#include <linux/kernel.h>
#include <linux/log2.h>

#include "xol_set.h"
#include "xol_shortcuts.h"
#include "xol_waiters.h"

/**
 * DOC: XOL slots
 *
 * Slots for executing instructions out of line, which remember what they hold.
 * docs/xol.md has the contract. In short, a slot has one holder at a time and
 * starts with the bytes asked for, and an acquire fails or sleeps only if every
 * slot was held at once.
 *
 * A non-waiting acquire works wherever the owner's write does. Release, invalidate
 * and the counts work in any context, NMI and PREEMPT_RT included.
 */

/* The most bytes in a slot. */
#define KS_XOL_MAX_SLOT_SIZE	65536U

/**
 * typedef ks_xol_write_fn - writes an instruction to a slot, and flushes
 * @context: the area's
 * @address: the slot's
 * @insn: the instruction's bytes
 * @len: how many
 *
 * Any CPU that runs there afterwards must run that instruction. It is called in
 * the acquirer's context, and calls for different slots may overlap.
 *
 * Return: 0 or a negative error.
 */
typedef int (*ks_xol_write_fn)(void *context, unsigned long address, const void *insn, size_t len);

/**
 * struct ks_xol_area - the memory that the slots are in
 * @base: its address, in any address space: only @write ever touches it
 * @size: its bytes, which are divided into as many slots as fit
 * @slot_size: the bytes in a slot
 * @reserved: how many slots at the start are the owner's, and never lent
 * @write: writes an instruction to a slot
 * @context: passed to @write
 */
struct ks_xol_area {
	unsigned long base;
	size_t size;
	u32 slot_size;
	u32 reserved;
	ks_xol_write_fn write;
	void *context;
};

/**
 * struct ks_xol - lends out the slots of an area
 *
 * Every field is private. Each set has a shard, and CPU c has those
 * from c * per_cpu on. A set's slots are neighbours in the area.
 */
struct ks_xol {
	/* private: */
	struct __ks_xol_shortcuts shortcuts;
	struct __ks_shards shards;
	unsigned long first;	/* the first slot that is not reserved */
	u32 slot_size;
	u32 slot_shift;		/* its logarithm, if it is a power of two */
	u32 shifted_slots;	/* in that case the slot count, and else 0 */
	u32 cpus;
	u32 per_cpu;
	atomic64_t epoch;	/* content is known only in the one in which its write began */
	ks_xol_write_fn write;
	void *context;
	struct __ks_xol_waiters waiters;
};

/* The index of the set in which @cpu, which may be any number, keeps the bytes of @hint. */
static __always_inline u32 __ks_xol_choose(const struct ks_xol *xol, u32 cpu, u64 hint)
{
	if (unlikely(cpu >= xol->cpus))
		cpu %= xol->cpus;
	return cpu * xol->per_cpu + ((hint >> 32) * xol->per_cpu >> 32);
}

/* Takes a slot of this CPU's, or else of another's, or proves that all are held. */
static noinline notrace __maybe_unused struct __ks_xol_record *
__ks_xol_take_any(struct ks_xol *xol, u32 set)
{
	u32 cpu = set / xol->per_cpu, end = (cpu + 1) * xol->per_cpu, sibling = set;
	struct __ks_xol_record *record;

	do {
		record = __ks_xol_record_of(__ks_shards_borrow_from(&xol->shards, sibling));
		if (record)
			return record;
		sibling = sibling + 1 < end ? sibling + 1 : end - xol->per_cpu;
	} while (sibling != set);
	record = __ks_xol_record_of(__ks_shards_borrow(&xol->shards, set));
	if (record && record->directory->cpu != cpu)
		__ks_xol_raise(&record->steals);
	return record;
}

static noinline __maybe_unused int
__ks_xol_wait(struct ks_xol *xol, u32 set, long timeout, struct __ks_xol_record **record)
{
	u64 start = get_jiffies_64();
	long left = timeout;
	u32 seen;

	if (timeout <= 0)
		return -ETIMEDOUT;
	__ks_xol_begin_wait(&xol->waiters);
	for (;;) {
		seen = __ks_xol_wakes(&xol->waiters);
		*record = __ks_xol_take_any(xol, set);
		if (*record || left <= 0 || fatal_signal_pending(current))
			break;
		left = __ks_xol_sleep(&xol->waiters, seen, left);
		/* Turns that lose their slot to others without sleeping count too. */
		if (timeout != MAX_SCHEDULE_TIMEOUT)
			left = min_t(long, left, timeout - (get_jiffies_64() - start));
	}
	__ks_xol_end_wait(&xol->waiters);
	if (*record)
		return 0;
	return left <= 0 ? -ETIMEDOUT : -EINTR;
}

/* Leaves a shortcut to the slot of @record, which was taken for @hint, if it is one of @cpu's. */
static __always_inline struct __ks_xol_record *
__ks_xol_found(struct ks_xol *xol, u32 cpu, u64 hint, struct __ks_xol_record *record)
{
	if (record && record->cell && record->directory->cpu == cpu)
		__ks_xol_shortcut_point(&xol->shortcuts, cpu, hint, record);
	return record;
}

/* Takes the best slot for the bytes of @hint, or proves that all are held. */
static noinline notrace __maybe_unused struct __ks_xol_record *
__ks_xol_search(struct ks_xol *xol, u32 cpu, u64 hint)
{
	u32 set = __ks_xol_choose(xol, cpu, hint);
	struct __ks_xol_directory *directory;
	struct __ks_xol_record *record = NULL;

	if (set < xol->shards.capacity) {
		directory = __ks_xol_directory(&xol->shards, set);
		record = __ks_xol_set_take_match(directory, hint) ?:
			 __ks_xol_set_take_victim(directory, atomic64_read(&xol->epoch));
	}
	return __ks_xol_found(xol, cpu, hint, record ?: __ks_xol_take_any(xol, set));
}

static noinline notrace __maybe_unused int
__ks_xol_push(struct ks_xol *xol, struct __ks_xol_record *record)
{
	return __ks_shards_put(&xol->shards, &record->node);
}

static __always_inline int __ks_xol_put(struct ks_xol *xol, struct __ks_xol_record *record)
{
	if (!__ks_shards_put_cell(record->cell, &record->node) && __ks_xol_push(xol, record))
		return -EALREADY;
	__ks_xol_notify(&xol->waiters);
	return 0;
}

/* The record of the @number'th slot that is lent, which is also its index. */
static __always_inline struct __ks_xol_record *__ks_xol_nth(const struct ks_xol *xol, u32 number)
{
	return container_of(__ks_shards_node(&xol->shards, number), struct __ks_xol_record, node);
}

/* Releases the slot if the write fails. */
static noinline notrace __maybe_unused int
__ks_xol_write(struct ks_xol *xol, struct __ks_xol_record *record, const u8 *bytes, size_t len,
	       u64 hint, u64 epoch)
{
	struct __ks_xol_key key = __ks_xol_key_of(bytes, len);
	int err = xol->write(xol->context, record->address, bytes, len);

	if (err) {
		record->key.len = 0;
		__ks_xol_note(record, 0, 0);
		__ks_xol_put(xol, record);
		return err;
	}
	record->key = key;
	record->epoch = epoch;
	if (len > __KS_XOL_SHORT)
		memcpy(record->copy, bytes, len);
	__ks_xol_note(record, hint, epoch);
	/* The old content's hits earn the new one no second chance. */
	__ks_xol_clear_referenced(record);
	__ks_xol_raise(&record->writes);
	return 0;
}

static __always_inline int __ks_xol_acquire(struct ks_xol *xol, const u8 *bytes, size_t len,
					    bool waits, long timeout, unsigned long *address)
{
	struct __ks_xol_record *record, *waited;
	struct __ks_xol_key key;
	u64 hint, epoch;
	u32 cpu;
	int err;

	if (unlikely(!len || len > xol->slot_size))
		return -EINVAL;
	key = __ks_xol_key_of(bytes, len);
	hint = __ks_xol_hint(key, bytes);
	cpu = raw_smp_processor_id();
	record = __ks_xol_shortcut_take(&xol->shortcuts, cpu, hint);
	if (unlikely(!record))
		record = __ks_xol_search(xol, cpu, hint);
	if (unlikely(!record)) {
		if (!waits)
			return -EBUSY;
		err = __ks_xol_wait(xol, __ks_xol_choose(xol, cpu, hint), timeout, &waited);
		if (err)
			return err;
		record = __ks_xol_found(xol, cpu, hint, waited);
	}
	/* ORDER epoch: a write in the new epoch follows what the owner did before invalidate. */
	epoch = atomic64_read_acquire(&xol->epoch);
	if (likely(__ks_xol_holds(record, key, bytes, epoch))) {
		__ks_xol_raise(&record->hits);
	} else {
		err = __ks_xol_write(xol, record, bytes, len, hint, epoch);
		if (err)
			return err;
	}
	*address = record->address;
	return 0;
}

/**
 * ks_xol_try_acquire - acquire a slot that holds an instruction, without waiting
 * @xol: the allocator
 * @insn: the instruction's bytes, which must not change during the call
 * @len: how many
 * @address: gets the slot's address
 *
 * Costs one compare-and-swap while this CPU's set has a free slot, and
 * O(CPUs + slots) at worst.
 *
 * Context: Any in which the area's write works.
 * Return: 0; -EINVAL if @len is 0 or past the slot size; -EBUSY if every slot
 * was held at once; or the write's error, and then the slot is free again with
 * its content unknown.
 */
static __always_inline __must_check int
ks_xol_try_acquire(struct ks_xol *xol, const void *insn, size_t len, unsigned long *address)
{
	return __ks_xol_acquire(xol, insn, len, false, 0, address);
}

/**
 * ks_xol_acquire_timeout - acquire a slot, sleeping for a while if all are held
 * @xol: the allocator
 * @insn: as for ks_xol_try_acquire()
 * @len: likewise
 * @timeout: the most jiffies to sleep, or MAX_SCHEDULE_TIMEOUT
 * @address: gets the slot's address
 *
 * Context: Process context. The sleep is killable.
 * Return: as for ks_xol_try_acquire(), but in place of -EBUSY: -ETIMEDOUT, or
 * -EINTR on a fatal signal.
 */
static __always_inline __must_check int
ks_xol_acquire_timeout(struct ks_xol *xol, const void *insn, size_t len, long timeout,
		       unsigned long *address)
{
	might_sleep();
	return __ks_xol_acquire(xol, insn, len, true, timeout, address);
}

/**
 * ks_xol_acquire - acquire a slot, sleeping while all are held
 * @xol: the allocator
 * @insn: as for ks_xol_try_acquire()
 * @len: likewise
 * @address: gets the slot's address
 *
 * Context: Process context. The sleep is killable.
 * Return: as for ks_xol_try_acquire(), but in place of -EBUSY: -EINTR on a
 * fatal signal.
 */
static __always_inline __must_check int
ks_xol_acquire(struct ks_xol *xol, const void *insn, size_t len, unsigned long *address)
{
	return ks_xol_acquire_timeout(xol, insn, len, MAX_SCHEDULE_TIMEOUT, address);
}

/**
 * ks_xol_release - release a slot, from any CPU or task
 * @xol: the allocator
 * @address: what an acquire gave. A task's exit path must release what it holds.
 *
 * A correct release cannot fail. A wrong one changes nothing and is reported,
 * unless it races with another use of the slot, or the slot has been lent
 * again: that looks like its new holder's release.
 *
 * Context: Any. While a task waits, it calls wake_up() if it is preemptible, and
 * otherwise irq_work_queue(). A tracer of those may itself release a slot.
 * Return: 0; -EALREADY if the slot is free; -EINVAL if @address is not the start
 * of a slot that @xol lends.
 */
static __always_inline int ks_xol_release(struct ks_xol *xol, unsigned long address)
{
	u64 offset = address - xol->first;
	/* Rotated, so that an address inside a slot is out of range too. */
	u64 number = offset >> xol->slot_shift | offset << (-xol->slot_shift & 63);

	if (unlikely(number >= xol->shifted_slots)) {
		/* A destroyed allocator has no slots, and no size to divide by. */
		if (offset >= (u64)xol->shards.capacity * xol->slot_size || offset % xol->slot_size)
			return -EINVAL;
		number = offset / xol->slot_size;
	}
	return __ks_xol_put(xol, __ks_xol_nth(xol, number));
}

/**
 * ks_xol_invalidate - forget what every slot holds
 * @xol: the allocator
 *
 * Call it after the area's memory has changed: each slot is then written before
 * it is lent again. Slots that are held stay held.
 *
 * Context: Any. Wait-free, O(1).
 */
static __always_inline void ks_xol_invalidate(struct ks_xol *xol)
{
	/* ORDER invalidate: releases the owner's changes to the memory, for epoch. */
	atomic64_fetch_add_release(__KS_XOL_EPOCH_STEP, &xol->epoch);
}

/**
 * ks_xol_free_estimate - count the free slots
 * @xol: the allocator
 *
 * Context: Any. Wait-free, O(slots).
 * Return: the count, which is exact if no other call is under way.
 */
static __always_inline u32 ks_xol_free_estimate(const struct ks_xol *xol)
{
	return __ks_shards_free_estimate(&xol->shards);
}

/**
 * struct ks_xol_counts - what an allocator has done, modulo 2^64
 * @hits: acquires that skipped the write and the flush
 * @writes: acquires that completed them
 * @steals: slots taken from another CPU's share
 * @waits: acquires that found every slot held, and waited
 */
struct ks_xol_counts {
	u64 hits;
	u64 writes;
	u64 steals;
	u64 waits;
};

/**
 * ks_xol_read_counts - add up the counts
 * @xol: the allocator
 *
 * Context: Any. Wait-free, O(slots).
 * Return: the counts, which are exact if no other call is under way.
 */
static __always_inline struct ks_xol_counts ks_xol_read_counts(const struct ks_xol *xol)
{
	struct ks_xol_counts counts = { .waits = atomic64_read(&xol->waiters.waits) };
	u32 number;

	for (number = 0; number < xol->shards.capacity; number++) {
		counts.hits += READ_ONCE(__ks_xol_nth(xol, number)->hits);
		counts.writes += READ_ONCE(__ks_xol_nth(xol, number)->writes);
		counts.steals += READ_ONCE(__ks_xol_nth(xol, number)->steals);
	}
	return counts;
}

#include "xol_lifetime.h"

#endif /* _KSLOTS_XOL_H */
