// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The ledger as a kernel without SMP builds it: a spinlock only disables preemption. */
#include <linux/spinlock.h>

#undef CONFIG_SMP
#undef raw_spin_lock
#undef raw_spin_trylock
#undef raw_spin_unlock
#define raw_spin_lock(lock)	preempt_disable()
#define raw_spin_trylock(lock)	({ preempt_disable(); true; })
#define raw_spin_unlock(lock)	preempt_enable()

#include <kslots/breakpoint.h>

/* Asks for a task's room and a CPU's: inside a task's request, inside a CPU's, and after both. */
int ks_glue_breakpoint_uniprocessor(int answers[3][2])
{
	struct ks_breakpoint_ledger l;
	struct ks_breakpoint_task task;
	struct __ks_bp_shard_guard guard;
	int turn, err = ks_breakpoint_init_shared(&l, 4, GFP_KERNEL);

	if (err)
		return err;
	ks_breakpoint_task_init(&l, &task);
	for (turn = 0; turn < 3; turn++) {
		bool opened = turn == 0 && __ks_bp_lock_task(&task, &guard, true);
		bool froze = turn == 1 && __ks_bp_freeze(&l, false);

		answers[turn][0] = ks_breakpoint_try_room(&l, &task, 0, KS_BREAKPOINT_DATA);
		answers[turn][1] = ks_breakpoint_try_room(&l, NULL, 0, KS_BREAKPOINT_DATA);
		if (opened)
			__ks_bp_unlock_task(&task, &guard);
		if (froze)
			__ks_bp_thaw(&l, false);
	}
	ks_breakpoint_destroy(&l);
	return 0;
}
