/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Bit operations and searches. */
#ifndef _SHIM_BITOPS_H
#define _SHIM_BITOPS_H

#define BITS_TO_LONGS(bits)		DIV_ROUND_UP(bits, BITS_PER_LONG)
#define DECLARE_BITMAP(name, bits)	unsigned long name[BITS_TO_LONGS(bits)]
#define BIT_WORD(n)			((n) / BITS_PER_LONG)
#define BIT_MASK(n)			BIT((n) % BITS_PER_LONG)

/* Runs @access on the word and the mask of bit @n, and gives that bit of its result. */
#define __shim_bit(n, map, access) ({				\
	unsigned long _bit = (n), _mask = BIT_MASK(_bit);	\
	__auto_type _word = (map) + BIT_WORD(_bit);		\
	((access) & _mask) != 0;				\
})
#define __shim_set_bit(n, map, order)	__shim_bit(n, map, shim_rmw(OR, _word, _mask, order))
#define __shim_clear_bit(n, map, order)	__shim_bit(n, map, shim_rmw(AND, _word, ~_mask, order))
#define __shim_flip_bit(n, map, order)	__shim_bit(n, map, shim_rmw(XOR, _word, _mask, order))

#define test_bit(n, map)		__shim_bit(n, map, READ_ONCE(*_word))
#define test_bit_acquire(n, map)	__shim_bit(n, map, smp_load_acquire(_word))
#define set_bit(n, map)			((void)__shim_set_bit(n, map, SHIM_NO_RETURN))
#define clear_bit(n, map)		((void)__shim_clear_bit(n, map, SHIM_NO_RETURN))
#define change_bit(n, map)		((void)__shim_flip_bit(n, map, SHIM_NO_RETURN))
#define test_and_set_bit(n, map)	__shim_set_bit(n, map, SHIM_FULL)
#define test_and_clear_bit(n, map)	__shim_clear_bit(n, map, SHIM_FULL)
#define test_and_change_bit(n, map)	__shim_flip_bit(n, map, SHIM_FULL)
#define test_and_set_bit_lock(n, map) \
	__shim_bit(n, map, shim_rmw(SET_IF_CLEAR, _word, _mask, SHIM_ACQUIRE))
#define clear_bit_unlock(n, map)	((void)__shim_clear_bit(n, map, SHIM_RELEASE))
#define __set_bit(n, map)		((void)__shim_bit(n, map, *_word |= _mask))
#define __clear_bit(n, map)		((void)__shim_bit(n, map, *_word &= ~_mask))

#define __ffs(word)			((unsigned long)__builtin_ctzl(word))
#define __fls(word)			((unsigned long)ilog2(word))
#define ffz(word)			__ffs(~(word))
#define ffs(word)			__builtin_ffs(word)
#define fls(word)			({ u32 _w = (word); _w ? ilog2(_w) + 1 : 0; })
#define hweight32			__builtin_popcount
#define hweight64			__builtin_popcountll
#define hweight_long			__builtin_popcountl

/* Searches race with atomic updates by design, so each word is read as if by READ_ONCE(). */
#define __shim_find(map, size, from, flip) ({				\
	unsigned long _at = (from), _size = (size), _rest = 0;		\
	shim_transient(while (_at < _size) {				\
		_rest = READ_ONCE((map)[BIT_WORD(_at)]) ^ (flip);	\
		_rest >>= _at % BITS_PER_LONG;				\
		if (_rest)						\
			break;						\
		_at = (BIT_WORD(_at) + 1) * BITS_PER_LONG;		\
	});								\
	_rest ? min(_at + __ffs(_rest), _size) : _size;			\
})
#define find_next_bit(map, size, from)		__shim_find(map, size, from, 0UL)
#define find_next_zero_bit(map, size, from)	__shim_find(map, size, from, ~0UL)
#define find_first_bit(map, size)		find_next_bit(map, size, 0)
#define find_first_zero_bit(map, size)		find_next_zero_bit(map, size, 0)

#endif /* _SHIM_BITOPS_H */
