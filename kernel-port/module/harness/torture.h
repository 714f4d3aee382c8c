/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Runs one step function from threads on every CPU, and from softirqs, hard IRQs
 * and (see nmi.h) NMIs that interrupt them and each other.
 *
 * The step brackets each call of the structure with ks_op_begin() and
 * ks_op_end(). The test fails unless every kind of interrupt made a call while
 * the code that it interrupted was inside one.
 */
#ifndef KS_HARNESS_TORTURE_H
#define KS_HARNESS_TORTURE_H

#include <linux/percpu.h>
#include <linux/prandom.h>
#include <linux/sched.h>

#include "test.h"

/* Each can interrupt those before it. */
enum ks_context {
	KS_TASK,
	KS_SOFTIRQ,
	KS_HARDIRQ,
	KS_NMI,
	KS_NR_CONTEXTS
};

/**
 * struct ks_actor - a thread, or one CPU's interrupts of one kind
 * @id: unique, and less than ks_torture_actors()
 * @context: where its steps run. Only %KS_TASK may sleep.
 * @data: the test's shared data
 * @state: the test's data for this actor alone, zeroed at first
 *
 * One actor's steps never overlap.
 */
struct ks_actor {
	unsigned int id;
	enum ks_context context;
	void *data;
	void *state;
	/* private: */
	struct rnd_state random;
	const char *failure;
	bool interrupted_op;
	u64 ops;
	u64 nested_ops;
} ____cacheline_aligned;

/**
 * struct ks_torture - a torture test
 * @step: makes a call or a few
 * @finish: if not NULL, gives back what an actor still holds. It is called for
 *	each, from the case's task, once all have stopped.
 * @has_coverage: if not NULL, whether what the test is about has happened yet
 * @state_size: the size of &ks_actor.state
 */
struct ks_torture {
	void (*step)(struct ks_actor *actor);
	void (*finish)(struct ks_actor *actor);
	bool (*has_coverage)(void *data);
	size_t state_size;
};

unsigned int ks_torture_actors(const struct ks_test *t);
bool ks_torture_continues(struct ks_test *t, unsigned long start, bool shown);
bool ks_torture_run(struct ks_test *t, const struct ks_torture *torture, void *data);

/* For each context, the task on whose time this CPU is inside a call, or NULL. */
DECLARE_PER_CPU(struct task_struct *, ks_op_task[KS_NR_CONTEXTS]);

static __always_inline void ks_op_begin(struct ks_actor *actor)
{
	actor->ops++;
	actor->nested_ops += actor->interrupted_op;
	this_cpu_write(ks_op_task[actor->context], current);
	barrier();
}

static __always_inline void ks_op_end(struct ks_actor *actor)
{
	barrier();
	this_cpu_write(ks_op_task[actor->context], NULL);
}

/* Fails the test, from any context, if @condition is false. Returns @condition. */
static inline bool ks_actor_expect(struct ks_actor *actor, bool condition, const char *otherwise)
{
	if (unlikely(!condition) && !actor->failure)
		WRITE_ONCE(actor->failure, otherwise);
	return condition;
}

/* A number below @limit, from a sequence that is the same in each run. */
static inline u32 ks_actor_random(struct ks_actor *actor, u32 limit)
{
	return (u64)prandom_u32_state(&actor->random) * limit >> 32;
}

#endif /* KS_HARNESS_TORTURE_H */
