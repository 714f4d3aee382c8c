/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* An instruction's key and its hash. Internal: include <kslots/xol.h>. */
#ifndef _KSLOTS_XOL_KEY_H
#define _KSLOTS_XOL_KEY_H

#include <linux/compiler.h>
#include <linux/string.h>
#include <linux/types.h>

#include "limits.h"

/* The longest instruction that its key describes in full. */
#define __KS_XOL_SHORT		16

/* An instruction's length, and its first and last bytes, which may overlap. */
struct __ks_xol_key {
	u64 head;
	u64 tail;
	size_t len;
};

static __always_inline u64 __ks_xol_load64(const u8 *bytes)
{
	u64 word;

	memcpy(&word, bytes, sizeof(word));
	return word;
}

static __always_inline u32 __ks_xol_load32(const u8 *bytes)
{
	u32 word;

	memcpy(&word, bytes, sizeof(word));
	return word;
}

/* @len is not 0. */
static __always_inline struct __ks_xol_key __ks_xol_key_of(const u8 *bytes, size_t len)
{
	struct __ks_xol_key key = { .len = len };

	if (len >= 8) {
		key.head = __ks_xol_load64(bytes);
		key.tail = __ks_xol_load64(bytes + len - 8);
	} else if (len >= 4) {
		key.head = __ks_xol_load32(bytes);
		key.tail = __ks_xol_load32(bytes + len - 4);
	} else {
		key.head = bytes[0] | bytes[len / 2] << 8;
		key.tail = bytes[len - 1];
	}
	return key;
}

static __always_inline u64 __ks_xol_mix(u64 hash, u64 word)
{
	return ((hash << 29 | hash >> 35) ^ word) * 0x9e3779b97f4a7c15ULL;
}

/* A hash of all of @bytes, whose key is @key. Its top bits are its best. */
static __always_inline u64 __ks_xol_hash(struct __ks_xol_key key, const u8 *bytes)
{
	u64 hash = __ks_xol_mix(key.len, key.head);
	size_t at;

	if (unlikely(key.len > __KS_XOL_SHORT)) {
		for (at = 8; at + 8 <= key.len; at += 8)
			hash = __ks_xol_mix(hash, __ks_xol_load64(bytes + at));
	}
	return __ks_xol_mix(hash, key.tail);
}

/* A hash of one word. */
static __always_inline u64 __ks_xol_scatter(u64 word)
{
	return __ks_xol_mix(__ks_xol_mix(1, word), 0);
}

/* A place below @len, which is not 0, from the top of @hash. */
static __always_inline u32 __ks_xol_scale(u64 hash, u32 len)
{
	return (hash >> 32) * len >> 32;
}

/* A label is the CPU that owns a slot, below the hash of what it took the slot for. */
static __always_inline u64 __ks_xol_label(u64 hash, u32 cpu)
{
	return (hash & -(u64)KS_MAX_CPUS) | cpu;
}

static __always_inline u32 __ks_xol_label_cpu(u64 label)
{
	return label % KS_MAX_CPUS;
}

/* A few bits of the hash, never all 0, that go above a slot's number. */
static __always_inline u32 __ks_xol_label_tag(u64 label)
{
	return ((u32)(label >> 32) | 1) * KS_MAX_OBJECTS;
}

#endif /* _KSLOTS_XOL_KEY_H */
