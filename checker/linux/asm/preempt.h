/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The preempt count, made up from the checker's masks. It shows a depth of at most one. */
#ifndef _SHIM_ASM_PREEMPT_H
#define _SHIM_ASM_PREEMPT_H

#include <linux/thread_info.h>

#define PREEMPT_ENABLED		0

#ifdef HARDIRQ_DISABLE_MASK
/* The part that counts calls of local_interrupt_disable(), for which the checker has no mask. */
int *shim_hardirq_disables(void);
#endif

static inline int preempt_count(void)
{
	enum shim_context context = shim_context();

	return shim_masked(SHIM_PREEMPT) * PREEMPT_OFFSET +
	       (context == SHIM_SOFTIRQ ? SOFTIRQ_OFFSET :
		shim_masked(SHIM_SOFTIRQS) * SOFTIRQ_DISABLE_OFFSET) +
	       (context >= SHIM_HARDIRQ) * HARDIRQ_OFFSET + (context == SHIM_NMI) * NMI_OFFSET;
}

static inline void __preempt_count_add(int count)
{
	if (count & SOFTIRQ_MASK)
		shim_mask(SHIM_SOFTIRQS);
	if (count & PREEMPT_MASK)
		shim_mask(SHIM_PREEMPT);
}

static inline void __preempt_count_sub(int count)
{
	if (count & PREEMPT_MASK)
		shim_unmask(SHIM_PREEMPT);
	if (count & SOFTIRQ_MASK)
		shim_unmask(SHIM_SOFTIRQS);
}

#define __preempt_count_add_return(count)	(*shim_hardirq_disables() += (count))
#define __preempt_count_sub_return(count)	(*shim_hardirq_disables() -= (count))
#define __preempt_count_dec_and_test()		(shim_unmask(SHIM_PREEMPT), false)
#define should_resched(count)			false
#define test_preempt_need_resched()		false
#define set_preempt_need_resched()		((void)0)
#define clear_preempt_need_resched()		((void)0)
#define __preempt_schedule()			((void)0)
#define __preempt_schedule_notrace()		((void)0)

#endif /* _SHIM_ASM_PREEMPT_H */
