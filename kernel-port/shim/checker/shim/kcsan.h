/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* KCSAN's annotations. A plain access that one covers counts as READ_ONCE() or WRITE_ONCE(). */
#ifndef _SHIM_KCSAN_H
#define _SHIM_KCSAN_H

/* The checker's src/state/annotations.rs has these in the same order. */
enum shim_annotation {
	SHIM_BEGIN_IGNORED, SHIM_END_IGNORED, SHIM_BEGIN_ATOMIC, SHIM_END_ATOMIC, SHIM_FLAT,
	SHIM_NEXT,
};

/* Like shim_service(), it is defined nowhere. */
void shim_annotate(u64 annotation, u64 count);

#define kcsan_disable_current()		shim_annotate(SHIM_BEGIN_IGNORED, 0)
#define kcsan_enable_current()		shim_annotate(SHIM_END_IGNORED, 0)
#define kcsan_enable_current_nowarn	kcsan_enable_current
#define kcsan_nestable_atomic_begin()	shim_annotate(SHIM_BEGIN_ATOMIC, 0)
#define kcsan_nestable_atomic_end()	shim_annotate(SHIM_END_ATOMIC, 0)
#define kcsan_flat_atomic_begin()	shim_annotate(SHIM_FLAT, 1)
#define kcsan_flat_atomic_end()		shim_annotate(SHIM_FLAT, 0)
#define kcsan_atomic_next(count)	shim_annotate(SHIM_NEXT, count)

#define data_race(expression) ({			\
	kcsan_disable_current();			\
	__auto_type __shim_raced = (expression);	\
	kcsan_enable_current();				\
	__shim_raced;					\
})

#undef __no_kcsan
#undef __data_racy
#define __no_kcsan			__attribute__((__section__("shim_no_kcsan")))
#define __data_racy			volatile

/* An assertion is a plain access, and so races with whatever it rules out. */
#define __shim_exclusive(p, size, writes) ({					\
	char __shim_copy[size], *__shim_var = (char *)(p);			\
	__builtin_memcpy(__shim_copy, __shim_var, sizeof(__shim_copy));		\
	if (writes)								\
		__builtin_memcpy(__shim_var, __shim_copy, sizeof(__shim_copy));	\
})
#define ASSERT_EXCLUSIVE_WRITER(var)	__shim_exclusive(&(var), sizeof(var), false)
#define ASSERT_EXCLUSIVE_ACCESS(var)	__shim_exclusive(&(var), sizeof(var), true)

/* Some execution puts a write that nothing orders between the two reads. */
#define ASSERT_EXCLUSIVE_BITS(var, mask) ({					\
	__auto_type __shim_before = data_race(var);				\
	bool __shim_kept = !((__shim_before ^ data_race(var)) & (mask));	\
	shim_transient(__shim_kept ? (void)0 :					\
		       shim_fail("ASSERT_EXCLUSIVE_BITS(" #var ", " #mask ")"));	\
	kcsan_atomic_next(1);							\
})

struct shim_scope {
	const volatile void *var;
	size_t size;
	bool writes;
};

static inline void shim_check_scope(struct shim_scope *scope)
{
	__shim_exclusive(scope->var, scope->size, scope->writes);
}

/* These are checked at each end of their scope. */
#define __shim_scoped(var, writes, n)	__shim_scoped_as(var, writes, n)
#define __shim_scoped_as(var, writes, n)						\
	struct shim_scope __shim_scope##n __attribute__((__cleanup__(shim_check_scope))) =	\
		{ (__shim_exclusive(&(var), sizeof(var), writes), &(var)), sizeof(var), writes }
#define ASSERT_EXCLUSIVE_WRITER_SCOPED(var)	__shim_scoped(var, false, __COUNTER__)
#define ASSERT_EXCLUSIVE_ACCESS_SCOPED(var)	__shim_scoped(var, true, __COUNTER__)

#endif /* _SHIM_KCSAN_H */
