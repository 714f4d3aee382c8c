// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A mutex is one of LKMM's locks, in the low half of the owner's word. */

#define shim_mutex_word(lock)	((u32 *)&(lock)->owner)
/* The end of its list of waiters. Where Linux's initializer sets that, zeros are no mutex. */
#define shim_mutex_tail(lock)	(((void **)((lock) + 1))[-1])
static DEFINE_MUTEX(shim_fresh_mutex);

static void SHIM(__mutex_init)(struct mutex *lock)
{
	*shim_mutex_word(lock) = 0;
	shim_mutex_tail(lock) = shim_mutex_tail(&shim_fresh_mutex);
}

static void SHIM(mutex_init_generic)(struct mutex *lock)
{
	shim_for___mutex_init(lock);
}

static void SHIM(mutex_lock)(struct mutex *lock)
{
	shim_might_sleep();
	shim_forbid(shim_mutex_tail(&shim_fresh_mutex) && !shim_mutex_tail(lock),
		    "locks a mutex before mutex_init()");
	shim_lock(shim_mutex_word(lock));
}

static int SHIM(mutex_lock_interruptible)(struct mutex *lock)
{
	shim_for_mutex_lock(lock);
	return 0;
}

static int SHIM(mutex_lock_killable)(struct mutex *lock)
{
	return shim_for_mutex_lock_interruptible(lock);
}

static int SHIM(mutex_trylock)(struct mutex *lock)
{
	shim_forbid(!in_task(), "calls mutex_trylock() in an interrupt");
	return shim_trylock(shim_mutex_word(lock));
}

static void SHIM(mutex_unlock)(struct mutex *lock)
{
	shim_forbid(!in_task(), "calls mutex_unlock() in an interrupt");
	shim_unlock_mutex(shim_mutex_word(lock), shim_mutex_word(lock) + 1);
}

static bool SHIM(mutex_is_locked)(struct mutex *lock)
{
	return shim_is_locked(shim_mutex_word(lock));
}

static bool SHIM(shim_mutex_is_held)(struct mutex *lock)
{
#ifdef MUTEX_FLAG_WAITERS
	/* The model has Linux's own mutex. */
	return true;
#else
	return shim_is_held(shim_mutex_word(lock));
#endif
}
