/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef _KSLOTS_XOL_H
#define _KSLOTS_XOL_H

#include <linux/bitops.h>
#include <linux/errno.h>
#include <linux/jiffies.h>
#include <linux/kernel.h>
#include <linux/log2.h>

#include "xol_cache.h"
#include "xol_waiters.h"

/**
 * DOC: XOL slots
 *
 * Slots for executing instructions out of line, which remember what they hold.
 * kslots' docs/xol.md has the contract. In short, a slot has one holder at a time and
 * starts with the bytes asked for, and an acquire fails or sleeps only if every
 * slot was held at once.
 *
 * A non-waiting acquire works wherever the owner's write does. Release, invalidate
 * and the counts work in any context, NMI and PREEMPT_RT included.
 */

/* The most bytes in a slot. */
#define KS_XOL_MAX_SLOT_SIZE	65536U
static_assert(KS_XOL_MAX_SLOT_SIZE < __KS_XOL_EPOCH_STEP);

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
 * @max_len: the longest instruction, or 0 for @slot_size. Past 16 bytes, the allocator
 *	keeps that much for each slot.
 */
struct ks_xol_area {
	unsigned long base;
	size_t size;
	u32 slot_size;
	u32 reserved;
	ks_xol_write_fn write;
	void *context;
	u32 max_len;
};

/**
 * struct ks_xol - lends out the slots of an area
 *
 * Every field is private.
 */
struct ks_xol {
	/* private: */
	struct __ks_xol_caches caches;
	unsigned long first;	/* the first slot that is not reserved */
	u32 max_len;
	u32 slot_size;
	u32 slot_shift;		/* its logarithm, if it is a power of two */
	u32 shifted_slots;	/* in that case the slot count, and else 0 */
	atomic64_t epoch;	/* content is known only in the one in which its write began */
	ks_xol_write_fn write;
	void *context;
	struct __ks_xol_waiters waiters;
};

static noinline __maybe_unused int
__ks_xol_wait(struct ks_xol *xol, u32 cpu, u64 hash, long timeout, struct __ks_xol_record **record)
{
	u64 start = get_jiffies_64();
	long left = timeout;
	u32 seen;

	if (timeout <= 0)
		return -ETIMEDOUT;
	__ks_xol_begin_wait(&xol->waiters);
	for (;;) {
		seen = __ks_xol_wakes(&xol->waiters);
		*record = __ks_xol_take_any(&xol->caches, cpu, hash);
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

static __always_inline int __ks_xol_put(struct ks_xol *xol, struct __ks_xol_record *record)
{
	if (!__ks_xol_hand_off(record))
		return -EALREADY;
	__ks_xol_notify(&xol->waiters);
	return 0;
}

/* Releases the slot if the write fails. */
static noinline notrace __maybe_unused int
__ks_xol_write(struct ks_xol *xol, struct __ks_xol_record *record, const u8 *bytes, size_t len,
	       u64 epoch)
{
	int err = xol->write(xol->context, record->address, bytes, len);

	if (err) {
		/* No instruction has that length. */
		record->stamp = 0;
		__ks_xol_put(xol, record);
		return err;
	}
	__ks_xol_note(record, bytes, len, epoch);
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
	u64 hash, epoch;
	u32 cpu;
	int err;

	if (unlikely(!len || len > xol->max_len))
		return -EINVAL;
	key = __ks_xol_key_of(bytes, len);
	hash = __ks_xol_hash(key, bytes);
	cpu = raw_smp_processor_id();
	record = __ks_xol_take_at_home(&xol->caches, cpu, hash);
	if (unlikely(!record)) {
		cpu = __ks_xol_fold(&xol->caches, cpu);
		record = __ks_xol_search(&xol->caches, cpu, hash);
	}
	if (unlikely(!record)) {
		if (!waits)
			return -EBUSY;
		err = __ks_xol_wait(xol, cpu, hash, timeout, &waited);
		if (err)
			return err;
		record = waited;
	}
	/* ORDER epoch: a write in the new epoch follows what the owner did before invalidate. */
	epoch = atomic64_read_acquire(&xol->epoch);
	if (likely(__ks_xol_holds(record, key, bytes, epoch))) {
		__ks_xol_raise(&record->hits);
	} else {
		err = __ks_xol_write(xol, record, bytes, len, epoch);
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
 * Costs one compare-and-swap while this CPU has a free slot, and O(slots) at worst.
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
		if (offset >= (u64)xol->caches.records.count * xol->slot_size ||
		    offset % xol->slot_size)
			return -EINVAL;
		number = offset / xol->slot_size;
	}
	return __ks_xol_put(xol, xol->caches.records.all[number]);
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
	u32 number, free = 0;

	for (number = 0; number < xol->caches.records.count; number++)
		free += __ks_xol_is_free(READ_ONCE(xol->caches.records.all[number]->turn));
	return free;
}

/**
 * struct ks_xol_counts - what an allocator has done, modulo 2^64
 * @hits: acquires that skipped the write and the flush
 * @writes: acquires that completed them
 * @steals: slots that moved from one CPU to another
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
	struct __ks_xol_record *record;
	u32 number;

	for (number = 0; number < xol->caches.records.count; number++) {
		record = xol->caches.records.all[number];
		counts.hits += READ_ONCE(record->hits);
		counts.writes += READ_ONCE(record->writes);
		counts.steals += READ_ONCE(record->steals);
	}
	return counts;
}

#include "xol_lifetime.h"

#endif /* _KSLOTS_XOL_H */
