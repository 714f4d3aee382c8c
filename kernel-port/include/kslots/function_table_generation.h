/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * One size and seed of a function table, in one allocation. Include
 * <kslots/function_table.h>, not this.
 *
 * Slots come in groups of eight. Each group has a word of tags, a byte a slot,
 * so one load says which slots may hold an address and whether the search goes
 * on. A group fills from its first slot, and a removed slot stays dead until its
 * own address comes back, and keeps its index until then. So a lookup never has
 * to check again what it has read.
 *
 * | header | direct entries | slots | tags | slot of each index | index of each slot | masks |
 *
 * Only a dispatcher's table has direct entries: a pointer to each, by its index.
 */
#ifndef _KSLOTS_FUNCTION_TABLE_GENERATION_H
#define _KSLOTS_FUNCTION_TABLE_GENERATION_H

#include <asm/barrier.h>
#include <linux/align.h>
#include <linux/bitops.h>
#include <linux/cache.h>
#include <linux/kernel.h>
#include <linux/prefetch.h>
#include <linux/rcupdate.h>
#include <linux/sched.h>
#include <linux/slab.h>
#include <linux/string.h>

#include "limits.h"

/* Slots in a group. A model checker narrows it, so that a few functions fill one. */
#ifndef __KS_FT_WIDTH
#define __KS_FT_WIDTH		8U
#endif
/* How many groups a search visits, at most. */
#define __KS_FT_PROBES		8
#define __KS_FT_GOLDEN_RATIO	0x9e3779b97f4a7c15ULL
#define __KS_FT_EMPTY		0xff
#define __KS_FT_DEAD		0x80
#define __KS_FT_LANES		0x0101010101010101ULL
/* What an index holds if it has no live slot. */
#define __KS_FT_UNUSED		(-1)
#define __KS_FT_RESERVED	(-2)

/**
 * struct ks_function - a table's entry, to embed in your metadata
 * @address: the key, never 0. Set it before you add the entry.
 * @index: the stable index, which the table sets
 *
 * Neither may be changed while the entry is in a table, or until a grace period
 * after it has left.
 */
struct ks_function {
	unsigned long address;
	u32 index;
};

struct __ks_ft_slot {
	unsigned long address;
	struct ks_function __rcu *function;
};

/* What only the writer knows of a group. The masks have a bit for each slot. */
struct __ks_ft_masks {
	/* Live or dead. */
	u8 used;
	u8 live, claimed;
};

/* In memory that waits for a grace period. Readers never look at it. */
struct __ks_ft_retired {
	struct __ks_ft_retired *next;
	void *allocation;
};

struct __ks_ft_generation {
	u64 multiplier;
	/* @directs is @indices, or 0. */
	u32 groups, indices, directs;
	struct __ks_ft_slot *slots;
	u64 *tags;
	int *by_index;
	u32 *by_slot;
	struct __ks_ft_masks *masks;
	u64 seed;
	size_t bytes;
	/* Keeps what the writer changes off the line that lookups load. */
	u8 padding[SMP_CACHE_BYTES];
	/* How many more slots may be filled. */
	u32 room;
	/* No index below this is given out again before the next generation. */
	u32 cursor;
	struct __ks_ft_retired retired;
	struct ks_function __rcu *direct[];
};

/* The groups that may hold an address, in order, and its tag. */
struct __ks_ft_probe {
	u32 group, step;
	u8 tag;
};

/* Steps grow, so that full groups do not form runs. */
static __always_inline bool __ks_ft_advance(struct __ks_ft_probe *probe, u32 groups)
{
	probe->group += ++probe->step;
	while (probe->group >= groups)
		probe->group -= groups;
	return probe->step < __KS_FT_PROBES;
}

static inline u64 __ks_ft_next_seed(u64 seed)
{
	seed = (seed + 1) * __KS_FT_GOLDEN_RATIO;
	return seed << 32 | seed >> 32;
}

/* With @capacity slots filled, five in eight are. */
static inline struct __ks_ft_generation *__ks_ft_new(u32 capacity, u32 indices, bool has_directs,
						     u64 seed)
{
	size_t groups = DIV_ROUND_UP(capacity * 8UL, 5 * __KS_FT_WIDTH);
	struct __ks_ft_generation *g;
	u32 directs = has_directs ? indices : 0;
	size_t slots = ALIGN(struct_size(g, direct, directs), SMP_CACHE_BYTES);
	size_t tags = slots + groups * __KS_FT_WIDTH * sizeof(*g->slots);
	size_t by_index = tags + groups * sizeof(*g->tags);
	size_t by_slot = by_index + indices * sizeof(*g->by_index);
	size_t masks = by_slot + groups * __KS_FT_WIDTH * sizeof(*g->by_slot);
	size_t bytes = masks + groups * sizeof(*g->masks);

	g = kvzalloc(bytes, GFP_KERNEL | __GFP_NOWARN);
	if (!g)
		return NULL;
	g->multiplier = (seed ^ __KS_FT_GOLDEN_RATIO) | 1;
	g->groups = groups;
	g->indices = indices;
	g->directs = directs;
	g->slots = (void *)g + slots;
	g->tags = (void *)g + tags;
	g->by_index = (void *)g + by_index;
	g->by_slot = (void *)g + by_slot;
	g->masks = (void *)g + masks;
	g->seed = seed;
	g->bytes = bytes;
	g->room = capacity;
	/* This makes each index __KS_FT_UNUSED too. */
	memset(g->tags, __KS_FT_EMPTY, by_slot - tags);
	return g;
}

/*
 * Multiply-shift hashing. The group is the whole part of the scaled hash, and
 * the tag is the top of its fraction.
 */
static __always_inline struct __ks_ft_probe
__ks_ft_probe(const struct __ks_ft_generation *g, unsigned long address)
{
	unsigned __int128 scaled = (unsigned __int128)(address * g->multiplier) * g->groups;

	return (struct __ks_ft_probe){ .group = scaled >> 64, .tag = (u64)scaled >> 57 };
}

static __always_inline struct ks_function *__ks_ft_value(const struct __ks_ft_slot *slot)
{
	/* ORDER replace: pairs with __ks_ft_publish(), so the entry's contents are visible. */
	return rcu_dereference_raw(slot->function);
}

static __always_inline u64 __ks_ft_load_tags(const struct __ks_ft_generation *g,
					     const struct __ks_ft_probe *probe)
{
	/*
	 * ORDER tag: acquires the store in __ks_ft_set_tag(), so a live tag's
	 * slot is visible.
	 * ENOUGH (rmb): a reader stores nothing to the table, and reaches an
	 * entry by a dependency.
	 */
	return smp_load_acquire(&g->tags[probe->group]);
}

/* The top bit of each lane that may hold an address with this tag. */
static __always_inline u64 __ks_ft_matches(u64 tags, u8 tag)
{
	/*
	 * The subtraction finds zero bytes. Its borrow can also flag a live slot
	 * that has another tag, but never a dead or empty one.
	 */
	u64 differences = tags ^ (__KS_FT_LANES * tag);

	return (differences - __KS_FT_LANES) & ~differences & (__KS_FT_LANES << 7);
}

/* Whether an address may lie in a later group. */
static __always_inline bool __ks_ft_is_full(u64 tags)
{
	return (u8)(tags >> 8 * (__KS_FT_WIDTH - 1)) != __KS_FT_EMPTY;
}

static __always_inline const struct __ks_ft_slot *
__ks_ft_match(const struct __ks_ft_generation *g, const struct __ks_ft_probe *probe, u64 matches)
{
	const void *first = &g->slots[(size_t)probe->group * __KS_FT_WIDTH];

	/* Lane n's bit is 8n + 7. Scale that to a byte offset, without dividing it by 8 first. */
	return first + (__ffs(matches) - 7) * (sizeof(*g->slots) / 8);
}

/* The rest of a lookup, given its first group's @tags. Inlined, it spills callers' registers. */
static noinline notrace __maybe_unused struct ks_function *
__ks_ft_lookup_further(const struct __ks_ft_generation *g, unsigned long address, u64 tags)
{
	struct __ks_ft_probe probe = __ks_ft_probe(g, address);
	u64 matches = __ks_ft_matches(tags, probe.tag);

	for (matches &= matches - 1;; matches = __ks_ft_matches(tags, probe.tag)) {
		for (; matches; matches &= matches - 1)
			if (__ks_ft_match(g, &probe, matches)->address == address)
				return __ks_ft_value(__ks_ft_match(g, &probe, matches));
		if (!__ks_ft_is_full(tags) || !__ks_ft_advance(&probe, g->groups))
			return NULL;
		tags = __ks_ft_load_tags(g, &probe);
	}
}

/* Nearly every lookup ends at its first group's first match, or at having none. */
static __always_inline struct ks_function *
__ks_ft_lookup(const struct __ks_ft_generation *g, unsigned long address)
{
	struct __ks_ft_probe probe = __ks_ft_probe(g, address);
	u64 tags = __ks_ft_load_tags(g, &probe), matches = __ks_ft_matches(tags, probe.tag);

	if (matches) {
		if (likely(__ks_ft_match(g, &probe, matches)->address == address))
			return __ks_ft_value(__ks_ft_match(g, &probe, matches));
	} else if (likely(!__ks_ft_is_full(tags))) {
		return NULL;
	}
	return __ks_ft_lookup_further(g, address, tags);
}

static __always_inline const struct __ks_ft_slot *
__ks_ft_lookup_index(const struct __ks_ft_generation *g, u32 index)
{
	/*
	 * ORDER index: acquires the store in __ks_ft_set_index(), so the
	 * address is visible.
	 * ENOUGH (rmb): a reader stores nothing to the table, and reaches an
	 * entry by a dependency.
	 */
	long slot = likely(index < g->indices) ? smp_load_acquire(&g->by_index[index]) : -1;

	return likely(slot >= 0) ? &g->slots[slot] : NULL;
}

/* The entry that has this index, or NULL. */
static __always_inline struct ks_function *
__ks_ft_lookup_direct(const struct __ks_ft_generation *g, u32 index)
{
	/* ORDER direct: pairs with __ks_ft_publish(), so the entry's contents are visible. */
	return likely(index < g->directs) ? rcu_dereference_raw(g->direct[index]) : NULL;
}

/* The rest is for the writer. */

/*
 * Whether the multiplier suits these addresses badly, as about one in ten does:
 * twice the usual share of lookups would go past their first match.
 */
static inline bool __ks_ft_is_crowded(const struct __ks_ft_generation *g)
{
	u32 group, lane, all = 0, slow = 0;
	struct __ks_ft_probe probe;

	for (group = 0; group < g->groups; group++) {
		u32 filled = g->masks[group].used | g->masks[group].claimed;
		u64 tags[2] = {};

		cond_resched();
		for (lane = 0; filled >> lane; lane++, all++) {
			probe = __ks_ft_probe(g, g->slots[group * __KS_FT_WIDTH + lane].address);
			slow += probe.group != group || tags[probe.tag / 64] >> probe.tag % 64 & 1;
			tags[probe.tag / 64] |= 1ULL << probe.tag % 64;
		}
	}
	return slow > all / 32 + 4;
}

/* Asks for the lines that a write of this address is likely to touch. */
static inline void __ks_ft_prefetch(const struct __ks_ft_generation *g, unsigned long address)
{
	u32 group = __ks_ft_probe(g, address).group, first = group * __KS_FT_WIDTH;

	prefetch(&g->masks[group]);
	prefetch(&g->tags[group]);
	prefetch(&g->slots[first]);
	prefetch(&g->slots[first + __KS_FT_WIDTH / 2]);
	prefetch(&g->by_slot[first]);
}

static inline void __ks_ft_set_tag(struct __ks_ft_generation *g, u32 slot, u64 tag)
{
	u64 *tags = &g->tags[slot / __KS_FT_WIDTH];
	u32 shift = 8 * (slot % __KS_FT_WIDTH);
	u64 new = (READ_ONCE(*tags) & ~(0xffULL << shift)) | tag << shift;

	/*
	 * ORDER tag: a reader who sees a live tag sees its slot.
	 * ENOUGH (wmb): the slot is filled under the lock, and replace has
	 * released the entry.
	 */
	smp_store_release(tags, new);
}

static inline void __ks_ft_set_index(struct __ks_ft_generation *g, u32 index, int slot)
{
	/*
	 * ORDER index: a reader who finds a slot by its index sees its address.
	 * ENOUGH (wmb): the slot is filled under the lock, and replace has
	 * released the entry.
	 */
	smp_store_release(&g->by_index[index], slot);
}

static inline struct __ks_ft_masks *__ks_ft_masks(struct __ks_ft_generation *g, u32 slot)
{
	return &g->masks[slot / __KS_FT_WIDTH];
}

static inline u8 __ks_ft_bit(u32 slot)
{
	return 1U << slot % __KS_FT_WIDTH;
}

/*
 * Whether a live or claimed slot has this address. If none has, @slot is the one
 * that it would take, or negative.
 *
 * That is its own dead slot if it has one. Otherwise an address that comes and
 * goes would use up its 64 places, and force a rebuild each time.
 */
static inline bool __ks_ft_find(struct __ks_ft_generation *g, unsigned long address, int *slot)
{
	struct __ks_ft_probe probe = __ks_ft_probe(g, address);
	struct __ks_ft_masks *masks;
	u32 first;

	do {
		masks = &g->masks[probe.group];
		first = probe.group * __KS_FT_WIDTH;
		for (*slot = first; *slot < first + __KS_FT_WIDTH; ++*slot) {
			if (!((masks->used | masks->claimed) & __ks_ft_bit(*slot)))
				return false;
			if (g->slots[*slot].address == address)
				return (masks->live | masks->claimed) & __ks_ft_bit(*slot);
		}
	} while (__ks_ft_advance(&probe, g->groups));
	*slot = -1;
	return false;
}

static inline struct ks_function *__ks_ft_value_in(struct __ks_ft_generation *g, u32 slot)
{
	return rcu_access_pointer(g->slots[slot].function);
}

/* Negative if the index has no live slot. */
static inline int __ks_ft_slot_at(struct __ks_ft_generation *g, u32 index)
{
	return READ_ONCE(g->by_index[index]);
}

static inline bool __ks_ft_is_used(struct __ks_ft_generation *g, u32 slot)
{
	return __ks_ft_masks(g, slot)->used & __ks_ft_bit(slot);
}

static inline bool __ks_ft_is_live(struct __ks_ft_generation *g, u32 slot)
{
	return __ks_ft_masks(g, slot)->live & __ks_ft_bit(slot);
}

/* Reserves a slot for the current batch. False if the batch has it already. */
static inline bool __ks_ft_claim(struct __ks_ft_generation *g, u32 slot)
{
	struct __ks_ft_masks *masks = __ks_ft_masks(g, slot);
	bool fresh = !(masks->claimed & __ks_ft_bit(slot));

	masks->claimed |= __ks_ft_bit(slot);
	return fresh;
}

/* Claims the vacancy that __ks_ft_find() gave, if there is room. Readers see nothing yet. */
static inline bool __ks_ft_fill(struct __ks_ft_generation *g, u32 slot, unsigned long address)
{
	/* A dead slot has the address already, and a reader may be comparing it. */
	if (!__ks_ft_is_used(g, slot)) {
		if (!g->room)
			return false;
		g->room--;
		g->slots[slot].address = address;
	}
	return __ks_ft_claim(g, slot);
}

/* Undoes a claim or a fill. Fills are undone last first. */
static inline void __ks_ft_unclaim(struct __ks_ft_generation *g, unsigned long address)
{
	int slot;

	__ks_ft_find(g, address, &slot);
	__ks_ft_masks(g, slot)->claimed &= ~__ks_ft_bit(slot);
	g->room += !__ks_ft_is_used(g, slot);
}

/* A claimed slot's index. The cursor never runs out: each slot that can be filled has an index. */
static inline u32 __ks_ft_index_for(struct __ks_ft_generation *g, u32 slot)
{
	if (__ks_ft_is_used(g, slot))
		return g->by_slot[slot];
	while (__ks_ft_slot_at(g, g->cursor) != __KS_FT_UNUSED)
		g->cursor++;
	return g->cursor++;
}

/* Shows readers the entry in a claimed slot. */
static inline void __ks_ft_publish(struct __ks_ft_generation *g, u32 slot,
				   struct ks_function *function)
{
	g->by_slot[slot] = function->index;
	/* ORDER replace: a reader who finds a new entry in an old slot sees all of it. */
	rcu_assign_pointer(g->slots[slot].function, function);
	if (g->directs) {
		/*
		 * ORDER direct: a reader who finds an entry by its index sees all of it.
		 * ENOUGH (wmb): the release above has ordered the writer's loads.
		 */
		rcu_assign_pointer(g->direct[function->index], function);
	}
	if (!__ks_ft_is_live(g, slot)) {
		__ks_ft_set_index(g, function->index, slot);
		__ks_ft_set_tag(g, slot, __ks_ft_probe(g, function->address).tag);
	}
	__ks_ft_masks(g, slot)->used |= __ks_ft_bit(slot);
	__ks_ft_masks(g, slot)->live |= __ks_ft_bit(slot);
	__ks_ft_masks(g, slot)->claimed &= ~__ks_ft_bit(slot);
}

static inline void __ks_ft_unpublish(struct __ks_ft_generation *g, u32 slot)
{
	__ks_ft_set_tag(g, slot, __KS_FT_DEAD);
	__ks_ft_set_index(g, g->by_slot[slot], __KS_FT_RESERVED);
	if (g->directs)
		RCU_INIT_POINTER(g->direct[g->by_slot[slot]], NULL);
	__ks_ft_masks(g, slot)->live &= ~__ks_ft_bit(slot);
	__ks_ft_masks(g, slot)->claimed &= ~__ks_ft_bit(slot);
}

#endif /* _KSLOTS_FUNCTION_TABLE_GENERATION_H */
