// SPDX-License-Identifier: MIT OR Apache-2.0
/* The breakpoint header, in the loops that src/breakpoint/c.rs calls. */
#include "kernel.h"

#include <kslots/breakpoint.h>

#define SLOTS		4
#define TIMED_TASKS	16
#define ANY_CPU		KS_BREAKPOINT_ANY_CPU

enum target_kind { TASK, TASK_ON_CPU, CPU };

struct thread {
	struct ks_breakpoint_task task;
	struct ks_breakpoint held[SLOTS];
};

struct system {
	struct ks_breakpoint_ledger ledger;
	struct thread parent PADDED;
	size_t count;
	struct thread threads[] PADDED;
};

INLINE void reserve(struct system *s, struct ks_breakpoint *bp, struct ks_breakpoint_task *task,
		    int cpu)
{
	BUG_ON(ks_breakpoint_reserve(&s->ledger, bp, task, cpu, KS_BREAKPOINT_DATA, 1, NULL));
}

INLINE void start(struct system *s, struct thread *thread, size_t held)
{
	ks_breakpoint_task_init(&s->ledger, &thread->task);
	while (held--)
		reserve(s, &thread->held[held], &thread->task, ANY_CPU);
}

/* Each task starts with @held unbound breakpoints, and so does their parent. */
struct system *ks_bench_breakpoint_create(size_t tasks, size_t held)
{
	struct system *s = kzalloc(ALIGN(struct_size(s, threads, tasks), PADDING), GFP_KERNEL);

	BUG_ON(!s || ks_breakpoint_init_shared(&s->ledger, SLOTS, GFP_KERNEL));
	start(s, &s->parent, held);
	for (s->count = 0; s->count < tasks; s->count++)
		start(s, &s->threads[s->count], held);
	return s;
}

void ks_bench_breakpoint_destroy(struct system *s)
{
	while (s->count--)
		ks_breakpoint_exit(&s->threads[s->count].task);
	ks_breakpoint_exit(&s->parent.task);
	ks_breakpoint_destroy(&s->ledger);
	kfree(s);
}

/* Replaces the @share tasks from @first on, oldest first. Returns the next @turn. */
size_t ks_bench_breakpoint_fork(struct system *s, size_t first, size_t share, size_t turn,
				u64 count, bool batched)
{
	struct ks_breakpoint *parents[SLOTS], *copies[SLOTS];

	for (int i = 0; i < SLOTS; i++)
		parents[i] = &s->parent.held[i];
	while (count--) {
		struct thread *thread = &s->threads[first + turn];

		if (batched)
			ks_breakpoint_exit(&thread->task);
		for (int i = 0; i < SLOTS; i++) {
			copies[i] = &thread->held[i];
			ks_breakpoint_release(&s->ledger, copies[i]);
		}
		start(s, thread, batched ? 0 : SLOTS);
		if (batched)
			BUG_ON(ks_breakpoint_inherit(&s->ledger, &thread->task, copies, parents,
						     SLOTS, NULL));
		turn = turn + 1 < share ? turn + 1 : 0;
	}
	return turn;
}

void ks_bench_breakpoint_request(struct system *s, enum target_kind kind, size_t first,
				 int cpu, u64 count)
{
	struct ks_breakpoint bp = {};

	for (u64 turn = 0; turn < count; turn++) {
		struct thread *thread = &s->threads[first + turn % TIMED_TASKS];

		reserve(s, &bp, kind == CPU ? NULL : &thread->task, kind == TASK ? ANY_CPU : cpu);
		ks_breakpoint_release(&s->ledger, &bp);
	}
}
