/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Spinlocks and mutexes. */
#ifndef _SHIM_LOCKS_H
#define _SHIM_LOCKS_H

typedef struct { u32 word; } raw_spinlock_t;
typedef raw_spinlock_t spinlock_t;
struct mutex { u32 word, waiters, is_ready; };

/* A backend need not tell the two kinds apart. */
#ifndef shim_spin_lock
#define shim_spin_lock			shim_lock
#define shim_spin_unlock		shim_unlock
#endif

#define DEFINE_RAW_SPINLOCK(name)	raw_spinlock_t name
#define DEFINE_SPINLOCK(name)		spinlock_t name
#define DEFINE_MUTEX(name)		struct mutex name = { .is_ready = true }

#define spin_lock_init(l)		((void)((l)->word = 0))
#define spin_lock(l)			({ preempt_disable(); shim_spin_lock(&(l)->word); })
#define spin_unlock(l)			({ shim_spin_unlock(&(l)->word); preempt_enable(); })
#define spin_trylock(l) \
	({ preempt_disable(); shim_trylock(&(l)->word) || (preempt_enable(), false); })
#define spin_is_locked(l)		shim_is_locked(&(l)->word)
#define spin_lock_bh(l)			({ local_bh_disable(); spin_lock(l); })
#define spin_unlock_bh(l)		({ spin_unlock(l); local_bh_enable(); })
#define spin_lock_irq(l)		({ local_irq_disable(); spin_lock(l); })
#define spin_unlock_irq(l)		({ spin_unlock(l); local_irq_enable(); })
#define spin_lock_irqsave(l, f)		({ local_irq_save(f); spin_lock(l); })
#define spin_unlock_irqrestore(l, f)	({ spin_unlock(l); local_irq_restore(f); })
#define spin_trylock_irqsave(l, f) \
	({ local_irq_save(f); spin_trylock(l) || (local_irq_restore(f), false); })

#define raw_spin_lock_init		spin_lock_init
#define raw_spin_lock			spin_lock
#define raw_spin_unlock			spin_unlock
#define raw_spin_trylock		spin_trylock
#define raw_spin_is_locked		spin_is_locked
#define raw_spin_lock_irq		spin_lock_irq
#define raw_spin_unlock_irq		spin_unlock_irq
#define raw_spin_lock_irqsave		spin_lock_irqsave
#define raw_spin_unlock_irqrestore	spin_unlock_irqrestore
#define raw_spin_trylock_irqsave	spin_trylock_irqsave

#define might_sleep()			shim_might_sleep()
#define mutex_init(l)			((void)(*(l) = (struct mutex){ .is_ready = true }))
#define mutex_destroy(l) \
	({ struct mutex *_m = (l); (void)_m; shim_forbid(_m->word, "destroys a locked mutex"); })
#define mutex_lock(l) ({							\
	struct mutex *_m = (l);							\
	might_sleep();								\
	shim_forbid(_m->is_ready != 1, "locks a mutex before mutex_init()");	\
	shim_lock(&_m->word);							\
})
#define mutex_trylock(l) \
	({ __shim_only_in_task("mutex_trylock()"); shim_trylock(&(l)->word); })
#define mutex_unlock(l) ({				\
	struct mutex *_m = (l);				\
	__shim_only_in_task("mutex_unlock()");		\
	shim_unlock_mutex(&_m->word, &_m->waiters);	\
})

#define lockdep_is_held(l)		shim_is_held(&(l)->word)
#define lockdep_assert_held(l) \
	({ (void)(l); shim_forbid(!lockdep_is_held(l), "does not hold " #l); })

#endif /* _SHIM_LOCKS_H */
