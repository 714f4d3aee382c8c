/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A recorder's positions, and the words that hold them. Internal: include
 * <kslots/recorder.h>.
 *
 * A position is a lap and the index of a granule, in the top 48 bits of a word.
 * It wraps. Sizes are in granules, and lengths in bytes.
 */
#ifndef _KSLOTS_RECORDER_WORDS_H
#define _KSLOTS_RECORDER_WORDS_H

#include <linux/compiler.h>
#include <linux/limits.h>
#include <linux/types.h>

#define __KS_RECORDER_POSITION_SHIFT	16
#define __KS_RECORDER_SIZE_SHIFT	4
/* In place of a length: each record has its own. */
#define __KS_RECORDER_ANY_LENGTH	U32_MAX
/* The bytes in a granule of such a recorder. */
#define __KS_RECORDER_GRANULE		32U

/* What all the buffers of a recorder share. */
struct __ks_recorder_shape {
	u32 capacity;	/* what a buffer holds */
	u32 ring;	/* what its ring has; the rest lets a writer overwrite many at a time */
	u32 mask;	/* the numbers in a lap, less one; at most half name a granule */
	u32 length;	/* of each record */
	u32 max_length;
	bool overwrite;
};

static __always_inline bool __ks_recorder_is_fixed(struct __ks_recorder_shape shape)
{
	return shape.length != __KS_RECORDER_ANY_LENGTH;
}

/* A record is a prefix of one word and then its bytes, in whole granules of this many words. */
static __always_inline size_t __ks_recorder_granule(struct __ks_recorder_shape shape)
{
	if (__ks_recorder_is_fixed(shape))
		return 1 + (shape.length + sizeof(u64) - 1) / sizeof(u64);
	return __KS_RECORDER_GRANULE / sizeof(u64);
}

/* The size of a record of @length bytes. */
static __always_inline u64 __ks_recorder_granules(struct __ks_recorder_shape shape, size_t length)
{
	if (__ks_recorder_is_fixed(shape))
		return 1;
	return (sizeof(u64) + length + __KS_RECORDER_GRANULE - 1) / __KS_RECORDER_GRANULE;
}

/* The position in a word that keeps something else below it. */
static __always_inline u64 __ks_recorder_position(u64 word)
{
	return word >> __KS_RECORDER_POSITION_SHIFT << __KS_RECORDER_POSITION_SHIFT;
}

static __always_inline bool __ks_recorder_before(u64 a, u64 b)
{
	return (s64)(a - b) < 0;
}

/* It is below the ring's size. */
static __always_inline u64 __ks_recorder_index(struct __ks_recorder_shape shape, u64 position)
{
	return position >> __KS_RECORDER_POSITION_SHIFT & shape.mask;
}

/* @size is at most the ring's. */
static __always_inline u64
__ks_recorder_advance(struct __ks_recorder_shape shape, u64 from, u64 size)
{
	if (unlikely(__ks_recorder_index(shape, from) + size >= shape.ring))
		size += shape.mask + 1 - shape.ring;
	return from + (size << __KS_RECORDER_POSITION_SHIFT);
}

/* It is negative if @to is the earlier. */
static __always_inline s64
__ks_recorder_distance(struct __ks_recorder_shape shape, u64 from, u64 to)
{
	s64 numbers = (s64)(to - from) >> __KS_RECORDER_POSITION_SHIFT;
	s64 index = __ks_recorder_index(shape, from);
	s64 laps = (numbers + index) >> __builtin_ctz(shape.mask + 1);

	return numbers - laps * (shape.mask + 1 - shape.ring);
}

/* The size in a head or a descriptor. */
static __always_inline u64 __ks_recorder_size(u64 word)
{
	return (word - __ks_recorder_position(word)) >> __KS_RECORDER_SIZE_SHIFT;
}

/* The stage of a head, or the state of a descriptor. */
static __always_inline u32 __ks_recorder_state(u64 word)
{
	return word % (1 << __KS_RECORDER_SIZE_SHIFT);
}

static __always_inline u64 __ks_recorder_with(u64 word, u32 state)
{
	return word - __ks_recorder_state(word) + state;
}

static __always_inline u64 __ks_recorder_word(u64 position, u64 size, u32 state)
{
	return position + (size << __KS_RECORDER_SIZE_SHIFT | state);
}

/*
 * The head is the end of the last finished record, and what is under way there.
 *
 *         claim            commit
 *   IDLE -------> CLAIMED ------------------------------------> IDLE, at the claim's end
 *     |              '--> OVERTAKEN --.
 *     '-----------------> SKIPPING ---'-- describe, move on --> IDLE, at the end
 *
 * Any writer takes the steps after CLAIMED and SKIPPING, so nobody waits for
 * the one who began.
 */
enum {
	__KS_HEAD_IDLE,
	__KS_HEAD_CLAIMED,
	/* Another writer has come, so the claim can now be committed only in its descriptor. */
	__KS_HEAD_OVERTAKEN,
	/* These granules are a hole, or too few to use before one. */
	__KS_HEAD_SKIPPING,
};

/*
 * A descriptor says what is special about the granules that start at one position.
 *
 *                       .-- its writer ends --> COMMITTED --.
 *   EMPTY --> WRITING --+                                   +-- a lap later --> EMPTY
 *     |                 '-- the tail comes --> HOLE         |
 *     |                        its writer ends  v           |
 *     '-------------------------------------> PADDING ------'
 *
 * The position changes before a state can come again, which guards against ABA.
 * The head gives a hole a new one in each lap.
 */
enum {
	__KS_DESCRIPTOR_EMPTY,
	__KS_DESCRIPTOR_WRITING,
	__KS_DESCRIPTOR_COMMITTED,
	/* It is still being written, but has been stepped over, so nobody will read it. */
	__KS_DESCRIPTOR_HOLE,
	__KS_DESCRIPTOR_PADDING,
};

static __always_inline bool __ks_recorder_describes(u64 descriptor, u64 position)
{
	return __ks_recorder_position(descriptor) == position &&
	       __ks_recorder_state(descriptor) != __KS_DESCRIPTOR_EMPTY;
}

/* The tail is the oldest record's start, above the low bits of the count of those overwritten. */
static __always_inline u64 __ks_recorder_tail_word(u64 position, u64 overwritten)
{
	return position | (u16)overwritten;
}

/* A prefix is a record's length, below the buffer's count of drops when it was claimed. */
#define __KS_RECORDER_LENGTH_BITS	17

static __always_inline u64 __ks_recorder_prefix(u64 drops, size_t length)
{
	return drops << __KS_RECORDER_LENGTH_BITS | length;
}

static __always_inline u32 __ks_recorder_prefix_length(u64 prefix)
{
	return prefix % (1 << __KS_RECORDER_LENGTH_BITS);
}

/* How far its count is past @drops. One that is 2^46 past seems to be before. */
static __always_inline s64 __ks_recorder_drops_since(u64 prefix, u64 drops)
{
	return (s64)(prefix - (drops << __KS_RECORDER_LENGTH_BITS)) >> __KS_RECORDER_LENGTH_BITS;
}

#endif /* _KSLOTS_RECORDER_WORDS_H */
