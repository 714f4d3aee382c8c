/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Declares a model for kslots-check. Each KS_ macro stands at file scope. */
#ifndef _KSLOTS_CHECK_H
#define _KSLOTS_CHECK_H

#include <shim/kernel.h>

/* The checker's src/c/declarations.rs has these in the same order. */
enum __ks_declaration_kind {
	__KS_SETUP, __KS_THREAD, __KS_SOFTIRQ, __KS_IRQ, __KS_NMI, __KS_MIGRATION,
	__KS_ALLOCATION_FAILURE, __KS_FINALLY, __KS_PROGRESS, __KS_REQUIRE, __KS_CPUS, __KS_WAIVE,
};

struct __ks_declaration {
	enum __ks_declaration_kind kind;
	int order;
	const char *name;
	void (*subject)(void);
	long number;
	void (*body)(void);
};

#define __KS_DECLARE(kind, ...)		__KS_DECLARE_NUMBERED(__COUNTER__, kind, __VA_ARGS__)
#define __KS_DECLARE_NUMBERED(n, ...)	__KS_DECLARE_AS(n, __VA_ARGS__)
#define __KS_DECLARE_AS(n, kind, ...)							\
	static const struct __ks_declaration __ks_declaration##n = { kind, n, __VA_ARGS__ };	\
	static const struct __ks_declaration *__ks_declared##n				\
		__attribute__((__used__, __section__("shim_declarations"))) = &__ks_declaration##n

#define __KS_DEFINE(kind, name, subject, number)				\
	static void __ks_body_##name(void);					\
	__KS_DECLARE(kind, #name, subject, number, __ks_body_##name);		\
	static void __ks_body_##name(void)

/* Each of these is followed by a body in braces. */

/* Runs first, alone, on CPU 0. */
#define KS_SETUP()			__KS_DEFINE(__KS_SETUP, __setup, NULL, 0)
/* A thread that starts on @cpu. */
#define KS_THREAD(name, cpu)		__KS_DEFINE(__KS_THREAD, name, NULL, cpu)
/* A handler that strikes @thread once, at each step in turn at which it is not masked. */
#define KS_SOFTIRQ(name, thread)	__KS_DEFINE(__KS_SOFTIRQ, name, __ks_body_##thread, 0)
#define KS_IRQ(name, thread)		__KS_DEFINE(__KS_IRQ, name, __ks_body_##thread, 0)
#define KS_NMI(name, thread)		__KS_DEFINE(__KS_NMI, name, __ks_body_##thread, 0)
/* Runs last, alone, and sees all that was written. */
#define KS_FINALLY()			__KS_DEFINE(__KS_FINALLY, __finally, NULL, 0)

/* Each of these is followed by a semicolon, and comes after the thread or handler that it names. */

/* Moves @thread to @cpu after each of its reads of the CPU number in turn, and after none. */
#define KS_MIGRATION(thread, cpu) \
	__KS_DECLARE(__KS_MIGRATION, #thread, __ks_body_##thread, cpu)
/* Refuses each of @thread's allocations in turn, and none. */
#define KS_ALLOCATION_FAILURE(thread) \
	__KS_DECLARE(__KS_ALLOCATION_FAILURE, #thread, __ks_body_##thread)
/* @name must finish, whichever other thread is frozen at whichever step. */
#define KS_LOCK_FREE(name)		KS_WAIT_FREE(name, -1)
/* And within this many atomic accesses. */
#define KS_WAIT_FREE(name, steps)	__KS_DECLARE(__KS_PROGRESS, #name, __ks_body_##name, steps)
/* Some execution must call ks_reached() with this string literal. */
#define KS_REQUIRE(outcome)		__KS_DECLARE(__KS_REQUIRE, "" outcome)
/* Sets nr_cpu_ids. The default is one more than the highest CPU named. */
#define KS_CPUS(count)			__KS_DECLARE(__KS_CPUS, "KS_CPUS", NULL, count)
/* Goes on past the data races of this function or "FILE:LINE", or on this variable or field. */
#define KS_WAIVE(name)			__KS_DECLARE(__KS_WAIVE, "" name)

/* These are statements. */

#define ks_assert(condition) \
	shim_transient((condition) ? (void)0 : shim_fail(#condition " is false"))
#define ks_reached(outcome)		__shim_ask(void, REACHED, "" outcome)
/* From here on, a fatal signal may cut short any killable sleep of this thread. */
#define ks_allow_kill()			__shim_ask(void, ALLOW_KILL)

#endif /* _KSLOTS_CHECK_H */
